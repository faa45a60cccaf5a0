"""An epoch's order, as a pure function of the samples, the options and the epoch's number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.sampling import draws, visits
from vidlabel_data.sampling.chance import derive_seed, permutation, random_bits, uniform
from vidlabel_data.sampling.lanes import Layout
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.intervals import Bools, Ints, expand, frame_of, group_starts, owner_of
from vidlabel_data.selection.options import OrderOptions

ORDER_VERSION = 1  # raised whenever the same inputs would give another order
# Where clips overlap, each block decodes the next one's first frames too. So blocks are this many overlaps long.
_OVERLAPS_PER_SHUFFLED_BLOCK, _OVERLAPS_PER_BLOCK_IN_SEQUENCE = 4, 64


@dataclass(frozen=True)
class Leg:
    """A part of an epoch that has been delivered: so many steps under one layout."""

    layout: Layout
    steps: int


@dataclass(frozen=True)
class Lane:
    """One worker's draws, in the order of their turns."""

    draw: Ints
    is_padding: Bools
    visit: Ints  # draws of one visit share a decode
    work: visits.Work  # the same draws in decoding order
    arrangement: visits.Arrangement


class Epoch:
    """The epoch's draws are numbered. A draw's sample, start and seed do not depend on the layout."""

    def __init__(self, samples: Samples, options: OrderOptions, weights: draws.Weights | None, number: int) -> None:
        self._samples, self._shuffle = samples, options.shuffle
        self._seed = derive_seed("epoch", options.seed, number)
        count = options.samples_per_epoch or len(samples)
        if weights is not None:
            self.index = draws.by_weight(weights, count, self._seed)
        elif options.shuffle:
            self.index = draws.in_rounds(len(samples), count, options.seed, number)
        else:
            self.index = draws.evenly(len(samples), count)
        jitter_seed = derive_seed("jitter", self._seed)
        self.start = samples.start  # shared, not copied, when each sample is drawn once as it lies
        if weights is not None or count != len(samples) or samples.jitter is not None:
            self.start = samples.starts(self.index, lambda: uniform(jitter_seed, np.arange(count)))

    def seeds(self, draw: Ints) -> NDArray[np.uint64]:
        """The seed of each draw's random transforms."""
        return random_bits(derive_seed("transforms", self._seed), draw)

    def line(self, layout: Layout, earlier: Sequence[Leg] = ()) -> Ints:
        """The draws that the `earlier` legs have left, in the order in which they are dealt to lanes."""
        remaining = np.ones(len(self.index), bool)
        for leg in earlier:
            line = self._line(leg.layout, remaining)
            for rank in range(leg.layout.ranks):
                for worker, lane in enumerate(self.lanes(leg.layout, line, rank)):
                    done = slice(leg.layout.taken(leg.steps, worker))
                    remaining[lane.draw[done][~lane.is_padding[done]]] = False
        return self._line(layout, remaining)

    def lanes(self, layout: Layout, line: Ints, rank: int) -> Iterator[Lane]:
        """The lanes of the rank's workers, as far as they have any batch. One at a time, since each is large."""
        workers = range(min(layout.workers, layout.steps(len(line))))
        return (self.lane(layout, line, rank, worker) for worker in workers)

    def lane(self, layout: Layout, line: Ints, rank: int, worker: int) -> Lane:
        span = layout.lane(len(line), rank, worker)
        draw = line[np.minimum(np.arange(span.start, span.stop), len(line) - 1)]
        work = self._work(draw)
        if self._shuffle == "uniform":
            arrangement = visits.Arrangement(np.arange(len(draw)), np.arange(len(draw)))
        elif self._shuffle:
            seed = derive_seed("lane", self._seed, rank, worker)
            arrangement = visits.shuffled(work, layout.batch_size, layout.memory, seed)
        else:
            arrangement = visits.in_sequence(work, layout.memory)
        order = arrangement.order
        return Lane(draw[order], order >= len(line) - span.start, arrangement.visit[order], work, arrangement)

    def _line(self, layout: Layout, remaining: Bools) -> Ints:
        line = np.flatnonzero(remaining)
        kept = layout.samples_per_rank(len(line)) * layout.ranks
        if self._shuffle and kept < len(line):
            # Drop at random: the line's end would always be the end of some run.
            bits = random_bits(derive_seed("drop", self._seed), line)
            line = line[bits < np.partition(bits, kept)[kept]]
        if self._shuffle == "uniform":
            return line[permutation(self._seed, len(line))]
        keys = self._samples.footage.video_keys(self.start[line])
        if self._samples.jitter is not None:
            in_time = np.argsort(keys, kind="stable")
            line, keys = line[in_time], keys[in_time]
        if not self._shuffle:
            return line
        starts = group_starts(self._block_of_run[self._samples.footage.run_of(keys)])
        blocks = permutation(self._seed, len(starts))
        return line[expand(starts[blocks], np.diff(starts, append=len(line))[blocks])[1]]

    def _work(self, draw: Ints) -> visits.Work:
        samples, start = self._samples, self.start[draw]
        first = samples.footage.video_keys(start)
        run = samples.footage.run_of(first)
        return visits.Work(
            block=self._block_of_run[run] if samples.overlap else run,
            run=run,
            stream=owner_of(start),
            first=first,
            last=first if samples.length == 1 else first + samples.reach(self.index[draw], start) - start,
            frame_bytes=samples.footage.frame_bytes[owner_of(start)],
            length=samples.length,
            pitch=samples.pitch,
        )

    @cached_property
    def _block_of_run(self) -> Ints:
        """Runs that are short beside overlapping clips would share no decode, so they are joined."""
        runs = self._samples.footage.run_starts
        overlaps = _OVERLAPS_PER_SHUFFLED_BLOCK if self._shuffle else _OVERLAPS_PER_BLOCK_IN_SEQUENCE
        size = max(overlaps * self._samples.overlap, 1)
        return runs - frame_of(runs) % size
