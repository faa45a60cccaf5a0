"""Boxes for objects that have only keypoints or a centre. Arrays are (objects, ...); NaN is missing."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from vidlabel_data.errors import LabelFileError
from vidlabel_data.intervals import Bools, Floats


class BoxPolicy(BaseModel):
    """How a box is derived from keypoints, as in `mosaic-pose-annotations`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    method: Literal["tight", "isotropic", "oriented"] = "tight"
    margin: float = 0.1
    pad_frac_of_body: float = 0.3
    min_pad_px: float = 20.0
    length_pad_frac: float = 0.25
    side_pad_frac: float = 0.35
    head_index: int | None = None
    tail_index: int | None = None

    @classmethod
    def default_for(cls, keypoint_count: int) -> Self:
        """Two points span a line, which says nothing of the body's width: pad all round instead."""
        return cls(method="isotropic" if keypoint_count == 2 else "tight")

    def boxes(self, points: Floats, size: tuple[int, int]) -> Floats:
        """(x0, y0, x1, y1) around (n, K, 2) points, cut to a picture of (width, height). It may lack area."""
        if self.method == "oriented" and None in (self.head_index, self.tail_index):
            raise LabelFileError("The box policy 'oriented' needs both a head_index and a tail_index.")
        low, high = np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)
        head, tail = _point(points, self.head_index), _point(points, self.tail_index)
        length = np.linalg.norm(head - tail, axis=1, keepdims=True)
        if self.method == "tight":
            pad = self.margin * (high - low)
        else:
            body = np.where(np.isnan(length), np.linalg.norm(high - low, axis=1, keepdims=True), length)
            pad = np.maximum(self.min_pad_px, self.pad_frac_of_body * body)
        low, high = low - pad, high + pad
        if self.method == "oriented":
            along = np.abs(head - tail)
            reach = (0.5 + self.length_pad_frac) * along + self.side_pad_frac * along[:, ::-1]
            low = np.where(length >= 1e-6, (head + tail) / 2 - reach, low)
            high = np.where(length >= 1e-6, (head + tail) / 2 + reach, high)
        low, high = np.maximum(low, 0), np.minimum(high, size)
        half, centre = np.clip(high - low, 0, size) / 2, np.clip((low + high) / 2, 0, size)
        return np.hstack([centre - half, centre + half])


def _point(points: Floats, index: int | None) -> Floats:
    if index is None or not 0 <= index < points.shape[1]:
        return np.full((len(points), 2), np.nan)
    return points[:, index]


def has_area(boxes: Floats) -> Bools:
    """Judged in float32, as the boxes are stored."""
    stored = boxes.astype(np.float32)
    return np.asarray((stored[:, 2:] > stored[:, :2]).all(axis=1) & np.isfinite(stored).all(axis=1))


def widened(boxes: Floats, side: float) -> Floats:
    """Give each side of under one pixel the length `side`, about its middle."""
    low, high = boxes[:, :2], boxes[:, 2:]
    middle, flat = (low + high) / 2, high - low < 1
    return np.hstack([np.where(flat, middle - side / 2, low), np.where(flat, middle + side / 2, high)])
