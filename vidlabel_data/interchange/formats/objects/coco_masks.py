"""COCO's `segmentation`, checked before pycocotools draws it: that library trusts what it is given."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt

from vidlabel_data.errors import require
from vidlabel_data.limits import OUTLINE_PIXELS
from vidlabel_data.spec.masks import check_mask_frame


class RunLengths(BaseModel):
    size: tuple[int, int]  # height, width
    counts: list[NonNegativeInt] | str


def draw_mask(drawn: list[list[float]] | RunLengths, size: tuple[int, int]) -> NDArray[np.uint8] | None:
    """The pixels of polygons or run lengths in a picture of (width, height). Bad input is a ValueError."""
    tools, (width, height) = require("pycocotools.mask", "import"), size
    check_mask_frame(width, height)
    if isinstance(drawn, list):
        # Four numbers would be taken for a box, and every pixel along an edge takes memory.
        if not (polygons := [polygon for polygon in drawn if len(polygon) >= 6]):
            return None
        if not all(np.abs(polygon).max() < 100 * max(size) for polygon in polygons):
            raise ValueError("a polygon lies far outside the picture")
        length = sum(map(_outline_length, polygons))
        OUTLINE_PIXELS.check(length, f"its outline is {length:,} pixels long", "Simplify it", ValueError)
        runs = tools.merge(tools.frPyObjects(polygons, height, width))
    else:
        if drawn.size != (height, width):
            raise ValueError(f"it is {drawn.size[1]}x{drawn.size[0]}, not {width}x{height}")
        counts = _unpacked(drawn.counts) if isinstance(drawn.counts, str) else drawn.counts
        # Pixels that the runs do not reach would be left as whatever was in memory.
        if sum(counts) != width * height or min(counts) < 0:
            raise ValueError(f"it covers {sum(counts)} pixels, not {width * height}")
        runs = tools.frPyObjects({"size": drawn.size, "counts": counts}, height, width)
    return np.asarray(tools.decode(runs))


def _outline_length(polygon: list[float]) -> int:
    """The pixels that are stepped through along the edges."""
    corners = np.reshape(polygon[: len(polygon) // 2 * 2], (-1, 2))
    return int(np.abs(corners - np.roll(corners, 1, axis=0)).max(axis=1).sum())


def _unpacked(text: str) -> list[int]:
    """Each character holds five bits of a signed number. From the fourth on, numbers are differences."""
    counts: list[int] = []
    value = bits = 0
    for code in (ord(character) - 48 for character in text):
        value, bits = value | (code & 0x1F) << bits, bits + 5
        if bits > 64:
            raise ValueError("one of its run lengths does not end")
        if not code & 0x20:
            value -= 1 << bits if code & 0x10 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = bits = 0
    return counts
