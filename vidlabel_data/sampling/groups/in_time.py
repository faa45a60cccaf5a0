"""Members at other times of one window. They are drawn anew for each draw."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vidlabel_data.frame_keys import CropKeys
from vidlabel_data.intervals import Bools, Floats, Intervals, Ints
from vidlabel_data.sampling.brief_markers import Aim
from vidlabel_data.sampling.chance import derive_seed, uniform
from vidlabel_data.sampling.groups.members import Members, Seeds
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.sampling.starts import FrameSet


@dataclass(frozen=True, kw_only=True)
class InTime(Members):
    within: int | None
    pool: FrameSet  # the starts that `frames` admits
    ranges: FrameSet | None  # for each sample, the marker or the gap that stands for its window
    aim: Aim | None
    is_random: ClassVar[bool] = True
    share_frames: ClassVar[bool] = False

    @property
    def is_scattered(self) -> bool:
        return self.within is None

    def frames(self, samples: Samples, index: Ints, start: CropKeys, seed: Seeds) -> tuple[CropKeys, Bools]:
        chance = uniform(derive_seed("time"), seed.view(np.int64)[:, None] + np.arange(self.count))
        earliest, latest = (x[:, None] for x in self._limits(samples, index, start))
        if self.within is None:
            starts = self._in_parts(samples, index, start, chance)
        else:
            starts = self._among(earliest + 1, latest, chance, otherwise=earliest)
            starts[:, 0] = start
        if self.aim is not None:
            aimed = self.aim.moved(index.repeat(self.count), starts.ravel()).reshape(starts.shape)
            starts = CropKeys(np.where((earliest <= aimed) & (aimed <= latest), aimed, start[:, None]))
        # One seed gives all members one stride.
        keys, is_valid = samples.frames(index.repeat(self.count), starts.ravel(), seed.repeat(self.count))
        order = np.lexsort((starts.ravel(), keys[:, samples.at or 0], np.arange(len(keys)) // self.count))
        return keys[order], is_valid[order]

    def reach(self, samples: Samples, index: Ints, start: CropKeys) -> CropKeys:
        return samples.reach(index, start if self.within is None else self._limits(samples, index, start)[1])

    def extent(self, samples: Samples, index: Ints) -> tuple[CropKeys, CropKeys]:
        earliest, latest = samples.start_range(index)
        earliest, latest = self._limits(samples, index, earliest)[0], self._limits(samples, index, latest)[1]
        first, last = samples.first(index, earliest), samples.reach(index, latest)
        return CropKeys(first.repeat(self.count)), CropKeys(last.repeat(self.count))

    def frames_used(self, samples: Samples, index: Ints) -> CropKeys:
        # Single frames are starts, and only a part without an admitted start takes another.
        possible = self.pool if samples.length == 1 and self.within is not None else samples.windows
        return possible.intersection(Intervals.union(*self.extent(samples, index))).members()

    def _in_parts(self, samples: Samples, index: Ints, start: CropKeys, chance: Floats) -> CropKeys:
        """Inside a part that is longer than a clip, and around a shorter one."""
        whole, part = self._range(samples, index, start), np.arange(self.count)
        first = whole.first[:, None] + whole.sizes[:, None] * part // self.count
        last = np.maximum(whole.first[:, None] + whole.sizes[:, None] * (part + 1) // self.count - 1, first)
        earliest, latest = self._room(samples, index, start)
        low, high = (
            CropKeys(np.clip(x, earliest[:, None], latest[:, None])) for x in _starts_at(samples, first, CropKeys(last))
        )
        return self._among(low, high, chance, otherwise=low + (chance * (high - low + 1)).astype(np.int64))

    def _among(self, low: CropKeys, high: CropKeys, chance: Floats, otherwise: CropKeys) -> CropKeys:
        """One of the pool's starts from `low` to `high`, where it has any."""
        rank = self.pool.rank(low)
        choices = self.pool.rank(high + 1) - rank
        rank = np.where(choices > 0, rank + (chance * choices).astype(np.int64), 0)
        return CropKeys(np.where(choices > 0, self.pool.at_rank(rank), otherwise))

    def _limits(self, samples: Samples, index: Ints, start: CropKeys) -> tuple[CropKeys, CropKeys]:
        """The first and the last start that any member of these draws may have."""
        earliest, latest = self._room(samples, index, start)
        if self.within is None:
            return CropKeys(np.minimum(earliest, start)), CropKeys(np.maximum(latest, start))
        return start, CropKeys(np.clip(latest, start, start + self.within))

    def _range(self, samples: Samples, index: Ints, start: CropKeys) -> FrameSet:
        return samples.windows.take(samples.windows.index_of(start)) if self.ranges is None else self.ranges.take(index)

    def _room(self, samples: Samples, index: Ints, start: CropKeys) -> tuple[CropKeys, CropKeys]:
        """The first and the last start in the window, or at the marker."""
        whole, window = self._range(samples, index, start), samples.windows.take(samples.windows.index_of(start))
        if samples.at is not None:  # starts are key frames, of which the options admit only these
            pool = self.pool
            return pool.at_rank(pool.rank(window.first)), pool.at_rank(pool.rank(window.last + 1) - 1)
        final = np.maximum(samples.spacing.last_start(window.last, samples.length - 1), window.first)
        earliest, latest = (np.clip(x, window.first, final) for x in _starts_at(samples, whole.first, whole.last))
        return CropKeys(earliest), CropKeys(latest)


def _starts_at(samples: Samples, first: CropKeys, last: CropKeys) -> tuple[Ints, Ints]:
    """The first and the last start of the clips that lie in these frames, or cover them."""
    ends_with_them = samples.spacing.last_start(last, samples.length - 1) if samples.at is None else last
    return np.minimum(first, ends_with_them), np.maximum(first, ends_with_them)
