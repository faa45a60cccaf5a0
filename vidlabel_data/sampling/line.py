"""An epoch's draws in the order in which they are dealt, and the lanes that come of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vidlabel_data.frame_keys import CropKeys, VideoKeys, crop_of
from vidlabel_data.intervals import Bools, Ints
from vidlabel_data.sampling import visits
from vidlabel_data.sampling.chance import derive_seed, permutation, uniform
from vidlabel_data.sampling.interleaving import interleaved
from vidlabel_data.sampling.lanes import Layout
from vidlabel_data.sampling.samples import Footage, Samples
from vidlabel_data.sampling.stretches import Stretches


class Draws(Protocol):
    """What the order needs to know of an epoch's draws, by their numbers."""

    @property
    def footage(self) -> Footage: ...
    @property
    def block_of_run(self) -> Ints: ...
    def first(self, draw: Ints) -> VideoKeys: ...
    def last(self, draw: Ints) -> VideoKeys: ...
    def run(self, draw: Ints) -> Ints: ...
    def in_lane(self, draw: Ints, block: Ints | None) -> visits.LaneSamples: ...
    def by_dataset(self, draw: Ints) -> list[tuple["Drawn", Ints, Ints]]:
        """Each dataset's own draws, the positions of those that are among these, and their numbers there."""


@dataclass(frozen=True)
class Drawn:
    """The sample and the start of each of an epoch's draws."""

    samples: Samples
    index: Ints
    start: CropKeys
    block_of_run: Ints

    @property
    def footage(self) -> Footage:
        return self.samples.footage

    def by_dataset(self, draw: Ints) -> list[tuple["Drawn", Ints, Ints]]:
        return [(self, np.arange(len(draw)), draw)]

    def first(self, draw: Ints) -> VideoKeys:
        return self.samples.footage.video_keys(self.samples.first(self.index[draw], self.start[draw]))

    def last(self, draw: Ints) -> VideoKeys:
        samples = self.samples
        return samples.footage.video_keys(samples.members.reach(samples, self.index[draw], self.start[draw]))

    def run(self, draw: Ints) -> Ints:
        return self.samples.footage.run_of(self.first(draw))

    def in_lane(self, draw: Ints, block: Ints | None) -> visits.LaneSamples:
        samples, first, crop = self.samples, self.first(draw), crop_of(self.start[draw])
        run = samples.footage.run_of(first)
        if block is None:
            block = self.block_of_run[run] if samples.overlap else run
        return visits.LaneSamples(
            block=block,
            run=run,
            crop=crop,
            first=first,
            last=first if samples.length == 1 and samples.members.share_frames else self.last(draw),
            frame_bytes=samples.members.frame_bytes(samples, crop),
            length=samples.length,
            pitch=samples.pitch,
            run_starts=samples.footage.run_starts,
            is_scattered=samples.members.is_scattered,
        )


@dataclass(frozen=True)
class Lane:
    """One worker's draws, in the order of their turns."""

    draw: Ints
    is_padding: Bools
    visit: Ints  # draws of one visit share a decode
    samples: visits.LaneSamples  # the same draws in decoding order
    turns: visits.Turns


@dataclass(frozen=True)
class Line:
    drawn: Draws
    layout: Layout
    shuffle: bool | str
    seed: int
    draw: Ints  # block by block, unless the shuffle is uniform
    stretches: Stretches | None = None  # of `draw`, if they are dealt in place of whole blocks

    def __len__(self) -> int:
        return len(self.draw)

    @property
    def workers(self) -> int:
        """Those of a rank that have any batch."""
        return min(self.layout.workers, self.layout.steps(len(self)))

    def lanes(self, rank: int) -> Iterator[Lane]:
        """One at a time, since each is large."""
        return (self.lane(rank, worker) for worker in range(self.workers))

    def lane(self, rank: int, worker: int, limit: int | None = None) -> Lane:
        """With a `limit`, the lane as it would be if it ended after so many draws."""
        layout, span = self.layout, self.layout.lane(len(self), rank, worker)[:limit]
        stretch, place = None, np.minimum(np.arange(span.start, span.stop), len(self) - 1)
        if self.stretches is not None:
            stretch, place = self.stretches.at(place)
        draw = self.draw[place]
        samples = self.drawn.in_lane(draw, stretch)
        if self.shuffle == "uniform":
            turns = visits.Turns(np.arange(len(draw)), np.arange(len(draw)))
        elif self.shuffle:
            arrange = visits.shuffled if stretch is None else interleaved
            turns = arrange(samples, layout.batch_size, layout.memory, derive_seed("lane", self.seed, rank, worker))
        else:
            turns = visits.in_sequence(samples, layout.memory)
        order = turns.order
        return Lane(draw[order], order >= len(self) - span.start, turns.visit[order], samples, turns)

    def uniform_mixing(self) -> float:
        """The distinct runs in a batch if all the line, that of every rank, were shuffled uniformly."""
        if len(self) <= visits.TRIAL_SAMPLES:
            places = permutation(0, len(self))
        else:
            places = (uniform(0, np.arange(visits.TRIAL_SAMPLES)) * len(self)).astype(np.int64)
        batch_size = min(self.layout.batch_size, self.layout.samples_per_rank(len(self)))
        return visits.mixing(self.drawn.run(self.draw[places]), batch_size)
