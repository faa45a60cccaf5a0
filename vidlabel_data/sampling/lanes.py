"""How an epoch is dealt to lanes, one for each rank and worker.

The samples lie on a line, which is cut at batch boundaries. A rank's batches go to its workers in turn:

    line    | rank 0, worker 0 | rank 0, worker 1 | rank 1, worker 0 | rank 1, worker 1 |
    steps     0  2  4            1  3               0  2  4            1  3
"""

from dataclasses import dataclass

import numpy as np

from vidlabel_data.intervals import Ints


@dataclass(frozen=True)
class Layout:
    """What decides the lanes and their order, apart from the samples and the seed."""

    ranks: int
    workers: int  # lanes on each rank
    batch_size: int
    memory: int
    drop_last: bool

    def samples_per_rank(self, count: int) -> int:
        """Equal on all ranks: padding adds fewer samples than there are ranks."""
        if self.drop_last:
            return count // (self.ranks * self.batch_size) * self.batch_size
        return -(-count // self.ranks)

    def steps(self, count: int) -> int:
        return -(-self.samples_per_rank(count) // self.batch_size)

    def taken(self, steps: int, worker: int) -> int:
        """The samples in a worker's batches among the first `steps`, if all of those are full."""
        return len(range(worker, steps, self.workers)) * self.batch_size

    def lane(self, count: int, rank: int, worker: int) -> range:
        """The lane's places on the line. Those from `count` on are padding."""
        share, steps = self.samples_per_rank(count), self.steps(count)
        sizes = [self.taken(steps, lane) for lane in range(self.workers)]
        sizes[(steps - 1) % self.workers] -= steps * self.batch_size - share
        begin = rank * share + sum(sizes[:worker])
        return range(begin, begin + sizes[worker])

    def lane_starts(self, count: int) -> Ints:
        """The first place of every lane of every rank."""
        in_rank = [self.lane(count, 0, worker).start for worker in range(self.workers)]
        return np.add.outer(np.arange(self.ranks) * self.samples_per_rank(count), in_rank).ravel()


@dataclass(frozen=True)
class EpochPart:
    """A part of an epoch: so many steps under one layout."""

    layout: Layout
    steps: int
