"""Markers so brief that they can lie between two frames of a clip, and the starts whose clips show them."""

from dataclasses import dataclass, replace

import numpy as np

from vidlabel_data.frame_keys import CropKeys
from vidlabel_data.intervals import Bools, Intervals, Ints
from vidlabel_data.sampling.spacing import Spacing
from vidlabel_data.sampling.starts import FrameSet, Starts


@dataclass(frozen=True)
class Aim:
    """Moves each entry's start as little as it takes for the clip to have a frame of the entry's marker."""

    markers: FrameSet  # one for each entry; those that need no aim begin at -1
    bounds: FrameSet  # for each entry, the starts of the clips that fit its window
    spacing: Spacing
    length: int
    may_pad: bool  # if no clip that fits has a frame of it

    def take(self, which: Ints) -> "Aim":
        return replace(self, markers=self.markers.take(which), bounds=self.bounds.take(which))

    def moved(self, which: Ints, start: CropKeys) -> CropKeys:
        aimed = np.flatnonzero(self.markers.first[which] >= 0)
        markers, bounds, near = self.markers.take(which[aimed]), self.bounds.take(which[aimed]), start[aimed]
        best, least = near, np.full(len(near), np.inf)
        for position in range(self.length):
            low = np.maximum(self.spacing.last_start(markers.first - 1, position) + 1, bounds.first)
            high = self.spacing.last_start(markers.last, position)
            found = np.clip(near, low, np.maximum(np.minimum(high, bounds.last), low))
            is_padded = found > bounds.last
            distance = abs(found - near) + is_padded * 2**32
            is_better = (low <= high) & (self.may_pad | ~is_padded) & (distance < least)
            best, least = CropKeys(np.where(is_better, found, best)), np.where(is_better, distance, least)
        moved = start.copy()
        moved[aimed] = best
        return moved


def are_brief(markers: FrameSet, spacing: Spacing, is_rate: bool) -> Bools:
    """Shorter than the way from one frame of a clip to the next, which at a rate may be one frame longer."""
    return np.asarray(markers.sizes < spacing.ahead(markers.first, 1) - markers.first + is_rate)


def for_lost_markers(
    grid: Starts, kept: Starts, markers: FrameSet, windows: FrameSet, starts: FrameSet, spacing: Spacing, length: int
) -> Starts:
    """Clips for the markers that lie between the frames of `grid`, and in the span of no clip that is `kept`."""
    spanned = Intervals.union(kept.start, spacing.ahead(kept.start, length - 1))
    cell = np.maximum(np.searchsorted(grid.start, markers.first, side="right") - 1, 0)
    begin = grid.start[cell]
    is_lost = (begin < markers.first) & (markers.last < spacing.ahead(begin, length))
    is_lost &= windows.index_of(begin) == windows.index_of(markers.first)
    is_lost[spanned.cut(markers.first, markers.last)[0]] = False
    cells, markers = grid.take(cell[is_lost]), markers.take(is_lost)
    aim = Aim(markers, starts.take(starts.index_of(cells.start)), spacing, length, may_pad=False)
    start, one = np.unique(aim.moved(np.arange(len(cells)), cells.start), return_index=True)
    return Starts(CropKeys(start), CropKeys(start), CropKeys(start), cells.origin[one])
