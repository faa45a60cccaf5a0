"""A chain of moves as one homography, and what of the first picture is still to be seen after them.

Coordinates are continuous: a picture covers 0 to width, and its first pixel's centre is at 0.5.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.intervals import Bools, Floats

Size = tuple[int, int]  # width, height
SLACK = 1e-3  # in pixels: a point on the picture's edge stays inside, whatever the rounding


def corners_of(boxes: Floats) -> Floats:
    """(..., 4, 2), clockwise from the top left."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


class Warp:
    def __init__(self, size: Size) -> None:
        self.first_size = self.size = size
        self.matrix: Floats = np.eye(3)
        self.has_moved = False
        # The edges of every picture on the way, as lines in the first: what a crop took, no padding brings back.
        self._edges = self._own_edges()

    @property
    def corners(self) -> Floats:
        return corners_of(np.array([0, 0, *self.size], np.float64))

    @property
    def is_mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)

    @property
    def inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self.matrix), np.float64)

    def move(self, corners: Floats, size: Size) -> None:
        """The present picture's corners go to `corners`, in a new picture of `size`."""
        self.matrix = _homography(self.corners, corners) @ self.matrix
        self.size, self.has_moved = size, True
        self._edges = np.concatenate([self._edges, self._own_edges()])

    def points(self, points: Floats) -> tuple[Floats, Bools]:
        """Where (..., 2) points of the first picture are now, and whether they are seen."""
        return _mapped(points, self.matrix), self._is_seen(points)

    def boxes(self, boxes: Floats) -> tuple[Floats, Floats]:
        """The bounds of what is seen of each box, and the share of the box that this is.

        The box itself goes through all moves, so two rotations do not enlarge it twice.
        """
        boxes = np.clip(boxes, 0, self.first_size * 2)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        corners = corners_of(boxes)
        outside = self._distances(corners) < -SLACK  # (N, 4, edges)
        shares = ((areas > 0) & ~np.any(outside.all(axis=1), axis=-1)).astype(np.float64)
        bounds = _bounds(_mapped(corners, self.matrix))
        for at in np.flatnonzero(outside.any(axis=(1, 2)) & (shares > 0)):
            shape = corners[at].tolist()
            for edge in self._edges[outside[at].any(axis=0)].tolist():
                shape = _cut(shape, edge)
            shares[at] = _area(shape) / areas[at]
            if shape:
                bounds[at] = _bounds(_mapped(np.array(shape), self.matrix))
        return np.clip(bounds, 0, self.size * 2), shares

    def masks(self, masks: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """One resampling for all moves: each pixel takes the one under its centre."""
        (width, height), (first_width, first_height) = self.size, self.first_size
        moved = np.zeros((len(masks), height, width), masks.dtype)
        inverse = self.inverse
        x, y = np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5
        seen = np.ones((height, width), bool)
        for a, b, c in self._edges @ inverse:
            seen &= a * x > -(b * y + c)
        across, down, depth = (a * x + (b * y + c) for a, b, c in inverse)
        columns = np.minimum((across[seen] / depth[seen]).astype(np.int64), first_width - 1)
        rows = np.minimum((down[seen] / depth[seen]).astype(np.int64), first_height - 1)
        reads = rows * first_width + columns
        for mask, target in zip(masks, moved, strict=True):
            target[seen] = mask.ravel()[reads]
        return moved

    def _own_edges(self) -> Floats:
        """Four lines (a, b, c). In the first picture, `a x + b y + c` is the distance inwards from each."""
        x, y, w = self.matrix
        lines = np.array([x, y, self.size[0] * w - x, self.size[1] * w - y])
        unit: Floats = lines / np.linalg.norm(lines[:, :2], axis=1, keepdims=True)
        return unit

    def _distances(self, points: Floats) -> Floats:
        return points @ self._edges[:, :2].T + self._edges[:, 2]

    def _is_seen(self, points: Floats) -> Bools:
        return np.asarray((self._distances(points) >= -SLACK).all(axis=-1))


def _homography(before: Floats, after: Floats) -> Floats:
    """The matrix that takes four points to four others."""
    points, zeros = np.column_stack([before, np.ones(4)]), np.zeros((4, 3))
    equations = np.block([[points, zeros, -before * after[:, :1]], [zeros, points, -before * after[:, 1:]]])
    return np.append(np.linalg.solve(equations, after.T.ravel()), 1).reshape(3, 3)


def _mapped(points: Floats, matrix: Floats) -> Floats:
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[..., :2] / moved[..., 2:]


def _bounds(shapes: Floats) -> Floats:
    return np.concatenate([shapes.min(axis=-2), shapes.max(axis=-2)], axis=-1)


def _sides(shape: list[list[float]]) -> Iterator[tuple[list[float], list[float]]]:
    return zip(shape, shape[1:] + shape[:1], strict=True)


def _cut(shape: list[list[float]], edge: list[float]) -> list[list[float]]:
    """The part of a convex polygon on the inner side of a line (Sutherland and Hodgman)."""
    a, b, c = edge
    kept = []
    for (x0, y0), (x1, y1) in _sides(shape):
        here, there = a * x0 + b * y0 + c, a * x1 + b * y1 + c
        if here > 0:
            kept.append([x0, y0])
        if (here > 0) != (there > 0):
            along = here / (here - there)
            kept.append([x0 + along * (x1 - x0), y0 + along * (y1 - y0)])
    return kept


def _area(shape: list[list[float]]) -> float:
    return abs(sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in _sides(shape))) / 2
