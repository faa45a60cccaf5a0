"""An epoch's order, as a pure function of the samples, the options and the epoch's number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.config.options import OrderOptions
from vidlabel_data.frame_keys import crop_of, frame_of
from vidlabel_data.intervals import Bools, Ints, expand, group_starts, narrowed
from vidlabel_data.sampling import draws, visits
from vidlabel_data.sampling.chance import derive_seed, permutation, random_bits, uniform
from vidlabel_data.sampling.lanes import EpochPart, Layout
from vidlabel_data.sampling.samples import Samples

# Raised whenever the same inputs would give another order. Every older one stays, for the states that name it.
ORDER_VERSION = 2
# Where clips overlap, each block decodes the next one's first frames too. So blocks are this many overlaps long.
_OVERLAPS_PER_SHUFFLED_BLOCK, _OVERLAPS_PER_BLOCK_IN_SEQUENCE = 4, 64


def order_version(samples: Samples, options: OrderOptions, weights: draws.Weights | None) -> int:
    """The first version that draws as today's does, under these options."""
    takes_turns = not options.shuffle and (options.samples_per_epoch or len(samples)) < len(samples)
    return 2 if takes_turns or (weights and weights.by_piece) else 1


@dataclass(frozen=True)
class Lane:
    """One worker's draws, in the order of their turns."""

    draw: Ints
    is_padding: Bools
    visit: Ints  # draws of one visit share a decode
    samples: visits.LaneSamples  # the same draws in decoding order
    turns: visits.Turns


class Epoch:
    """The epoch's draws are numbered. A draw's sample, start and seed do not depend on the layout."""

    def __init__(
        self,
        samples: Samples,
        options: OrderOptions,
        weights: draws.Weights | None,
        number: int,
        version: int = ORDER_VERSION,
    ) -> None:
        self._samples, self._shuffle = samples, options.shuffle
        self._seed = derive_seed("epoch", options.seed, number)
        size, jitter = len(samples), samples.jitter
        count = options.samples_per_epoch or size
        if weights is not None and weights.by_piece and version >= 2:
            pieces, piece_weights = weights.by_piece
            drawn, jitter = draws.by_weight(piece_weights, count, self._seed), pieces.jitter
            self.index = pieces.sample[drawn]
        elif weights is not None:
            self.index = drawn = draws.by_weight(weights, count, self._seed)
        elif options.shuffle:
            self.index = drawn = draws.in_rounds(size, count, options.seed, number)
        elif count < size and version >= 2:
            self.index = drawn = draws.in_turns(size, count, number)
        else:
            self.index = drawn = draws.evenly(size, count)
        if jitter is not None:
            self.start = jitter.starts(drawn, uniform(derive_seed("jitter", self._seed), np.arange(count)))
        else:  # shared, not copied, when each sample is drawn once
            self.start = samples.start if weights is None and count == size else samples.start[self.index]
        self.index = narrowed(self.index)

    def seeds(self, draw: Ints) -> NDArray[np.uint64]:
        """The seed of each draw's random transforms."""
        return random_bits(derive_seed("transforms", self._seed), draw)

    def line(self, layout: Layout, earlier: Sequence[EpochPart] = ()) -> Ints:
        """The draws that the `earlier` parts have left, in the order in which they are dealt to lanes."""
        remaining = np.ones(len(self.index), bool)
        for part in earlier:
            line = self._line(part.layout, remaining)
            for rank in range(part.layout.ranks):
                for worker, lane in enumerate(self.lanes(part.layout, line, rank)):
                    done = slice(part.layout.taken(part.steps, worker))
                    remaining[lane.draw[done][~lane.is_padding[done]]] = False
        return self._line(layout, remaining)

    def lanes(self, layout: Layout, line: Ints, rank: int) -> Iterator[Lane]:
        """The lanes of the rank's workers, as far as they have any batch. One at a time, since each is large."""
        workers = range(min(layout.workers, layout.steps(len(line))))
        return (self.lane(layout, line, rank, worker) for worker in workers)

    def lane(self, layout: Layout, line: Ints, rank: int, worker: int) -> Lane:
        span = layout.lane(len(line), rank, worker)
        draw = line[np.minimum(np.arange(span.start, span.stop), len(line) - 1)]
        samples = self._lane_samples(draw)
        if self._shuffle == "uniform":
            turns = visits.Turns(np.arange(len(draw)), np.arange(len(draw)))
        elif self._shuffle:
            seed = derive_seed("lane", self._seed, rank, worker)
            turns = visits.shuffled(samples, layout.batch_size, layout.memory, seed)
        else:
            turns = visits.in_sequence(samples, layout.memory)
        order = turns.order
        return Lane(draw[order], order >= len(line) - span.start, turns.visit[order], samples, turns)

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

    def _lane_samples(self, draw: Ints) -> visits.LaneSamples:
        samples, start = self._samples, self.start[draw]
        first = samples.footage.video_keys(start)
        run = samples.footage.run_of(first)
        return visits.LaneSamples(
            block=self._block_of_run[run] if samples.overlap else run,
            run=run,
            crop=crop_of(start),
            first=first,
            last=first if samples.length == 1 else samples.footage.video_keys(samples.reach(self.index[draw], start)),
            frame_bytes=samples.footage.frame_bytes[crop_of(start)],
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
