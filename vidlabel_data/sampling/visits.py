"""The order inside a lane.

A *visit* decodes a run once, for some or all of its samples, and holds their frames until their turn. Visits
are laid end to end; each sample's turn is `the start of its visit + uniform(0, window)`. The window is as wide
as the memory allows. Where that mixes too little, runs are split into more and shorter visits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from vidlabel_data.frame_keys import VideoKeys, pair, unpair
from vidlabel_data.intervals import Ints, expand, group_starts
from vidlabel_data.sampling.chance import derive_seed, permutation, uniform

MIXING_FLOOR = 0.7  # of the distinct runs in a batch that a uniform shuffle of the lane gives
MAX_VISITS = 32  # to a run, for each view that shares it; only the memory bound can ask for more
_VISIT_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
TRIAL_SAMPLES = 200_000  # the visit count is chosen on this many samples of a longer lane
_OPEN_VISITS_PER_BATCH_SAMPLE = 8  # a wider window mixes no better, and delays the first batch


@dataclass(frozen=True)
class LaneSamples:
    """A lane's samples, block by block and in time order within each. A block is a run, or several short ones."""

    block: Ints
    run: Ints
    crop: Ints
    first: VideoKeys
    last: VideoKeys
    frame_bytes: Ints
    length: int  # frames in a sample
    pitch: int  # clips that overlap take only every so many frames between them
    run_starts: VideoKeys  # of all runs, by their number
    is_scattered: bool = False  # samples take frames outside `first` to `last`

    def head(self, count: int) -> "LaneSamples":
        columns = ("block", "run", "crop", "first", "last", "frame_bytes")
        return replace(self, **{name: getattr(self, name)[:count] for name in columns})


@dataclass(frozen=True)
class Turns:
    order: Ints  # the lane's samples, in the order of their turns
    visit: Ints  # of each sample, in the order of `LaneSamples`; rising


def in_sequence(lane: LaneSamples, memory: int) -> Turns:
    """No shuffle: visits follow one another."""
    return Turns(np.arange(len(lane.block)), split_blocks(lane, 1, memory))


def shuffled(lane: LaneSamples, batch_size: int, memory: int, seed: int) -> Turns:
    trial = lane.head(TRIAL_SAMPLES)
    goal = MIXING_FLOOR * mixing(trial.run[permutation(seed, len(trial.run))], batch_size)
    tried: list[tuple[float, int, Turns, float]] = []
    views = len(trial.first) // len(group_starts(trial.first))
    for count in (count for count in _VISIT_COUNTS if count <= MAX_VISITS * views):
        turns, window = _widest(trial, split_blocks(trial, count, memory), batch_size, memory, seed)
        tried.append((mixing(trial.run[turns.order], batch_size), count, turns, window))
        if tried[-1][0] >= goal:
            break
    # Where the floor is out of reach, more visits are not worth their decoding for the last few per cent.
    enough = goal if tried[-1][0] >= goal else 0.9 * max(score for score, *_ in tried)
    _, count, turns, window = next(attempt for attempt in tried if attempt[0] >= enough)
    if len(lane.block) > TRIAL_SAMPLES:
        turns, _ = _widest(lane, split_blocks(lane, count, memory), batch_size, memory, seed, 0.97 * window)
    return turns


def mixing(runs: Ints, batch_size: int) -> float:
    """The mean number of distinct runs in a full batch."""
    size = min(batch_size, len(runs))
    batches = np.sort(runs[: len(runs) // size * size].reshape(-1, size), axis=1)
    return 1 + int(np.count_nonzero(np.diff(batches, axis=1))) / len(batches)


def peak_bytes(lane: LaneSamples, turns: Turns) -> int:
    """A bound on the frames held at once."""
    starts = group_starts(turns.visit)
    return _peak(lane, turns, bytes_of(lane, starts))


def split_blocks(lane: LaneSamples, count: int, memory: int, at_once: int = 2) -> Ints:
    """Split blocks into stretches of time: about `count` for a typical block, and `at_once` fit in the memory."""
    starts = group_starts(lane.block)
    sizes, held = np.diff(starts, append=len(lane.block)), bytes_of(lane, starts)
    typical = int((sizes * sizes).sum()) / len(lane.block)
    parts = np.clip(np.rint(sizes * count / typical), 1, count).astype(np.int64)
    parts = np.minimum(np.maximum(parts, -(-at_once * held // memory)), sizes)
    block, position = expand(np.zeros_like(sizes), sizes)
    while True:
        visit: Ints = (np.cumsum(parts) - parts)[block] + position * parts[block] // sizes[block]
        visit_starts = group_starts(visit)
        # Clips that overlap share frames, so their parts can each be larger than their share of the block.
        too_large = np.unique(block[visit_starts[bytes_of(lane, visit_starts) > memory]])
        too_large = too_large[parts[too_large] < sizes[too_large]]
        if not len(too_large):
            return visit
        parts[too_large] = np.minimum(2 * parts[too_large], sizes[too_large])


def bytes_of(lane: LaneSamples, starts: Ints) -> Ints:
    """A bound on the distinct frames of each stretch of samples, in bytes."""
    separate: Ints = np.add.reduceat(lane.frame_bytes, starts) * lane.length
    if lane.length == 1 or lane.is_scattered:
        return separate
    stretch = expand(starts, np.diff(starts, append=len(lane.block)))[0]
    pairs, sample = np.unique(pair(stretch, lane.crop), return_index=True)
    per_frame = np.add.reduceat(lane.frame_bytes[sample], group_starts(unpair(pairs)[0]))
    span = np.maximum.reduceat(lane.last, starts) - np.minimum.reduceat(lane.first, starts)
    # A window's last clip is aligned to its end, and so off the pitch.
    frames = np.minimum(span // lane.pitch + 1 + lane.length, span + 1)
    return np.where(frames * per_frame < separate, frames * per_frame, separate)


def _widest(
    lane: LaneSamples, visit: Ints, batch_size: int, memory: int, seed: int, window: float | None = None
) -> tuple[Turns, float]:
    """Shuffle within the widest window, up to `window`, whose held frames fit in the memory."""
    starts, count = group_starts(visit), len(visit)
    sizes, held = np.diff(starts, append=count), bytes_of(lane, starts)
    begins, chance = laid_at_random(sizes, seed), uniform(derive_seed("turns", seed), np.arange(count))
    if window is None:
        window = min(wide_enough(sizes, batch_size), 4 * count, 4 * memory * count / int(held.sum()))

    def within(window: float) -> Turns:
        return Turns(np.argsort(begins[visit] + chance * window, kind="stable"), visit)

    return fitted(lane, within, held, memory, window)


def laid_at_random(sizes: Ints, seed: int) -> Ints:
    """Where visits of these sizes begin, when they are laid end to end at random."""
    line = permutation(derive_seed("visits", seed), len(sizes))
    begins = np.empty_like(sizes)
    begins[line] = np.cumsum(sizes[line]) - sizes[line]
    return begins


def wide_enough(sizes: Ints, batch_size: int) -> float:
    return _OPEN_VISITS_PER_BATCH_SAMPLE * max(batch_size, 32) * int((sizes * sizes).sum()) / int(sizes.sum())


def fitted(
    lane: LaneSamples, within: Callable[[float], Turns], held: Ints, memory: int, window: float
) -> tuple[Turns, float]:
    """Narrow the window until the held frames fit in the memory."""
    while True:
        # Below a window of 1, visits follow one another, and each one fits.
        turns = within(window)
        peak = _peak(lane, turns, held)
        if peak <= memory or window < 1:
            return turns, window
        window *= min(memory / peak, 0.96)


def _peak(lane: LaneSamples, turns: Turns, visit_bytes: Ints) -> int:
    by_visit = np.argsort(turns.visit[turns.order], kind="stable")  # visit by visit
    visit, starts = turns.visit, group_starts(turns.visit)
    served = np.cumsum(lane.frame_bytes[turns.order[by_visit]] * lane.length)
    held_after = np.minimum(served[np.append(starts[1:], len(visit)) - 1][visit] - served, visit_bytes[visit])
    change = np.empty_like(held_after)
    change[by_visit] = np.diff(held_after, prepend=0)  # a visit ends holding nothing, so the next starts from 0
    return int(np.cumsum(change).max())
