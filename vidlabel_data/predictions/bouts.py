"""From a score for each frame to bouts."""

from collections.abc import Iterator

import numpy as np

from vidlabel_data.intervals import Intervals, Ints
from vidlabel_data.predictions.tally import Sums, Values

_ROUNDING = 1e-6  # the mean of equal scores must still reach a limit of that score


def frame_means(spans: Sums, length: int) -> Values:
    """(length, classes), NaN where no span lies. The last two parts of a key are the span's first and last frame."""
    totals, counts = np.zeros((length, spans.totals.shape[1])), np.zeros((length, 1))
    for (first, last), total, count in zip(spans.keys[:, -2:].tolist(), spans.totals, spans.counts, strict=True):
        totals[first : last + 1] += total
        counts[first : last + 1] += count
    return np.asarray(totals / np.where(counts, counts, np.nan), np.float32)


def with_nearest(scores: Values, most_apart: float) -> Values:
    """Frames between two scored ones that are at most so far apart take the nearer, or else the earlier."""
    known = np.flatnonzero(~np.isnan(scores[:, 0]))
    if len(known) < 2:
        return scores
    frames = np.arange(known[0], known[-1])
    place = np.searchsorted(known, frames, side="right")
    before, after = known[place - 1], known[place]
    nearest, is_bridged = np.where(frames - before <= after - frames, before, after), after - before <= most_apart
    filled = scores.copy()
    filled[frames[is_bridged]] = scores[nearest[is_bridged]]
    return filled


def bouts(scores: Values, min_score: float, min_frames: int, max_gap: int) -> Iterator[tuple[int, int, float]]:
    """The first frame, the last and the mean score of each, in one class's scores. Gaps are closed first."""
    frames: Ints = np.flatnonzero(scores >= min_score - _ROUNDING)
    found = Intervals.union(frames, frames, bridge=min(max_gap, len(scores)))
    found = found.take(found.sizes >= min_frames)
    for first, last in zip(found.first.tolist(), found.last.tolist(), strict=True):
        yield first, last, min(float(np.nanmean(scores[first : last + 1], dtype=np.float64)), 1.0)
