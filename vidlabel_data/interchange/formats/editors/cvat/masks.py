"""Polygons, ellipses and painted masks as encoded masks. Each is drawn only within its bounds."""

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.interchange.formats.editors.cvat.figures import Figure
from vidlabel_data.interchange.geometry.inset import Size
from vidlabel_data.interchange.geometry.masks import encoded_mask, pixels_of_runs
from vidlabel_data.interchange.geometry.turning import rotation_matrix
from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.spec.masks import check_mask_frame, encode_mask

KINDS = ("polygon", "ellipse", "mask")


def mask_of(figure: Figure, size: Size) -> bytes | None:
    """None if it covers no pixel of the picture. Bad input is a ValueError."""
    check_mask_frame(*size)
    if not np.isfinite(figure.values).all() or not len(figure.values):
        return None
    low, high = _bounds(figure)
    corner = np.clip(np.floor(low), 0, size).astype(np.int64)
    width, height = (np.clip(np.ceil(high), 0, size).astype(np.int64) - corner).tolist()
    if min(width, height) <= 0:
        return None
    if figure.kind == "polygon":
        return encoded_mask([figure.values.ravel().tolist()], size)  # as in CVAT's COCO export
    if figure.kind == "ellipse":
        pixels = _ellipse(figure, corner, width, height)
    else:
        left, top = (corner - low).astype(np.int64)
        pixels = _painted(figure)[top : top + height, left : left + width]
    if not pixels.any():
        return None
    return encode_mask(pixels, origin=(int(corner[0]), int(corner[1])), frame_size=size)


def _bounds(figure: Figure) -> tuple[Floats, Floats]:
    values = figure.values
    if figure.kind == "polygon":
        return values.min(axis=0), values.max(axis=0)
    if figure.kind == "mask":
        return values[:2], values[:2] + values[2:]
    reach = np.hypot(*(values[2:, None] * rotation_matrix(figure.rotation))) if values[2:].all() else 0
    return values[:2] - reach, values[:2] + reach


def _ellipse(figure: Figure, corner: Ints, width: int, height: int) -> NDArray[np.uint8]:
    """The pixels whose centres it holds."""
    x, y = corner + 0.5 - figure.values[:2]
    across, down = np.arange(width) + x, np.arange(height)[:, None] + y
    (a, b), (c, d) = rotation_matrix(figure.rotation) / figure.values[2:, None]
    return np.asarray(np.hypot(a * across + b * down, c * across + d * down) <= 1, np.uint8)


def _painted(figure: Figure) -> NDArray[np.uint8]:
    """The runs go along the rows of its rectangle, and the first is of unset pixels."""
    width, height = map(int, figure.values[2:])
    check_mask_frame(width, height)
    runs = [int(run) for run in figure.element.attrib["rle"].split(",")]
    if min(runs) < 0 or sum(runs) != width * height:
        raise ValueError(f"its runs cover {sum(runs):,} pixels, not its {width}x{height}")
    return pixels_of_runs(runs).reshape(height, width)
