"""A rank's batches as plain arrays: a pure function of the epoch, the layout and what has been delivered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.frame_keys import CropKeys
from vidlabel_data.intervals import Bools, Ints, expand
from vidlabel_data.sampling.epoch import Epoch
from vidlabel_data.sampling.line import Line
from vidlabel_data.sampling.warm_up import warm_up

_OF_LATER_DRAWS = ("later_index", "later_start", "later_seed")


@dataclass(frozen=True)
class BatchPlan:
    """All that a worker needs to know of a batch. Any plan gives the same samples on any worker, at any time."""

    # One entry for each draw.
    index: Ints
    start: CropKeys
    seed: NDArray[np.uint64]  # of its random transforms, and of its frames where those vary
    is_padding: Bools
    is_awaited: Bools  # an earlier draw listed this one as later
    later_count: Ints  # the first draw of a visit lists the others
    # One entry for each later draw, whose frames are to be held.
    later_index: Ints
    later_start: CropKeys
    later_seed: NDArray[np.uint64]

    @classmethod
    def alone(cls, index: Ints, start: CropKeys, seed: NDArray[np.uint64] | None = None) -> Self:
        """Samples that are asked for by index, outside any epoch. Their seeds only choose frames."""
        zeros, no = np.zeros(len(index), np.int64), np.zeros(len(index), bool)
        seed = zeros.astype(np.uint64) if seed is None else seed
        return cls(index, start, seed, no, no, zeros, index[:0], start[:0], seed[:0])

    @classmethod
    def of_rows(cls, rows: Sequence[tuple["BatchPlan", int]]) -> Self:
        """Draws of any plans as one batch."""
        parts = []
        for plan, row in rows:
            end = int(plan.later_count[: row + 1].sum())
            own, later = slice(row, row + 1), slice(end - int(plan.later_count[row]), end)
            parts.append([x[later if name in _OF_LATER_DRAWS else own] for name, x in vars(plan).items()])
        return cls(*map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[arg-type]

    def take(self, which: Bools) -> Self:
        """Some of the draws, with the later ones that they list."""
        later = which.repeat(self.later_count)
        return type(self)(*(x[later if name in _OF_LATER_DRAWS else which] for name, x in vars(self).items()))

    def __len__(self) -> int:
        return len(self.index)


def plan(epoch: Epoch, line: Line, rank: int, done: int) -> tuple[int, Iterator[BatchPlan]]:
    """The rank's batches after the first `done` of the line: their number, and their plans."""
    layout = line.layout
    # One block, taken first: small arrays made between a lane's temporary ones would pin those in the heap.
    kept, lanes = np.empty((4, layout.samples_per_rank(len(line))), np.int32), []
    for worker, lane in enumerate(line.lanes(rank)):
        left = slice(layout.taken(done, worker), None)
        visit = warm_up(line, lane, left.start).visit
        own, kept = np.split(kept, [len(visit)], axis=1)
        own[:] = lane.draw[left], lane.is_padding[left], visit, np.argsort(visit, kind="stable")
        lanes.append(_batches(epoch, layout.batch_size, *own))
    steps = range(done, layout.steps(len(line)))
    return len(steps), (next(lanes[step % layout.workers]) for step in steps)


def _batches(
    epoch: Epoch, batch_size: int, draw: Ints, is_padding: Ints, visit: Ints, by_visit: Ints
) -> Iterator[BatchPlan]:
    bounds = np.append(0, np.cumsum(np.bincount(visit)))
    for begin in range(0, len(draw), batch_size):
        turn = np.arange(begin, min(begin + batch_size, len(draw)))
        own, low, high = draw[turn], bounds[visit[turn]], bounds[visit[turn] + 1]
        is_awaited = by_visit[low] != turn
        later_count = np.where(is_awaited, 0, high - low - 1)
        later = draw[by_visit[expand(low + 1, later_count)[1]]]
        yield BatchPlan(
            index=epoch.index[own].astype(np.int64),
            start=epoch.start[own],
            seed=epoch.seeds(own),
            is_padding=is_padding[turn] > 0,
            is_awaited=is_awaited,
            later_count=later_count,
            later_index=epoch.index[later].astype(np.int64),
            later_start=epoch.start[later],
            later_seed=epoch.seeds(later),
        )
