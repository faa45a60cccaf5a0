"""A file's objects in the video's pixels, and the box that each of them gets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vidlabel_data.interchange.geometry.boxes import BoxPolicy, has_area, widened
from vidlabel_data.interchange.geometry.inset import Inset, Size
from vidlabel_data.interchange.geometry.pixel_centres import HALF_PIXEL
from vidlabel_data.interchange.options import ImportOptions
from vidlabel_data.interchange.rows import Objects
from vidlabel_data.intervals import Bools, Floats, Ints


@dataclass
class Placed:
    """NaN is missing."""

    own_boxes: Floats  # (n, 4)
    points: Floats  # (n, K, 2)
    centres: Floats  # (n, 2)

    @classmethod
    def of(cls, objects: Objects, inset: Inset, min_score: float | None, from_pixel_centre: bool) -> Self:
        count, shift = len(objects.frames), HALF_PIXEL if from_pixel_centre else 0.0
        return cls(
            np.full((count, 4), np.nan) if objects.boxes is None else inset.boxes(objects.boxes),
            inset.points(objects.placed_points(min_score) + shift),
            np.full((count, 2), np.nan) if objects.centres is None else inset.points(objects.centres + shift),
        )

    @cached_property
    def _has_points(self) -> Bools:
        return np.asarray(~np.isnan(self.points).all(axis=(1, 2)))

    def boxes(
        self, counts: Ints, size: Size, policy: BoxPolicy | None, options: ImportOptions, note: Callable[[str], None]
    ) -> Floats:
        """Each object's own, else one around its first `counts` keypoints, else one around its centre."""

        def wide_enough(narrow: Floats) -> Floats:
            grown = widened(narrow, side := options.box_size)
            if not np.array_equal(grown, narrow, equal_nan=True):
                note(f"A lone point, or points in a line, got a box {side:g} px across (--box-size).")
            return grown

        boxes, lacks_box = self.own_boxes.copy(), ~has_area(self.own_boxes)
        for count in np.unique(counts[lacks_box & self._has_points]).tolist():
            points = self.points[rows := lacks_box & self._has_points & (counts == count)]
            chosen = options.box_policy or policy or BoxPolicy.default_for(count)
            note(f"Boxes were derived from keypoints by the policy {chosen.method!r}.")
            derived = chosen.boxes(points[:, :count], size)
            is_inside = ((points >= 0) & (points <= size)).all(axis=2).any(axis=1)
            derived[~is_inside & ~has_area(derived)] = np.nan
            boxes[rows] = wide_enough(derived)
        if (rows := lacks_box & ~self._has_points & np.isfinite(self.centres).all(axis=1)).any():
            boxes[rows] = wide_enough(np.tile(self.centres[rows], 2))
        return boxes

    def reasons_for_no_box(self) -> dict[str, Bools]:
        """Each with the objects of which it would be the reason."""
        has_box = np.isfinite(self.own_boxes).all(axis=1)
        return {
            "all keypoints outside the picture": self._has_points,
            "box without area": ~self._has_points & has_box,
            "no position": ~self._has_points & ~has_box,
        }
