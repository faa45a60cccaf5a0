"""Samples as the first releases placed them, for finishing an old state's epoch and for repeating an old run."""

from typing import Any

import numpy as np

from vidlabel_data.config.options import Clip
from vidlabel_data.errors import ConfigError
from vidlabel_data.sampling.anchors import make_samples
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection


def released_tables(selection: Selection, samples: Samples, clip: Clip | None) -> tuple[Selection, Samples] | None:
    """None unless a correction applies."""
    former = selection.as_released()
    if former is selection and not samples.is_corrected:
        return None
    try:
        return former, make_samples(former, clip, as_released=True)
    except ConfigError:  # so there was no such run
        return None


def carried_over(weights: Any, source: Samples, target: Samples) -> Any:
    """Weights that are one for each of `source`, as one for each of `target`, by where the samples start."""
    if len(source) == len(target) or not hasattr(weights, "__len__") or len(weights) != len(source):
        return weights
    order = np.argsort(source.start, kind="stable")
    before = np.searchsorted(source.start[order], target.start, side="right") - 1
    return np.asarray(weights)[order[np.maximum(before, 0)]]
