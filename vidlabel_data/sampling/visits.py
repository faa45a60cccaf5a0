"""The order inside a lane.

A *visit* decodes a run once, for some or all of its samples, and holds their frames until their turn. Visits
are laid end to end; each sample's turn is `the start of its visit + uniform(0, window)`. The window is as wide
as the memory allows. Where that mixes too little, runs are split into more and shorter visits.
"""

from dataclasses import dataclass, replace

import numpy as np

from vidlabel_data.sampling.chance import derive_seed, permutation, uniform
from vidlabel_data.selection.intervals import Ints, expand, frame_key, group_starts, owner_of

MIXING_FLOOR = 0.7  # of the distinct runs in a batch that a uniform shuffle of the lane gives
MAX_VISITS = 32  # to a run, for each view that shares it; only the memory bound can ask for more
_VISIT_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_TRIAL_SAMPLES = 200_000  # the visit count is chosen on this many samples of a longer lane
_OPEN_VISITS_PER_BATCH_SAMPLE = 8  # a wider window mixes no better, and delays the first batch


@dataclass(frozen=True)
class Work:
    """A lane's samples, block by block and in time order within each. A block is a run, or several short ones."""

    block: Ints
    run: Ints
    stream: Ints
    first: Ints  # frame keys that videos own
    last: Ints
    frame_bytes: Ints
    length: int  # frames in a sample
    pitch: int  # clips that overlap take only every so many frames between them

    def head(self, count: int) -> "Work":
        columns = {name: value[:count] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **columns)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Arrangement:
    order: Ints  # the lane's samples, in the order of their turns
    visit: Ints  # of each sample, in the order of `Work`; rising


def in_sequence(work: Work, memory: int) -> Arrangement:
    """No shuffle: visits follow one another."""
    return Arrangement(np.arange(len(work.block)), _visits(work, 1, memory))


def shuffled(work: Work, batch_size: int, memory: int, seed: int) -> Arrangement:
    trial = work.head(_TRIAL_SAMPLES)
    goal = MIXING_FLOOR * mixing(trial.run[permutation(seed, len(trial.run))], batch_size)
    tried: list[tuple[float, int, Arrangement, float]] = []
    views = len(trial.first) // len(group_starts(trial.first))
    for count in (count for count in _VISIT_COUNTS if count <= MAX_VISITS * views):
        arrangement, window = _widest(trial, _visits(trial, count, memory), batch_size, memory, seed)
        tried.append((mixing(trial.run[arrangement.order], batch_size), count, arrangement, window))
        if tried[-1][0] >= goal:
            break
    # Where the floor is out of reach, more visits are not worth their decoding for the last few per cent.
    enough = goal if tried[-1][0] >= goal else 0.9 * max(score for score, *_ in tried)
    _, count, arrangement, window = next(attempt for attempt in tried if attempt[0] >= enough)
    if len(work.block) > _TRIAL_SAMPLES:
        arrangement, _ = _widest(work, _visits(work, count, memory), batch_size, memory, seed, 0.97 * window)
    return arrangement


def mixing(runs: Ints, batch_size: int) -> float:
    """The mean number of distinct runs in a full batch."""
    size = min(batch_size, len(runs))
    batches = np.sort(runs[: len(runs) // size * size].reshape(-1, size), axis=1)
    return 1 + int(np.count_nonzero(np.diff(batches, axis=1))) / len(batches)


def peak_bytes(work: Work, arrangement: Arrangement) -> int:
    """A bound on the frames held at once."""
    starts = group_starts(arrangement.visit)
    return _peak(work, arrangement, _bytes_of(work, starts))


def _visits(work: Work, count: int, memory: int) -> Ints:
    """Split blocks into stretches of time: about `count` for a typical block, and none over half the memory."""
    starts = group_starts(work.block)
    sizes, held = np.diff(starts, append=len(work.block)), _bytes_of(work, starts)
    typical = int((sizes * sizes).sum()) / len(work.block)
    parts = np.clip(np.rint(sizes * count / typical), 1, count).astype(np.int64)
    parts = np.minimum(np.maximum(parts, -(-2 * held // memory)), sizes)
    block, position = expand(np.zeros_like(sizes), sizes)
    while True:
        visit: Ints = (np.cumsum(parts) - parts)[block] + position * parts[block] // sizes[block]
        visit_starts = group_starts(visit)
        # Clips that overlap share frames, so their parts can each be larger than their share of the block.
        too_large = np.unique(block[visit_starts[_bytes_of(work, visit_starts) > memory]])
        too_large = too_large[parts[too_large] < sizes[too_large]]
        if not len(too_large):
            return visit
        parts[too_large] = np.minimum(2 * parts[too_large], sizes[too_large])


def _bytes_of(work: Work, starts: Ints) -> Ints:
    """A bound on the distinct frames of each stretch of samples, in bytes."""
    separate: Ints = np.add.reduceat(work.frame_bytes, starts) * work.length
    if work.length == 1:
        return separate
    stretch = expand(starts, np.diff(starts, append=len(work.block)))[0]
    pairs, sample = np.unique(frame_key(stretch, work.stream), return_index=True)
    per_frame = np.add.reduceat(work.frame_bytes[sample], group_starts(owner_of(pairs)))
    span = np.maximum.reduceat(work.last, starts) - np.minimum.reduceat(work.first, starts)
    # A window's last clip is aligned to its end, and so off the pitch.
    frames = np.minimum(span // work.pitch + 1 + work.length, span + 1)
    return np.where(frames * per_frame < separate, frames * per_frame, separate)


def _widest(
    work: Work, visit: Ints, batch_size: int, memory: int, seed: int, window: float | None = None
) -> tuple[Arrangement, float]:
    """Shuffle within the widest window, up to `window`, whose held frames fit in the memory."""
    starts, count = group_starts(visit), len(visit)
    sizes, held = np.diff(starts, append=count), _bytes_of(work, starts)
    line = permutation(derive_seed("visits", seed), len(starts))
    begins = np.empty_like(sizes)
    begins[line] = np.cumsum(sizes[line]) - sizes[line]
    chance = uniform(derive_seed("turns", seed), np.arange(count))
    if window is None:
        enough = _OPEN_VISITS_PER_BATCH_SAMPLE * max(batch_size, 32) * int((sizes * sizes).sum()) / count
        window = min(enough, 4 * count, 4 * memory * count / int(held.sum()))
    while True:
        # Below a window of 1, visits follow one another, and each one fits.
        arrangement = Arrangement(np.argsort(begins[visit] + chance * window, kind="stable"), visit)
        peak = _peak(work, arrangement, held)
        if peak <= memory or window < 1:
            return arrangement, window
        window *= min(memory / peak, 0.96)


def _peak(work: Work, arrangement: Arrangement, visit_bytes: Ints) -> int:
    turns = np.argsort(arrangement.visit[arrangement.order], kind="stable")  # visit by visit
    visit, starts = arrangement.visit, group_starts(arrangement.visit)
    served = np.cumsum(work.frame_bytes[arrangement.order[turns]] * work.length)
    held_after = np.minimum(served[np.append(starts[1:], len(visit)) - 1][visit] - served, visit_bytes[visit])
    change = np.empty_like(held_after)
    change[turns] = np.diff(held_after, prepend=0)  # a visit ends holding nothing, so the next starts from 0
    return int(np.cumsum(change).max())
