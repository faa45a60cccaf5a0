"""An image to be drawn, what draws such images, and the memory that they lie in."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.video.pixel_kinds import RGB, PixelKind
from vidlabel_data.video.source import Image, Rectangle


class Cut(NamedTuple):
    key: int  # a crop key
    region: Rectangle | None  # in the pictures that the drawer has. None for the crop's whole image
    out: Image  # the region is resized to fill it


class Drawer(Protocol):
    def draw(self, cuts: Sequence[Cut]) -> dict[int, VideoError]:
        """Draw each cut, and return the keys that failed. Cuts come in any order, and several may have one key."""


class Memory:
    """Main memory. A subclass puts images on a GPU."""

    def __init__(self, kind: PixelKind = RGB) -> None:
        self.kind = kind

    def empty(self, shape: tuple[int, ...]) -> Image:
        return np.empty(shape, self.kind.dtype)

    def copy(self, pairs: Sequence[tuple[Image, Image]]) -> None:
        """Into the first of each pair."""
        for target, source in pairs:
            target[:] = source
