"""A view: a named crop of one video, with an optional size and time windows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from vidlabel_data.spec.base import Document, Id, Offset, Size
from vidlabel_data.spec.table import EXTRA_KEY

Box = tuple[float, float, float, float]


class Region(Document):
    """A rectangle in displayed pixels."""

    x: Offset
    y: Offset
    width: Size
    height: Size


class View(Document):
    """`views/<view_id>.json`. Frame ranges include both ends; `output_size` is (width, height)."""

    writes_nulls = False

    view_id: Id
    video_id: Id
    name: str | None = None
    region: Region | None = None
    output_size: tuple[Size, Size] | None = None
    frame_range: tuple[int, int] | None = None
    frame_ranges: list[tuple[int, int]] | None = None
    allowed_labels: list[str] | None = None
    extra: dict[str, Any] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.output_size is not None and self.region is None:
            raise ValueError("output_size needs a region")
        if self.frame_range is not None and self.frame_ranges is not None:
            raise ValueError("give frame_range or frame_ranges, not both")
        if self.frame_ranges == []:
            raise ValueError("frame_ranges must not be empty; leave it out for all frames")
        windows = self.windows or []
        if any(not 0 <= first <= last for first, last in windows):
            raise ValueError("a frame range needs 0 <= first <= last")
        if any(later[0] <= earlier[1] for earlier, later in pairwise(windows)):
            raise ValueError("frame_ranges must be in order and must not overlap")
        return self

    @property
    def windows(self) -> list[tuple[int, int]] | None:
        """The (first, last) frame of each time window, or None for the whole video."""
        return [self.frame_range] if self.frame_range else self.frame_ranges

    @property
    def is_fully_labelled(self) -> bool:
        """Whether it lists frames that were searched, so that one without rows is truly empty: see `spec.labelled`."""
        ours = self.extra.get(EXTRA_KEY)
        return isinstance(ours, dict) and "labelled_by" in ours

    def to_view_box(self, box: Sequence[float]) -> Box:
        """Map (x0, y0, x1, y1) from source pixels to the view's, without rounding or clipping."""
        origin, scale = self.origin_and_scale()
        x0, y0, x1, y1 = ((np.asarray(box, np.float64) - origin) * scale).tolist()
        return x0, y0, x1, y1

    def to_source_box(self, box: Sequence[float]) -> Box:
        """The inverse of `to_view_box`."""
        origin, scale = self.origin_and_scale()
        x0, y0, x1, y1 = (origin + np.asarray(box, np.float64) / scale).tolist()
        return x0, y0, x1, y1

    def origin_and_scale(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Two (x, y, x, y) arrays with which `view = (source - origin) * scale`."""
        if (region := self.region) is None:
            return np.zeros(4), np.ones(4)
        width, height = self.output_size or (region.width, region.height)
        scale = [width / region.width, height / region.height]
        return np.array([region.x, region.y] * 2, np.float64), np.array(scale * 2)
