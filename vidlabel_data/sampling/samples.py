"""A dataset's samples: the frames that each index stands for."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.frame_keys import CropKeys, VideoKeys, crop_of, frame_of, video_key
from vidlabel_data.intervals import Bools, Floats, Intervals, Ints, slices
from vidlabel_data.sampling.brief_markers import Aim
from vidlabel_data.sampling.chance import derive_seed, uniform
from vidlabel_data.sampling.groups.members import Members
from vidlabel_data.sampling.spacing import Spacing
from vidlabel_data.sampling.strides import RandomStride

FRAMES_AT_ONCE = 1 << 15  # overlapping clips list each frame many times, so their frames are looked up in parts
_OF_FRAMES = derive_seed("frames")  # so that frames and transforms do not draw alike from one seed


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
    aim: Aim | None = None

    def starts(self, which: Ints, chance: Floats) -> CropKeys:
        """`chance` is a number in [0, 1) for each."""
        low = self.low[which]
        return self.at_rank(which, low + (chance * (self.high[which] - low + 1)).astype(np.int64))

    def at_rank(self, which: Ints, rank: Ints) -> CropKeys:
        start = self.pool.at_rank(rank)
        return start if self.aim is None else self.aim.moved(which, start)


@dataclass(frozen=True)
class Samples:
    """Samples in the order of video, first frame and crop."""

    footage: Footage
    windows: Intervals[CropKeys]
    spacing: Spacing
    length: int
    start: CropKeys  # without jitter: the first frame, or the one at position `at`
    jitter: Jitter | None
    spread: Intervals[CropKeys] | None  # for each sample, the range that its frames are spread over
    marker_class: Ints | None  # the class of the marker at which each sample lies; -1 for background
    overlap: int = 0  # frames that a clip typically shares in time with the next one of its crop
    pitch: int = 1  # overlapping clips take only every so many frames between them
    marker_row: Ints | None = None  # of the marker of `marker_class`, in `Labels.markers`; -1 for background
    at: int | None = None  # the position of the key frame, whose objects and class are the sample's
    stretches: bool = False  # a short window's frames are repeated evenly
    jitters_each: bool = False
    random_stride: RandomStride | None = None
    centres_on_a_frame: bool = False  # `label_rule: centre` takes the middle frame, not the middle of the span
    is_corrected: bool = False  # the first releases placed or labelled these samples otherwise
    members: Members = field(default_factory=Members)  # what each sample becomes when it is read

    def __len__(self) -> int:
        return len(self.start)

    def in_parts(self, index: Ints | None = None) -> Iterator[Ints]:
        """These indices, or all, in parts small enough to look up every frame of one at once."""
        for part in slices(len(self if index is None else index), FRAMES_AT_ONCE // (self.length * self.members.count)):
            yield np.arange(part.start, part.stop) if index is None else index[part]

    @property
    def varies(self) -> bool:
        """Whether a draw's frames depend on its seed."""
        return self.jitters_each or self.random_stride is not None

    def frames(
        self, index: Ints, start: CropKeys, seed: NDArray[np.uint64] | None = None, *, positions: Ints | None = None
    ) -> tuple[CropKeys, Bools]:
        """The (n, length) frames of the draws, and which are no padding.

        Without their seeds, the frames are those as placed, and may be asked for at some `positions` alone.
        """
        if self.length == 1:
            return start[:, None], np.ones((len(start), 1), bool)
        positions = np.arange(self.length) if positions is None else positions
        if self.spread is not None:
            bounds = self.spread.take(index)
            keys = self._spread(bounds, start, seed, positions)
        else:
            bounds = self.windows.take(self.windows.index_of(start))
            keys = self._spaced(bounds, index, start, seed, positions)
        inside = CropKeys(np.clip(keys, bounds.first[:, None], bounds.last[:, None]))
        return inside, inside == keys

    def _spread(
        self, ranges: Intervals[CropKeys], start: CropKeys, seed: NDArray[np.uint64] | None, positions: Ints
    ) -> CropKeys:
        extent = np.maximum(ranges.sizes, 1 if self.stretches else self.length)[:, None]
        offsets = positions * extent // self.length
        if seed is None or not self.jitters_each:
            return start[:, None] + offsets
        sizes = (positions + 1) * extent // self.length - offsets
        return ranges.first[:, None] + offsets + (_chances(seed, self.length) * sizes).astype(np.int64)

    def _spaced(
        self,
        windows: Intervals[CropKeys],
        index: Ints,
        start: CropKeys,
        seed: NDArray[np.uint64] | None,
        positions: Ints,
    ) -> CropKeys:
        keys = self.spacing.ahead(start[:, None], positions - (self.at or 0))
        if seed is not None and self.random_stride is not None:
            keys = self.random_stride.shrunk(index, keys, _chances(seed, 1).ravel())
        if self.stretches:
            is_short = self.spacing.ahead(start, self.length - 1) > windows.last
            evenly = start[:, None] + positions * (windows.last - start + 1)[:, None] // self.length
            keys = CropKeys(np.where(is_short[:, None], evenly, keys))
        return keys

    def first(self, index: Ints, start: CropKeys) -> CropKeys:
        """The first frame that each draw can take, whatever its seed."""
        if self.jitters_each and self.spread is not None:
            return self.spread.first[index]
        return self.frames(index, start, positions=np.array([0]))[0].ravel() if self.at else start

    def reach(self, index: Ints, start: CropKeys) -> CropKeys:
        """The last frame that each draw can take, whatever its seed."""
        if self.jitters_each and self.spread is not None:
            return self.spread.last[index]
        return self.frames(index, start, positions=np.array([self.length - 1]))[0].ravel()

    def start_range(self, index: Ints) -> tuple[CropKeys, CropKeys]:
        """The first and the last start that each sample can have in any epoch."""
        if (jitter := self.jitter) is None:
            return self.start[index], self.start[index]
        return jitter.at_rank(index, jitter.low[index]), jitter.at_rank(index, jitter.high[index])

    def extent(self, index: Ints) -> tuple[CropKeys, CropKeys]:
        """The first and the last frame that each sample can take in any epoch."""
        earliest, latest = self.start_range(index)
        return self.first(index, earliest), self.reach(index, latest)

    def frames_used(self, index: Ints) -> CropKeys:
        """The frames that these samples take, in rising order. Where chance decides, all that they may take."""
        if self.jitter is None and not self.varies:
            parts = [np.unique(self.frames(part, self.start[part])[0]) for part in self.in_parts(index)]
            return CropKeys(np.unique(np.concatenate([self.start[:0], *parts])))
        pool = self.jitter.pool if self.jitter is not None and self.length == 1 else self.windows
        return pool.intersection(Intervals.union(*self.extent(index))).members()

    def with_objects(self, frames: CropKeys) -> CropKeys:
        """Those of (n, length) frames whose objects the samples hold."""
        return frames if self.at is None else frames[:, self.at : self.at + 1]


def _chances(seed: NDArray[np.uint64], count: int) -> Floats:
    """`count` numbers in [0, 1) for each seed."""
    return uniform(_OF_FRAMES, (seed[:, None] + np.arange(count, dtype=np.uint64)).view(np.int64))
