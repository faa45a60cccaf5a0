"""Read the frames of one video by number."""

import os
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from vidlabel_data.errors import ConfigError, VideoError, suggest
from vidlabel_data.files.locations import as_location
from vidlabel_data.files.urls import is_url, shown
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.picture_folders import is_picture_folder
from vidlabel_data.spec.view import Region
from vidlabel_data.video.file_source import FileSource
from vidlabel_data.video.picture_folder.source import PictureFolderSource
from vidlabel_data.video.pyav.picture import Picture, Pixels
from vidlabel_data.video.read_arguments import read_arguments
from vidlabel_data.video.source import Rectangle, Size
from vidlabel_data.video.sources import SOURCES
from vidlabel_data.video.timeline import Timeline


class VideoReader:
    """Gives frame n of a plain sequential decode of the first video stream, or raises `VideoError`.

        with VideoReader("a.mp4") as video:
            video.read([90, 3, 3])  # uint8 (3, height, width, 3)

    The file is opened at the first read, and again in a forked or spawned process. Use a reader from one
    thread at a time. With `metadata`, its rotation applies and a video of another size is refused.

    A reader keeps to one version of its file: the one with `stamp`, or else the first that it sees. It goes on
    with a later one only if that has the same content.

    A folder of numbered pictures is a video too, of 30 frames a second unless `metadata` gives its rate. Without
    `metadata`, a folder's URL ends in `/`.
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
        kinds = {name: kind for name, kind in SOURCES.items() if issubclass(kind, FileSource)}
        if backend not in kinds:
            raise ConfigError(f"There is no backend {backend!r}. {suggest(backend, kinds)}")
        self.location, self._backend = as_location(path), backend
        if metadata is not None:
            is_folder = is_picture_folder(metadata)
        else:
            is_folder = os.fspath(path).endswith("/") if is_url(self.location) else os.path.isdir(self.location)  # noqa: PTH112
        self._source = (PictureFolderSource if is_folder else kinds[backend])(self.location, timeline, metadata, stamp)

    @property
    def timeline(self) -> Timeline:
        return self._source.timeline

    def __len__(self) -> int:
        return len(self.timeline)

    @property
    def size(self) -> Size:
        """The displayed (width, height)."""
        return self._source.size

    @property
    def packets_decoded(self) -> int:
        """How many packets have been decoded for reads so far. Skipped ones do not count."""
        return self._source.packets_decoded

    def read(
        self, frames: Iterable[int] | int, *, region: Rectangle | Region | None = None, size: Size | None = None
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
        return self._source.pictures(frames)

    def close(self) -> None:
        """Free the file and the decoder. A later read opens them again."""
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"VideoReader({shown(self.location)!r}, backend={self._backend!r})"
