"""What SLEAP's two kinds of file have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vidlabel_data.interchange.formats.poses.crops import set_crop
from vidlabel_data.interchange.geometry.inset import Inset
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.intervals import Floats

# A top-down model scores an instance by a peak of its confidence map, which can pass 1 by a little.
# A bottom-up model adds up the scores of the instance's edges, and that is no confidence.
_HIGHEST_CONFIDENCE = 1.25


def are_confidences(scores: Floats) -> bool:
    """Ask this of all of a file's instance scores: a poor instance's sum is under 1 as well."""
    return not (scores > _HIGHEST_CONFIDENCE).any()


def as_confidences(scores: Floats, point_scores: Floats | None) -> Floats:
    """Of the instances whose points have no scores: the others' confidence has always been the mean of those.

    sleap-io writes 0 for an instance that has no score.
    """
    has_mean = False if point_scores is None else np.isfinite(point_scores).any(axis=1)
    return np.where((scores > 0) & np.logical_not(has_mean), scores, np.nan)


def check_video(reading: Reading, video_id: str, backend: Mapping[str, Any]) -> None:
    """Hold what the file remembers of a video against it. Rows that follow count from the corner of its crop."""
    shape, crop = backend.get("shape"), backend.get("crop")
    count = shape[0] if shape else None
    if crop:  # it may reach past the picture, so it is the picture under it that must fit
        is_placed = reading.options.offset is not None or reading.options.scale is not None
        shape = None if is_placed else backend.get("source_shape")
    reading.set_inset(video_id, Inset())
    reading.cover(video_id, (shape[2], shape[1]) if shape and all(shape[1:3]) else None, count, backend.get("fps"))
    if crop:
        set_crop(reading, video_id, crop[:2])
