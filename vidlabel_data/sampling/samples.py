"""A dataset's samples: the frames that each index stands for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vidlabel_data.frame_keys import CropKeys, VideoKeys, crop_of, frame_of, video_key
from vidlabel_data.intervals import Bools, Floats, Intervals, Ints, slices
from vidlabel_data.sampling.spacing import Spacing

FRAMES_AT_ONCE = 1 << 15  # overlapping clips list each frame many times, so their frames are looked up in parts


@dataclass(frozen=True)
class Footage:
    """What the order needs to know of the crops and their videos."""

    crop_video: Ints
    frame_bytes: Ints  # of one image of each crop
    run_starts: VideoKeys
    video_pixels: Ints  # of one frame of each video

    def video_keys(self, keys: CropKeys) -> VideoKeys:
        return video_key(self.crop_video[crop_of(keys)], frame_of(keys))

    def run_of(self, keys: VideoKeys) -> Ints:
        return np.searchsorted(self.run_starts, keys, side="right") - 1


@dataclass(frozen=True)
class Jitter:
    """Entry i may start at any of the pool's starts of rank `low[i]` to `high[i]`."""

    pool: Intervals[CropKeys]
    low: Ints
    high: Ints

    def starts(self, which: Ints, chance: Floats) -> CropKeys:
        """`chance` is a number in [0, 1) for each."""
        low = self.low[which]
        return self.pool.at_rank(low + (chance * (self.high[which] - low + 1)).astype(np.int64))


@dataclass(frozen=True)
class Samples:
    """Samples in the order of video, first frame and crop."""

    footage: Footage
    windows: Intervals[CropKeys]
    spacing: Spacing
    length: int
    start: CropKeys  # without jitter
    jitter: Jitter | None
    spread: Intervals[CropKeys] | None  # for each sample, the range that its frames are spread over
    marker_class: Ints | None  # the class of the marker at which each sample lies; -1 for background
    overlap: int = 0  # frames that a clip typically shares in time with the next one of its crop
    pitch: int = 1  # overlapping clips take only every so many frames between them
    marker_row: Ints | None = None  # of the marker of `marker_class`, in `Labels.markers`; -1 for background

    def __len__(self) -> int:
        return len(self.start)

    def in_parts(self, index: Ints | None = None) -> Iterator[Ints]:
        """These indices, or all, in parts small enough to look up every frame of one at once."""
        for part in slices(len(self if index is None else index), FRAMES_AT_ONCE // self.length):
            yield np.arange(part.start, part.stop) if index is None else index[part]

    def frames(self, index: Ints, start: CropKeys, positions: Ints | None = None) -> tuple[CropKeys, Bools]:
        """The (n, length) frames of the samples, or those at `positions`, and which are no padding."""
        if self.length == 1:
            return start[:, None], np.ones((len(start), 1), bool)
        positions = np.arange(self.length) if positions is None else positions
        if self.spread is None:
            last = self.windows.last[self.windows.index_of(start), None]
            keys = self.spacing.ahead(start[:, None], positions)
        else:
            last = self.spread.last[index, None]
            extent = np.maximum(last - self.spread.first[index, None] + 1, self.length)
            keys = start[:, None] + positions * extent // self.length
        return CropKeys(np.minimum(keys, last)), keys <= last

    def reach(self, index: Ints, start: CropKeys) -> CropKeys:
        """Each sample's last frame."""
        return self.frames(index, start, np.array([self.length - 1]))[0].ravel()

    def extent(self, index: Ints) -> tuple[CropKeys, CropKeys]:
        """The first and the last frame that each sample can take in any epoch."""
        first = last = self.start[index]
        if (jitter := self.jitter) is not None:
            first, last = jitter.pool.at_rank(jitter.low[index]), jitter.pool.at_rank(jitter.high[index])
        return first, self.reach(index, last)

    def frames_used(self, index: Ints) -> CropKeys:
        """The frames that these samples take, in rising order. With jitter, all that they may take."""
        if self.jitter is None:
            parts = [np.unique(self.frames(part, self.start[part])[0]) for part in self.in_parts(index)]
            return CropKeys(np.unique(np.concatenate([self.start[:0], *parts])))
        pool = self.jitter.pool if self.length == 1 else self.windows
        return pool.intersection(Intervals.union(*self.extent(index))).members()
