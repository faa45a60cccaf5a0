"""Functions from sets of frames to the starts of samples."""

from dataclasses import dataclass

import numpy as np

from vidlabel_data.frame_keys import LAST_FRAME, CropKeys, crop_key, crop_of
from vidlabel_data.intervals import Intervals, Ints, expand, group_starts
from vidlabel_data.sampling.spacing import Spacing

FrameSet = Intervals[CropKeys]


@dataclass(frozen=True)
class Starts:
    """One entry per sample: its usual start, and the first and last start to which jitter may move it."""

    start: CropKeys
    earliest: CropKeys
    latest: CropKeys
    origin: Ints  # the position, among the function's input ranges, of the one that gave the sample

    def __len__(self) -> int:
        return len(self.start)

    def take(self, which: Ints) -> "Starts":
        return Starts(*(column[which] for column in vars(self).values()))

    def __add__(self, other: "Starts") -> "Starts":
        return Starts(*map(np.append, vars(self).values(), vars(other).values()))  # type: ignore[arg-type]


def possible_starts(windows: FrameSet, spacing: Spacing, length: int, pad: bool) -> FrameSet:
    """For each window, the starts of the clips that fit in it. A shorter one has its first frame if `pad`."""
    final = spacing.last_start(windows.last, length - 1)
    return Intervals(windows.first, _later(final, windows.first)).take((final >= windows.first) | pad)


def with_room(windows: FrameSet, spacing: Spacing, before: int, after: int) -> FrameSet:
    """The frames that have so many of a clip's positions before and after them in their window."""
    low, high = windows.first, spacing.last_start(windows.last, after) + 1
    end = high
    while (open_ := low < high).any():  # by halving, since a rate may vary
        middle = CropKeys(np.where(open_, (low + high) // 2, windows.first))
        fits = spacing.ahead(middle, -before) >= windows.first
        low, high = CropKeys(np.where(open_ & ~fits, middle + 1, low)), CropKeys(np.where(open_ & fits, middle, high))
    return Intervals(low, end - 1).take(low < end)


def starts_reaching(frames: FrameSet, windows: FrameSet, starts: FrameSet, spacing: Spacing, length: int) -> FrameSet:
    """Those of `starts` whose clip takes one of `frames`."""
    frames = windows.intersection(frames)
    floor = windows.first[windows.index_of(frames.first)]  # a clip never reaches into another window
    found = Intervals(frames.first[:0], frames.last[:0])
    for position in range(length):
        first = _later(spacing.last_start(frames.first - 1, position) + 1, floor)
        found = found.union_with(Intervals(first, spacing.last_start(frames.last, position)))
    return starts.intersection(found)


def on_grid(starts: FrameSet, step: Ints, with_tail: bool) -> Starts:
    """A sample every `step` frames of each interval, and with `with_tail` one more at its very end."""
    room = starts.last - starts.first
    which, number = expand(np.zeros(len(starts), np.int64), (room + (step - 1) * with_tail) // step + 1)
    start = _earlier(starts.first[which] + number * step[which], starts.last[which])
    return Starts(start, start, _earlier(start + step[which] - 1, starts.last[which]), which)


def thinned(frames: FrameSet, step: int) -> Starts:
    """Every frame that lies `step` or more after the one last taken, so that no sparse label is missed."""
    first = frames.first.copy()
    if step > 1:
        free = 0
        for position, (begin, end) in enumerate(zip(first.tolist(), frames.last.tolist(), strict=True)):
            first[position] = begin = max(begin, free)
            if begin <= end:
                free = end - (end - begin) % step + step
    kept = Intervals(first, frames.last).take(first <= frames.last)
    placed = on_grid(kept, np.full(len(kept), step), with_tail=False)
    return Starts(placed.start, placed.start, placed.start + step - 1, placed.origin)


def in_equal_shares(pool: FrameSet, first: CropKeys, last: CropKeys, count: int) -> Starts:
    """Divide the pool's starts in each range into `count` shares; a sample lies in the middle of each."""
    low, size = pool.rank(first), pool.rank(last + 1) - pool.rank(first)
    which, share = expand(np.zeros(len(first), np.int64), np.full(len(first), count))
    low, size = low[which], size[which]
    earliest = low + share * size // count
    latest = np.maximum(low + (share + 1) * size // count - 1, earliest)
    middle = np.clip(low + (2 * share + 1) * size // (2 * count), earliest, latest)
    return Starts(pool.at_rank(middle), pool.at_rank(earliest), pool.at_rank(latest), which)


def per_crop(pool: FrameSet, count: int) -> Starts:
    """`count` samples in each crop, evenly over all its windows."""
    crop = crop_of(pool.first)[group_starts(crop_of(pool.first))]
    return in_equal_shares(pool, crop_key(crop, 0), crop_key(crop, LAST_FRAME), count)


def at_markers(
    first: CropKeys, last: CropKeys, starts: FrameSet, window: Ints, spacing: Spacing, length: int, count: int
) -> Starts:
    """Clips inside a marker that is longer than they are, and around a shorter one.

    `window` is each marker's interval among `starts`.
    """
    ends_with_it = spacing.last_start(last, length - 1)
    bounds = starts.first[window], starts.last[window]
    low, high = _earlier(first, ends_with_it), _later(first, ends_with_it)
    return in_equal_shares(starts, CropKeys(np.clip(low, *bounds)), CropKeys(np.clip(high, *bounds)), count)


def from_end_to_end(first: CropKeys, ends_with_it: CropKeys, bounds: FrameSet, count: int) -> Starts:
    """`count` starts from each `first` to `ends_with_it`, which may come before it, each kept in its `bounds`."""
    which, number = expand(np.zeros(len(first), np.int64), np.full(len(first), count))
    slack = (ends_with_it - first)[which]
    offset = slack // 2 if count == 1 else np.rint(number * slack / (count - 1)).astype(np.int64)
    start = CropKeys(np.clip(first[which] + offset, bounds.first[which], bounds.last[which]))
    return Starts(start, start, start, which)


def every_nth(frames: FrameSet, windows: FrameSet, step: int) -> Starts:
    """Each `step`-th of `frames`, counted anew in each window."""
    low, high = frames.rank(windows.first), frames.rank(windows.last + 1) - 1
    which, number = expand(np.zeros_like(low), (high - low + step) // step)
    start = frames.at_rank(rank := low[which] + number * step)
    return Starts(start, start, frames.at_rank(np.minimum(rank + step - 1, high[which])), which)


def between_markers(free: FrameSet, count: int) -> Starts:
    """`count` samples evenly over the starts in `free`. Jitter keeps each inside its own gap."""
    placed = in_equal_shares(free, free.first[:1], free.last[-1:], count)
    gap = free.index_of(placed.start)
    return Starts(
        placed.start,
        _later(placed.earliest, free.first[gap]),
        _earlier(placed.latest, free.last[gap]),
        gap,
    )


def spread_over(first: CropKeys, last: CropKeys, pool: FrameSet, length: int, count: int) -> Starts:
    """Clips whose frames divide each range into `length` equal parts. They start within the first part."""
    return in_equal_shares(pool, first, first + np.maximum((last - first + 1) // length, 1) - 1, count)


def _earlier(one: CropKeys, other: CropKeys) -> CropKeys:
    return CropKeys(np.minimum(one, other))


def _later(one: CropKeys, other: CropKeys) -> CropKeys:
    return CropKeys(np.maximum(one, other))
