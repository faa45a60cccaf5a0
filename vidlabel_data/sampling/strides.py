"""A stride drawn from a range. Clips are placed as if they had their longest one, and each draw shrinks within that."""

from dataclasses import dataclass

import numpy as np

from vidlabel_data.frame_keys import CropKeys
from vidlabel_data.intervals import Floats, Intervals, Ints


class LongestStride:
    """A `Spacing`: in each window, the longest stride of the range that fits, or else the shortest."""

    def __init__(self, least: int, most: int, windows: Intervals[CropKeys], length: int) -> None:
        self._windows, self._strides = windows, np.clip((windows.sizes - 1) // max(length - 1, 1), least, most)

    def ahead(self, starts: CropKeys, position: int | Ints) -> CropKeys:
        return starts + position * self._strides[self._windows.index_of(starts)]

    def last_start(self, frames: CropKeys, position: int) -> CropKeys:
        return frames - position * self._strides[self._windows.index_of(frames)]


@dataclass(frozen=True)
class RandomStride:
    """One frame of the placed clip stays: its key frame, or else the first that shows what it was placed for."""

    least: int
    at: int | None = None
    annotated: Intervals[CropKeys] | None = None
    markers: Intervals[CropKeys] | None = None  # one for each sample

    def shrunk(self, index: Ints, placed: CropKeys, chance: Floats) -> CropKeys:
        """`placed` is (n, length), and `chance` a number in [0, 1) for each."""
        longest = placed[:, 1] - placed[:, 0]
        stride = self.least + (chance * (longest - self.least + 1)).astype(np.int64)
        stays = np.full(len(placed), self.at or 0)
        if self.markers is not None:
            stays = ((self.markers.first[index, None] <= placed) & (placed <= self.markers.last[index, None])).argmax(1)
        elif self.annotated is not None:
            stays = self.annotated.contains(placed).argmax(axis=1)
        return CropKeys(placed - (np.arange(placed.shape[1]) - stays[:, None]) * (longest - stride)[:, None])
