"""What boxes of corners (x0, y0, x1, y1) have in common."""

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float64]  # (..., 4)


def common(one: Boxes, other: Boxes) -> Boxes:
    return np.concatenate([np.maximum(one, other)[..., :2], np.minimum(one, other)[..., 2:]], axis=-1)


def area(boxes: Boxes) -> NDArray[np.float64]:
    return np.asarray(np.maximum(boxes[..., 2:] - boxes[..., :2], 0).prod(axis=-1))


def shared_area(one: Boxes, other: Boxes) -> NDArray[np.float64]:
    return area(common(one, other))
