"""An epoch's order, as a pure function of the samples, the options and the epoch's number."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.config.options import OrderOptions
from vidlabel_data.frame_keys import frame_of
from vidlabel_data.intervals import Bools, Ints, expand, group_starts, narrowed
from vidlabel_data.sampling import draws
from vidlabel_data.sampling.chance import derive_seed, permutation, random_bits, uniform
from vidlabel_data.sampling.lanes import EpochPart, Layout
from vidlabel_data.sampling.line import Drawn, Draws, Line
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.sampling.sharing import well_mixed

# Raised whenever the same inputs would give another order. Every older one stays, for the states that name it.
ORDER_VERSION = 3
SHARES_RUNS = 3  # the first version in which lanes can
MIXES_DATASETS = 3
CORRECTS_SAMPLES = 3  # those before it draw from the samples `as_released`
# Where clips overlap, each block decodes the next one's first frames too. So blocks are this many overlaps long.
_OVERLAPS_PER_SHUFFLED_BLOCK, _OVERLAPS_PER_BLOCK_IN_SEQUENCE = 4, 64


def version_of_draws(samples: Samples, options: OrderOptions, weights: draws.Weights | None) -> int:
    """The first version that draws the same samples and starts as the one that the options ask for."""
    takes_turns = not options.shuffle and (options.samples_per_epoch or len(samples)) < len(samples)
    return 2 if options.order_version != 1 and (takes_turns or (weights and weights.by_piece)) else 1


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
        self._samples, self._shuffle, self._version = samples, options.shuffle, version
        self._seed = derive_seed("epoch", options.seed, number)
        self._is_in_time = samples.jitter is None and not samples.at and not samples.varies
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

    def line(self, layout: Layout, earlier: Sequence[EpochPart] = ()) -> Line:
        """The draws that the `earlier` parts have left, as they are dealt under `layout`."""
        remaining = np.ones(len(self.index), bool)
        for part in earlier:
            line = self._line(part.layout, remaining)
            for rank in range(part.layout.ranks):
                for worker, lane in enumerate(line.lanes(rank)):
                    done = slice(part.layout.taken(part.steps, worker))
                    remaining[lane.draw[done][~lane.is_padding[done]]] = False
        return self._line(layout, remaining)

    def drawn(self) -> Draws:
        return Drawn(self._samples, self.index, self.start, self._block_of_run())

    def _line(self, layout: Layout, remaining: Bools) -> Line:
        drawn = self.drawn()
        draw, block_starts = self._dealt(drawn, layout, remaining)
        line = Line(drawn, layout, self._shuffle, self._seed, draw)
        return well_mixed(line, block_starts) if block_starts is not None and self._version >= SHARES_RUNS else line

    def _dealt(self, drawn: Draws, layout: Layout, remaining: Bools) -> tuple[Ints, Ints | None]:
        """The draws in order and, if that is one of shuffled blocks, where those start."""
        draw = np.flatnonzero(remaining)
        kept = layout.samples_per_rank(len(draw)) * layout.ranks
        if self._shuffle and kept < len(draw):
            # Drop at random: the line's end would always be the end of some run.
            bits = random_bits(derive_seed("drop", self._seed), draw)
            draw = draw[bits < np.partition(bits, kept)[kept]]
        if self._shuffle == "uniform":
            return draw[permutation(self._seed, len(draw))], None
        keys = drawn.first(draw)
        if not self._is_in_time:
            in_time = np.argsort(keys, kind="stable")
            draw, keys = draw[in_time], keys[in_time]
        if not self._shuffle:
            return draw, None
        starts = group_starts(drawn.block_of_run[drawn.footage.run_of(keys)])
        blocks = permutation(self._seed, len(starts))
        sizes = np.diff(starts, append=len(draw))[blocks]
        return draw[expand(starts[blocks], sizes)[1]], np.cumsum(sizes) - sizes

    def _block_of_run(self) -> Ints:
        """Runs that are short beside overlapping clips would share no decode, so they are joined."""
        runs = self._samples.footage.run_starts
        overlaps = _OVERLAPS_PER_SHUFFLED_BLOCK if self._shuffle else _OVERLAPS_PER_BLOCK_IN_SEQUENCE
        size = max(overlaps * self._samples.overlap, 1)
        return runs - frame_of(runs) % size
