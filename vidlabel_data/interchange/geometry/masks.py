"""Polygons and COCO's run lengths, checked before pycocotools draws them: that library trusts what it is given."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from vidlabel_data.errors import require
from vidlabel_data.intervals import Ints
from vidlabel_data.limits import OUTLINE_PIXELS
from vidlabel_data.spec.masks import check_mask_frame, encode_mask

# Both are kept as arrays, since a list of numbers takes five to ten times the memory.
_Counts = Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], AfterValidator(lambda x: np.array(x, np.uint32))]
_Polygon = Annotated[list[float], AfterValidator(np.array)]


class RunLengths(BaseModel):
    size: tuple[int, int]  # height, width
    counts: _Counts | str


def _usual_form(drawn: Any) -> Any:
    """Some tools write one polygon without the list around it, or an empty object for no mask."""
    if isinstance(drawn, list) and drawn and isinstance(drawn[0], int | float):
        return [drawn]
    return drawn or None


Drawn: TypeAlias = Sequence[Sequence[float]] | RunLengths
Segmentation = Annotated[list[_Polygon] | RunLengths | None, BeforeValidator(_usual_form)]


def encoded_mask(drawn: Drawn, size: tuple[int, int]) -> bytes | None:
    """As a row stores it, in a picture of (width, height). None if no pixel is set; bad input is a ValueError.

    Runs go down the columns, and only the columns that the mask reaches are drawn.
    """
    counts, height = _run_lengths(drawn, size), size[1]
    if counts is None or not counts[1::2].any():
        return None
    left, counts[0] = divmod(counts[0], height)
    if len(counts) % 2:  # the last run is of background
        counts[-1] %= height
    return encode_mask(pixels_of_runs(counts).reshape(-1, height).T, origin=(int(left), 0), frame_size=size)


def pixels_of_runs(counts: Sequence[int] | Ints) -> NDArray[np.uint8]:
    """In a row. The first run is of background."""
    return np.repeat((np.arange(len(counts)) % 2).astype(np.uint8), counts)


def _run_lengths(drawn: Drawn, size: tuple[int, int]) -> Ints | None:
    width, height = size
    check_mask_frame(width, height)
    if not isinstance(drawn, RunLengths):
        return _filled(drawn, size)
    if drawn.size != (height, width):
        raise ValueError(f"it is {drawn.size[1]}x{drawn.size[0]}, not {width}x{height}")
    counts = _unpacked(drawn.counts) if isinstance(drawn.counts, str) else np.asarray(drawn.counts).tolist()
    if sum(counts) != width * height or min(counts) < 0:
        raise ValueError(f"it covers {sum(counts)} pixels, not {width * height}")
    return np.array(counts, np.int64)


def _filled(drawn: Sequence[Sequence[float]], size: tuple[int, int]) -> Ints | None:
    # Four numbers would be taken for a box, and every pixel along an edge takes memory.
    if not (polygons := [polygon for polygon in drawn if len(polygon) >= 6]):
        return None
    if not all(np.abs(polygon).max() < 100 * max(size) for polygon in polygons):
        raise ValueError("a polygon lies far outside the picture")
    length = sum(map(_outline_length, polygons))
    OUTLINE_PIXELS.check(length, f"its outline is {length:,} pixels long", "Simplify it", ValueError)
    tools = require("pycocotools.mask", "import")
    runs = tools.merge(tools.frPyObjects(polygons, size[1], size[0]))
    return np.array(_unpacked(runs["counts"].decode()), np.int64)


def _outline_length(polygon: Sequence[float]) -> int:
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
