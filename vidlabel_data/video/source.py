"""The seam for pixels: rising frame numbers and regions in, images out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

from vidlabel_data.errors import VideoError
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.video.pixel_kinds import RGB, PixelKind
from vidlabel_data.video.timeline import Timeline

Rectangle = tuple[int, int, int, int]  # x, y, width, height
Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Video:
    metadata: VideoMetadata
    location: str
    timeline: Timeline
    stamp: str
    """The version of the file that was found. Sources, caches and verification all keep to it."""


class Image(Protocol):
    """(channels, height, width) of a `PixelKind`. This is all that is asked of one, so a tensor on a GPU will do."""

    @property
    def nbytes(self) -> int: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, where: Any, /) -> Any: ...
    def __setitem__(self, where: Any, values: Any, /) -> None: ...


class Wanted(NamedTuple):
    frame: int
    region: Rectangle  # in displayed pixels
    size: Size
    out: Image | None = None  # where to draw it. It may be a slice of a larger image
    is_folded: bool = False  # an augmentation's crop: resized bilinearly, and its colour may be a pixel off
    kind: PixelKind = RGB  # of the new image, if there is no `out`


class FrameSource(Protocol):
    """One open video, for one thread. An image never depends on what was read before it."""

    @classmethod
    def open(cls, video: Video) -> Self: ...

    @classmethod
    def version(cls) -> str:
        """Whatever may change its pixels, which names its cache entries. It raises if a library is missing."""

    @property
    def packets_decoded(self) -> int: ...

    @property
    def resize_s(self) -> float:
        """The time spent so far on cropping, resizing and converting colour."""

    def images(self, wanted: Sequence[Wanted]) -> Iterator[Image | VideoError]:
        """The image of each, in turn. Frames never step back, and one that is wanted twice is decoded once.

        A frame that is damaged or does not exist gives an error in place of its image, and the others still come.
        A file that cannot be read at all raises, and so does one that is no longer the version of its `stamp`.
        """

    def close(self) -> None: ...
