"""A dataset's samples: the frames that each index stands for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.sampling.spacing import Spacing
from vidlabel_data.selection.intervals import Bools, Intervals, Ints, expand, frame_key, frame_of, owner_of


@dataclass(frozen=True)
class Footage:
    """What the order needs to know of the videos."""

    stream_video: Ints
    frame_bytes: Ints  # of one image of each stream
    run_starts: Ints  # frame keys that videos own

    def video_keys(self, keys: Ints) -> Ints:
        """Frame keys that streams own, as keys that their videos own."""
        return frame_key(self.stream_video[owner_of(keys)], frame_of(keys))

    def run_of(self, video_keys: Ints) -> Ints:
        return np.searchsorted(self.run_starts, video_keys, side="right") - 1


@dataclass(frozen=True)
class Jitter:
    """Sample i may start at any of the pool's starts of rank `low[i]` to `high[i]`."""

    pool: Intervals
    low: Ints
    high: Ints


@dataclass(frozen=True)
class Samples:
    """Samples in the order of video, first frame and stream."""

    footage: Footage
    windows: Intervals
    spacing: Spacing
    length: int
    start: Ints  # frame keys that streams own
    jitter: Jitter | None
    spread: Intervals | None  # for each sample, the range that its frames are spread over
    marker_class: Ints | None  # the class of the marker at which each sample lies; -1 for background
    overlap: int = 0  # frames that a clip typically shares in time with the next one of its stream
    pitch: int = 1  # overlapping clips take only every so many frames between them

    def __len__(self) -> int:
        return len(self.start)

    def starts(self, index: Ints, chance: Callable[[], NDArray[np.float64]]) -> Ints:
        """The samples' first frames. `chance` gives a number in [0, 1) for each, if they jitter."""
        if (jitter := self.jitter) is None:
            return self.start[index]
        low = jitter.low[index]
        return jitter.pool.at_rank(low + (chance() * (jitter.high[index] - low + 1)).astype(np.int64))

    def frames(self, index: Ints, start: Ints, positions: Ints | None = None) -> tuple[Ints, Bools]:
        """The (n, length) frame keys of the samples, or those at `positions`, and which are no padding."""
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
        return np.minimum(keys, last), keys <= last

    def reach(self, index: Ints, start: Ints) -> Ints:
        """Each sample's last frame."""
        return self.frames(index, start, np.array([self.length - 1]))[0][:, 0]

    def extent(self, index: Ints) -> tuple[Ints, Ints]:
        """The first and the last frame that each sample can take in any epoch."""
        first = last = self.start[index]
        if (jitter := self.jitter) is not None:
            first, last = jitter.pool.at_rank(jitter.low[index]), jitter.pool.at_rank(jitter.high[index])
        return first, self.reach(index, last)

    def frames_used(self, index: Ints) -> Ints:
        """The frame keys that these samples take, in rising order. With jitter, all that they may take."""
        if self.jitter is None:
            return np.unique(self.frames(index, self.start[index])[0])
        pool = self.jitter.pool if self.length == 1 else self.windows
        used = pool.intersection(Intervals.union(*self.extent(index)))
        return expand(used.first, used.sizes)[1]
