"""An image to be drawn, and what draws such images."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from vidlabel_data.errors import VideoError
from vidlabel_data.video.source import Image, Rectangle


class Cut(NamedTuple):
    key: int  # a crop key
    region: Rectangle | None  # in the pictures that the drawer has. None for the crop's whole image
    out: Image  # the region is resized to fill it


class Drawer(Protocol):
    def draw(self, cuts: Sequence[Cut]) -> dict[int, VideoError]:
        """Draw each cut, and return the keys that failed. Cuts come in any order, and several may have one key."""
