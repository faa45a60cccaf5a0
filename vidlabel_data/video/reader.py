"""Read the frames of one video by number."""

import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import av
import numpy as np

from vidlabel_data.errors import ConfigError, VideoError, suggest, warn
from vidlabel_data.files.hashing import is_same_content
from vidlabel_data.files.locations import as_location, require_unchanged, stamped
from vidlabel_data.files.stamps import FileChangedError, Stamped
from vidlabel_data.files.urls import shown
from vidlabel_data.spec import view
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.video.av_backend import AvBackend
from vidlabel_data.video.backend import Backend
from vidlabel_data.video.decord_backend import DecordBackend
from vidlabel_data.video.faults import UnreadableError, as_video_error, name_video
from vidlabel_data.video.picture import Picture, Pixels, Region, Size
from vidlabel_data.video.read_arguments import read_arguments
from vidlabel_data.video.resolve import NOTES_KEY, index_file, resolve_timeline
from vidlabel_data.video.timeline import Timeline

BACKENDS: dict[str, type[Backend]] = {"av": AvBackend, "decord": DecordBackend}
_MOST_RENEWALS = 3  # of the stamp, on the way to one frame


class VideoReader:
    """Gives frame n of a plain sequential decode of the first video stream, or raises `VideoError`.

        with VideoReader("a.mp4") as video:
            video.read([90, 3, 3])  # uint8 (3, height, width, 3)

    The file is opened at the first read, and again in a forked or spawned process. Use a reader from one
    thread at a time. With `metadata`, its rotation applies and a video of another size is refused.

    A reader keeps to one version of its file: the one with `stamp`, or else the first that it sees. It goes on
    with a later one only if that has the same content.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        backend: str = "av",
        timeline: Timeline | None = None,
        metadata: VideoMetadata | None = None,
        stamp: str | None = None,
    ) -> None:
        if backend not in BACKENDS:
            raise ConfigError(f"There is no backend {backend!r}. {suggest(backend, BACKENDS)}")
        self.location = as_location(path)
        self._backend_name, self._timeline, self._metadata = backend, timeline, metadata
        self._stamp, self._content_hash = stamp, metadata.content_hash if metadata else None
        self._name = name_video(self.location, metadata.video_id if metadata else None)
        self._backend: Backend | None = None
        self._process = os.getpid()
        self._last: tuple[int, Picture] | None = None
        self._calls = 0
        self._packets_before = 0
        self._size_is_confirmed = False
        # A video that this package registered was warned about then.
        self._has_warned = metadata is not None and NOTES_KEY in metadata.extra

    @property
    def timeline(self) -> Timeline:
        if self._backend is not None:
            return self._backend.timeline
        if self._timeline is None:
            with as_video_error(self._name):
                version = self._version() if self._stamp is None else self._renewed_version()
            self._timeline = resolve_timeline(version, self._metadata)
        return self._timeline

    def _version(self) -> Stamped:
        version = stamped(self.location, self._stamp)
        self._stamp = version.stamp
        return version

    def _renewed_version(self) -> Stamped:
        old, new = self._version(), stamped(self.location)
        if new.stamp != old.stamp and not is_same_content(old, new, self._content_hash):
            raise UnreadableError(
                "the file has been replaced or changed since it was first seen. Put the original back, or start "
                "again if this is the one."
            )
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
        """How many packets have been decoded for reads so far. Skipped ones do not count."""
        return self._packets_before + (self._backend.packets_decoded if self._backend else 0)

    @property
    def _stored_size(self) -> Size:
        return (self._metadata.width, self._metadata.height) if self._metadata else self.timeline.stored_size

    @property
    def _rotation(self) -> int:
        return (self._metadata or self.timeline).rotation

    def read(
        self, frames: Iterable[int] | int, *, region: Region | view.Region | None = None, size: Size | None = None
    ) -> Pixels:
        """uint8 RGB (n, height, width, 3) of `frames`, in the order asked and the displayed orientation.

        `region` is (x, y, width, height) in displayed pixels, and `size` the (width, height) to resize it to.
        A lone number counts as a list of one.
        """
        numbers, region, (width, height) = read_arguments(frames, region, size, self.size)
        places: dict[int, list[int]] = {}
        for place, frame in enumerate(numbers):
            places.setdefault(frame, []).append(place)
        whole = (0, 0, *self.size)
        images = np.empty((len(numbers), height, width, 3), np.uint8)
        for frame, picture in self.pictures(sorted(places)):
            if isinstance(picture, VideoError):
                raise picture
            image, *repeats = (images[place] for place in places[frame])
            if (*region, width, height) == (*whole, *self.size):
                image[...] = picture.interleaved()
            else:
                picture.render(region, (width, height), image.transpose(2, 0, 1))
            for repeat in repeats:
                repeat[...] = image
        return images

    def pictures(self, frames: Iterable[int]) -> Iterator[tuple[int, Picture | VideoError]]:
        """Each of the strictly rising `frames` with its picture, in one pass over the runs that hold them.

        A frame that is damaged or does not exist comes with an error in place of its picture, and the pass
        goes on. A file that cannot be read at all raises. A later call goes on from where this one stops, if
        that is the shorter way.
        """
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
                        for picture in self._decode_version(frames[done:]):
                            done, renewals = done + 1, 0
                            yield picture
                    except FileChangedError:
                        if (renewals := renewals + 1) > _MOST_RENEWALS:
                            raise
                        self._close_backend()
                        self._renewed_version()
        except GeneratorExit:
            raise
        except BaseException:
            self.close()  # an interrupted decoder is in no known state
            raise

    def _decode_version(self, frames: Sequence[int]) -> Iterator[Picture | None]:
        if self._backend is None:
            timeline = self.timeline
            self._backend = BACKENDS[self._backend_name](self._version(), timeline, self._content_hash)
        backend = self._backend
        for frame in backend.decode(frames):
            if isinstance(backend, DecordBackend):  # it opens the file by itself
                require_unchanged(self._version())
            yield None if frame is None else self._picture(frame, backend)

    def _picture(self, frame: av.VideoFrame, backend: Backend) -> Picture:
        if not self._has_warned:
            self._has_warned = True
            for surprise in backend.surprises:
                # Without a name, Python shows it once for a dataset of thousands of such videos.
                warn(f"{'A video of the dataset' if self._metadata else self._name} {surprise}")
        width, height = self._stored_size
        if (frame.width, frame.height) != (width, height):
            self._confirm_first_size()
            frame = frame.reformat(width, height, threads=1)
        return Picture(frame, self._rotation)

    def _confirm_first_size(self) -> None:
        """Tell a change of size along the stream from a file of another size."""
        if self._size_is_confirmed:
            return
        width, height = (index_file(self._version()) if self.timeline.from_index else self.timeline).stored_size
        if (width, height) != self._stored_size:
            raise UnreadableError(
                f"its pictures are {width}x{height}, but {'x'.join(map(str, self._stored_size))} is recorded, "
                "so its labels would not fit. Restore the file that was labelled."
            )
        self._size_is_confirmed = True

    def _frame_error(self, frame: int) -> VideoError:
        if 0 <= frame < len(self):
            why = "it is damaged or cut off, or depends on a frame that is. Restore the file, or leave it out."
        else:
            why = f"the video has {len(self)} frames. Ask for 0 to {len(self) - 1}."
        return VideoError(f"Cannot read frame {frame} of {self._name}: {why}")

    def close(self) -> None:
        """Free the file and the decoder. A later read opens them again."""
        self._close_backend()
        self._last, self._process = None, os.getpid()
        self._calls += 1

    def _close_backend(self) -> None:
        if self._backend is not None:
            self._timeline, self._packets_before = self._backend.timeline, self.packets_decoded
            self._backend.close()
        self._backend = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_backend": None, "_last": None}

    def __repr__(self) -> str:
        return f"VideoReader({shown(self.location)!r}, backend={self._backend_name!r})"
