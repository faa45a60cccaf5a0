"""What the sources that decode a file share: its version, the pass over the frames, and the wording of errors."""

import operator
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, ClassVar, Protocol, Self, cast

import numpy as np

from vidlabel_data.errors import VideoError, require, warn
from vidlabel_data.files.hashing import is_same_content
from vidlabel_data.files.locations import stamped
from vidlabel_data.files.picture_lists import written_last
from vidlabel_data.files.stamps import FileChangedError, Stamped
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.video.faults import FrameError, UnreadableError, as_video_error, name_video
from vidlabel_data.video.pyav.picture import Picture, Pixels
from vidlabel_data.video.resolve import NOTES_KEY, index_file, resolve_timeline
from vidlabel_data.video.source import Image, Size, Video, Wanted
from vidlabel_data.video.timeline import Timeline

MOST_RENEWALS = 3  # of the stamp, on the way to one frame


def renewed(old: Stamped, content_hash: str | None) -> Stamped:
    """Today's version of the file, if it holds what the old one did."""
    new = stamped(str(old))
    if new.stamp != old.stamp and not is_same_content(old, new, content_hash):
        what = (
            "a picture has been changed, added or removed" if new.is_folder else "the file has been replaced or changed"
        )
        raise UnreadableError(
            f"{what} since it was first seen.{written_last(new)} Put the original back, or start "
            "again if this is the one."
        )
    return new


class Decoder(Protocol):
    """One version of an open file. Failures that concern all of it are raised as `faults.UnreadableError`."""

    timeline: Timeline
    """The one given, or a truer one once the file has contradicted that."""
    surprises: list[str]
    """`display.surprises`, known by the time that the first picture is given."""

    def __init__(self, location: Stamped, timeline: Timeline, content_hash: str | None) -> None: ...

    @property
    def packets_decoded(self) -> int: ...

    def decode(self, frames: Sequence[int]) -> Iterator[Picture | None]:
        """The stored picture, not rotated, of each of the rising `frames`; None for a damaged one."""

    def close(self) -> None: ...


class FileSource:
    """A `FrameSource` that opens its file at the first read, and again in a new process. A subclass names a decoder."""

    library: ClassVar[str]
    decoder: ClassVar[type[Decoder]]

    def __init__(
        self, location: str, timeline: Timeline | None, metadata: VideoMetadata | None, stamp: str | None
    ) -> None:
        self.location, self._timeline, self._metadata, self._stamp = location, timeline, metadata, stamp
        self.resize_s = 0.0
        self._content_hash = metadata.content_hash if metadata else None
        self._name = name_video(location, metadata.video_id if metadata else None)
        self._decoder: Decoder | None = None
        self._process = os.getpid()
        self._last: tuple[int, Picture] | None = None
        self._calls = 0
        self._packets_before = 0
        self._size_is_confirmed = False
        # A video that this package registered was warned about then.
        self._has_warned = metadata is not None and NOTES_KEY in metadata.extra

    @classmethod
    def open(cls, video: Video) -> Self:
        return cls(video.location, video.timeline, video.metadata, video.stamp)

    @classmethod
    def version(cls) -> str:
        return str(require(cls.library, cls.library).__version__)

    @property
    def timeline(self) -> Timeline:
        if self._decoder is not None:
            return self._decoder.timeline
        if self._timeline is None:
            with as_video_error(self._name):
                version = self._file() if self._stamp is None else self._renewed_file()
            self._timeline = resolve_timeline(version, self._metadata)
        return self._timeline

    def _file(self) -> Stamped:
        version = stamped(self.location, self._stamp)
        self._stamp = version.stamp
        return version

    def _renewed_file(self) -> Stamped:
        new = renewed(self._file(), self._content_hash)
        self._stamp = new.stamp
        return new

    def __len__(self) -> int:
        return len(self.timeline)

    @property
    def size(self) -> Size:
        """The displayed (width, height)."""
        width, height = self._stored_size
        return (height, width) if self._rotation % 180 else (width, height)

    @property
    def packets_decoded(self) -> int:
        return self._packets_before + (self._decoder.packets_decoded if self._decoder else 0)

    @property
    def _stored_size(self) -> Size:
        return (self._metadata.width, self._metadata.height) if self._metadata else self.timeline.stored_size

    @property
    def _rotation(self) -> int:
        return (self._metadata or self.timeline).rotation

    def images(self, wanted: Sequence[Wanted]) -> Iterator[Image | VideoError]:
        by_frame = {frame: list(group) for frame, group in groupby(wanted, operator.attrgetter("frame"))}
        for frame, picture in self.pictures(by_frame):
            for _, region, size, out, is_folded, kind in by_frame[frame]:
                since = time.perf_counter()
                into = cast(Pixels, np.empty((kind.channels, *size[::-1]), kind.dtype) if out is None else out)
                image = picture if isinstance(picture, VideoError) else picture.render(region, size, into, is_folded)
                self.resize_s += time.perf_counter() - since
                yield image

    def pictures(self, frames: Iterable[int]) -> Iterator[tuple[int, Picture | VideoError]]:
        numbers = [operator.index(frame) for frame in frames]
        if any(a >= b for a, b in pairwise(numbers)):
            raise ValueError("frames must be strictly rising; `read` takes them in any order")
        if self._process != os.getpid():
            self.close()
        self._calls += 1
        call = self._calls
        length = len(self)
        known = dict([self._last] if self._last and numbers[:1] == [self._last[0]] else [])
        decoded = self._decode([frame for frame in numbers if 0 <= frame < length and frame not in known])
        for frame in numbers:
            if call != self._calls:
                raise RuntimeError("this pass was overtaken: its reader has since been closed or read from")
            picture = known.get(frame) or (next(decoded) if 0 <= frame < length else None)
            if picture is None:
                yield frame, self._frame_error(frame)
            else:
                self._last = frame, picture
                yield frame, picture

    def _decode(self, frames: Sequence[int]) -> Iterator[Picture | None]:
        try:
            with as_video_error(f"frame {frames[0]} of {self._name}"):
                done, renewals = 0, 0
                while done < len(frames):
                    try:
                        for picture in self._decode_file(frames[done:]):
                            done, renewals = done + 1, 0
                            yield picture
                    except FileChangedError:
                        if (renewals := renewals + 1) > MOST_RENEWALS:
                            raise
                        self._close_decoder()
                        self._renewed_file()
        except GeneratorExit:
            raise
        except BaseException:
            self.close()  # an interrupted decoder is in no known state
            raise

    def _decode_file(self, frames: Sequence[int]) -> Iterator[Picture | None]:
        if self._decoder is None:
            timeline = self.timeline
            self._decoder = self.decoder(self._file(), timeline, self._content_hash)
        decoder = self._decoder
        for picture in decoder.decode(frames):
            yield None if picture is None else self._shown(picture, decoder)

    def _shown(self, picture: Picture, decoder: Decoder) -> Picture:
        self._warn_of(decoder.surprises)
        if picture.size != self._stored_size:
            self._confirm_first_size()
        return picture.shown(self._stored_size, self._rotation)

    def _warn_of(self, surprises: list[str]) -> None:
        if not self._has_warned:
            self._has_warned = True
            for surprise in surprises:
                # Without a name, Python shows it once for a dataset of thousands of such videos.
                warn(f"{'A video of the dataset' if self._metadata else self._name} {surprise}")

    def _confirm_first_size(self) -> None:
        """Tell a change of size along the stream from a file of another size."""
        if self._size_is_confirmed:
            return
        width, height = (index_file(self._file()) if self.timeline.from_index else self.timeline).stored_size
        if (width, height) != self._stored_size:
            raise UnreadableError(
                f"its pictures are {width}x{height}, but {'x'.join(map(str, self._stored_size))} is recorded, "
                "so its labels would not fit. Restore the file that was labelled."
            )
        self._size_is_confirmed = True

    def _frame_error(self, frame: int) -> VideoError:
        if 0 <= frame < len(self):
            why = f"{self._damage(frame)}. Restore the file, or leave it out."
        else:
            why = f"the video has {len(self)} frames. Ask for 0 to {len(self) - 1}."
        return FrameError(f"Cannot read frame {frame} of {self._name}: {why}")

    def _damage(self, frame: int) -> str:
        return "it is damaged or cut off, or depends on a frame that is"

    def close(self) -> None:
        self._close_decoder()
        self._last, self._process = None, os.getpid()
        self._calls += 1

    def _close_decoder(self) -> None:
        if self._decoder is not None:
            self._timeline, self._packets_before = self._decoder.timeline, self.packets_decoded
            self._decoder.close()
        self._decoder = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_decoder": None, "_last": None}
