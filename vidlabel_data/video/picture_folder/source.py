"""The source for a folder of pictures. It reads no picture but those that are wanted."""

from collections.abc import Iterator, Sequence

from vidlabel_data.files.locations import open_binary
from vidlabel_data.files.picture_lists import pictures_of
from vidlabel_data.files.stamps import FileChangedError, Stamped
from vidlabel_data.files.urls import file_name, shown
from vidlabel_data.video.faults import UnreadableError
from vidlabel_data.video.file_source import FileSource
from vidlabel_data.video.picture_folder.timing import counted_pictures
from vidlabel_data.video.pyav.picture import Picture
from vidlabel_data.video.pyav.stills import decode_still
from vidlabel_data.video.timeline import Timeline


class FolderDecoder:
    def __init__(self, location: Stamped, timeline: Timeline, content_hash: str | None) -> None:
        self.timeline, self.packets_decoded = timeline, 0
        self.surprises: list[str] = []
        self._pictures = counted_pictures(location, len(timeline))

    def decode(self, frames: Sequence[int]) -> Iterator[Picture | None]:
        for frame in frames:
            picture = decode_still(_content(file := self._pictures[frame]))
            self.packets_decoded += 1
            if picture is not None and picture.size != self.timeline.stored_size:
                found, wanted = ("{}x{}".format(*size) for size in (picture.size, self.timeline.stored_size))
                raise UnreadableError(
                    f"{file_name(file)!r} is {found}, but the video is {wanted}, so its labels would not fit. "
                    "Restore the folder that was labelled."
                )
            yield picture

    def close(self) -> None:
        """No file stays open."""


class PictureFolderSource(FileSource):
    library, decoder = "av", FolderDecoder

    def _damage(self, frame: int) -> str:
        return f"{file_name(pictures_of(self._file())[frame])!r} is damaged or cut off"


def _content(picture: Stamped) -> bytes:
    try:
        with open_binary(picture) as file:
            return file.read(picture.size)  # with the size, a store is asked once
    except FileNotFoundError:
        raise FileChangedError(f"{shown(picture)} is gone. Put it back.") from None
    except PermissionError:
        raise UnreadableError(f"{file_name(picture)!r} may not be read. Check its permissions.") from None
