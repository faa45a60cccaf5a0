"""Finding a dataset's videos by the names under which other tools' files know them."""

from collections.abc import Iterable
from itertools import islice
from pathlib import PureWindowsPath

from vidlabel_data.files.picture_names import PICTURE_SUFFIXES
from vidlabel_data.files.urls import shown
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.store.ingest import VIDEO_SUFFIXES

MEDIA_SUFFIXES = (*sorted(VIDEO_SUFFIXES), ".gif", *PICTURE_SUFFIXES)

Parts = tuple[str, ...]


def name_parts(name: str) -> Parts:
    """A path from any system, from the file's name up, without its media suffix or letter case."""
    path = PureWindowsPath(name.strip().casefold())
    return (path.stem if path.suffix in MEDIA_SUFFIXES else path.name, *reversed(path.parent.parts))


class _Namesakes:
    """Videos whose paths end alike. They are sorted by the next folder up only once a look-up has to choose."""

    __slots__ = ("_by_folder", "_unsorted", "ids")

    def __init__(self) -> None:
        self.ids: dict[str, None] = {}
        self._unsorted: list[tuple[str, Parts]] = []
        self._by_folder: dict[str, _Namesakes] = {}

    def add(self, video_id: str, folders: Parts) -> None:
        self.ids[video_id] = None
        if folders:
            self._unsorted.append((video_id, folders))

    def under(self, folder: str) -> "_Namesakes | None":
        while self._unsorted:
            video_id, folders = self._unsorted.pop()
            self._by_folder.setdefault(folders[0], _Namesakes()).add(video_id, folders[1:])
        return self._by_folder.get(folder)


class VideoNames:
    """A video is known by its id and by the name of each of its files. No look-up goes through all namesakes."""

    def __init__(self, videos: Iterable[VideoMetadata]) -> None:
        self._by_name: dict[str, _Namesakes] = {}
        self._by_file: dict[str, str] = {}
        for video in videos:
            self.add(video)

    def add(self, video: VideoMetadata) -> None:
        """Take in a new video, or the new files of a known one."""
        places = [name_parts(shown(source.uri)) for source in video.sources]
        for name in {video.video_id.casefold(), *(place[0] for place in places)}:
            namesakes = self._by_name.setdefault(name, _Namesakes())
            for place in places or [()]:
                namesakes.add(video.video_id, place[1:])
        for source in video.sources:
            self._by_file[source.uri] = min(video.video_id, self._by_file.get(source.uri, video.video_id))

    def closest(self, name: str, folders: Parts, most: int | None = None) -> list[str]:
        """The videos of this name that share the most of these folders, which are listed from the file up."""
        if (found := self._by_name.get(name)) is None:
            return []
        for folder in folders:
            if len(found.ids) == 1 or (closer := found.under(folder)) is None:
                break
            found = closer
        return sorted(islice(found.ids, most))

    def at(self, uri: str) -> str | None:
        return self._by_file.get(uri)
