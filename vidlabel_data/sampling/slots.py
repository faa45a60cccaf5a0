"""Where samples lie. Each kind of sampling is one function from sets of frame keys to `Slots`."""

from dataclasses import dataclass

import numpy as np

from vidlabel_data.sampling.spacing import Spacing
from vidlabel_data.selection.intervals import Intervals, Ints, expand, frame_key, group_starts, owner_of


@dataclass(frozen=True)
class Slots:
    """One entry per sample: its usual start, and the first and last start to which jitter may move it."""

    start: Ints
    earliest: Ints
    latest: Ints
    origin: Ints  # the position, among the function's input ranges, of the one that gave the sample


def possible_starts(windows: Intervals, spacing: Spacing, length: int, pad: bool) -> Intervals:
    """For each window, the starts of the clips that fit in it. A shorter one has its first frame if `pad`."""
    final = spacing.last_start(windows.last, length - 1)
    return Intervals(windows.first, np.maximum(final, windows.first)).take((final >= windows.first) | pad)


def starts_reaching(
    frames: Intervals, windows: Intervals, starts: Intervals, spacing: Spacing, length: int
) -> Intervals:
    """Those of `starts` whose clip takes one of `frames`."""
    frames = windows.intersection(frames)
    floor = windows.first[windows.index_of(frames.first)]  # a clip never reaches into another window
    found = Intervals(frames.first[:0], frames.last[:0])
    for position in range(length):
        first = np.maximum(spacing.last_start(frames.first - 1, position) + 1, floor)
        last = spacing.last_start(frames.last, position)
        found = Intervals.union(np.append(found.first, first), np.append(found.last, last))
    return starts.intersection(found)


def on_grid(starts: Intervals, step: Ints, with_tail: bool) -> Slots:
    """A sample every `step` frames of each interval, and with `with_tail` one more at its very end."""
    room = starts.last - starts.first
    which, number = expand(np.zeros(len(starts), np.int64), (room + (step - 1) * with_tail) // step + 1)
    start = np.minimum(starts.first[which] + number * step[which], starts.last[which])
    return Slots(start, start, np.minimum(start + step[which] - 1, starts.last[which]), which)


def thinned(frames: Intervals, step: int) -> Slots:
    """Every frame that lies `step` or more after the one last taken, so that no sparse label is missed."""
    first = frames.first.copy()
    if step > 1:
        free = 0
        for position, (begin, end) in enumerate(zip(first.tolist(), frames.last.tolist(), strict=True)):
            first[position] = begin = max(begin, free)
            if begin <= end:
                free = end - (end - begin) % step + step
    kept = Intervals(first, frames.last).take(first <= frames.last)
    slots = on_grid(kept, np.full(len(kept), step), with_tail=False)
    return Slots(slots.start, slots.start, slots.start + step - 1, slots.origin)


def in_equal_shares(pool: Intervals, first: Ints, last: Ints, count: int) -> Slots:
    """Divide the pool's starts in each range into `count` shares; a sample lies in the middle of each."""
    low, size = pool.rank(first), pool.rank(last + 1) - pool.rank(first)
    which, share = expand(np.zeros(len(first), np.int64), np.full(len(first), count))
    low, size = low[which], size[which]
    earliest = low + share * size // count
    latest = np.maximum(low + (share + 1) * size // count - 1, earliest)
    middle = np.clip(low + (2 * share + 1) * size // (2 * count), earliest, latest)
    return Slots(pool.at_rank(middle), pool.at_rank(earliest), pool.at_rank(latest), which)


def per_stream(pool: Intervals, count: int) -> Slots:
    """`count` samples in each stream, evenly over all its windows."""
    stream = owner_of(pool.first)[group_starts(owner_of(pool.first))]
    return in_equal_shares(pool, frame_key(stream, 0), frame_key(stream, 2**31), count)


def at_markers(
    first: Ints, last: Ints, starts: Intervals, window: Ints, spacing: Spacing, length: int, count: int
) -> Slots:
    """Clips inside a marker that is longer than they are, and around a shorter one.

    `window` is each marker's interval among `starts`.
    """
    ends_with_it = spacing.last_start(last, length - 1)
    bounds = starts.first[window], starts.last[window]
    low, high = np.minimum(first, ends_with_it), np.maximum(first, ends_with_it)
    return in_equal_shares(starts, np.clip(low, *bounds), np.clip(high, *bounds), count)


def between_markers(free: Intervals, count: int) -> Slots:
    """`count` samples evenly over the starts in `free`. Jitter keeps each inside its own gap."""
    slots = in_equal_shares(free, free.first[:1], free.last[-1:], count)
    gap = free.index_of(slots.start)
    return Slots(
        slots.start,
        np.maximum(slots.earliest, free.first[gap]),
        np.minimum(slots.latest, free.last[gap]),
        gap,
    )


def spread_over(first: Ints, last: Ints, pool: Intervals, length: int, count: int) -> Slots:
    """Clips whose frames divide each range into `length` equal parts. They start within the first part."""
    return in_equal_shares(pool, first, first + np.maximum((last - first + 1) // length, 1) - 1, count)
