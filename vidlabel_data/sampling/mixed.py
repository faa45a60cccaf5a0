"""An epoch of several datasets: each makes its own draws, and all are ordered as if their videos were one's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from vidlabel_data.config.options import OrderOptions
from vidlabel_data.frame_keys import CropKeys, VideoKeys, video_key
from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.sampling.chance import derive_seed
from vidlabel_data.sampling.draws import Weights
from vidlabel_data.sampling.epoch import Epoch
from vidlabel_data.sampling.line import Drawn, Draws
from vidlabel_data.sampling.samples import Footage, Samples
from vidlabel_data.sampling.visits import LaneSamples


def apportioned(shares: Floats, count: int) -> Ints:
    """Whole numbers that add up to `count`. The largest remainders are rounded up."""
    exact = shares / shares.sum() * count
    counts: Ints = np.floor(exact).astype(np.int64)
    counts[np.argsort(counts - exact, kind="stable")[: count - counts.sum()]] += 1
    return counts


class MixedEpoch(Epoch):
    """Indices count through the parts in turn. A start stays a key of its own part."""

    def __init__(
        self,
        parts: Sequence[Samples],
        counts: Sequence[int],
        weights: Sequence[Weights | None],
        options: OrderOptions,
        number: int,
        version: int,
    ) -> None:
        self._shuffle, self._version = options.shuffle, version
        self._seed, self._is_in_time = derive_seed("epoch", options.seed, number), False
        self._parts, indices, first = list[Epoch](), [], 0
        for at, (samples, count) in enumerate(zip(parts, counts, strict=True)):
            if count:
                own = {"samples_per_epoch": count, "seed": derive_seed("part", options.seed, at)}
                self._parts.append(Epoch(samples, options.model_copy(update=own), weights[at], number))
                indices.append(self._parts[-1].index.astype(np.int64) + first)
            first += len(samples)
        self.index, self.start = np.concatenate(indices), CropKeys(np.concatenate([x.start for x in self._parts]))

    def drawn(self) -> "_MixedDrawn":
        return _MixedDrawn([part.drawn() for part in self._parts], [len(part.index) for part in self._parts])


class _MixedDrawn:
    """The parts' draws end to end, with their videos, runs and crops numbered on."""

    def __init__(self, parts: Sequence[Draws], counts: Sequence[int]) -> None:
        self._parts, self._first_draw = parts, np.cumsum([0, *counts])
        self._first_video = np.cumsum([0, *(len(x.footage.video_pixels) for x in parts)])
        self._first_crop = np.cumsum([0, *(len(x.footage.crop_video) for x in parts)])
        self._first_run = np.cumsum([0, *(len(x.footage.run_starts) for x in parts)])
        self._first_key = video_key(self._first_video, 0)
        self.block_of_run = self._joined(lambda part: part.block_of_run, self._first_key)

    @cached_property
    def footage(self) -> Footage:
        zeros = np.zeros_like(self._first_video)
        return Footage(
            self._joined(lambda part: part.footage.crop_video, self._first_video),
            self._joined(lambda part: part.footage.frame_bytes, zeros),
            VideoKeys(self._joined(lambda part: part.footage.run_starts, self._first_key)),
            self._joined(lambda part: part.footage.video_pixels, zeros),
        )

    def first(self, draw: Ints) -> VideoKeys:
        return self._keys(draw, lambda part, own: part.first(own))

    def last(self, draw: Ints) -> VideoKeys:
        return self._keys(draw, lambda part, own: part.last(own))

    def run(self, draw: Ints) -> Ints:
        return self.footage.run_of(self.first(draw))

    def in_lane(self, draw: Ints, block: Ints | None) -> LaneSamples:
        rows = self._rows(draw)
        lanes = {at: self._parts[at].in_lane(draw[own] - self._first_draw[at], None) for at, own in rows.items()}
        # A block is the number of a run or a frame key, so only a whole video's distance keeps the parts' apart.
        apart = self._first_key + video_key(np.arange(len(self._first_key)), 0)
        offsets = {"block": apart, "run": self._first_run, "crop": self._first_crop}
        offsets |= {"first": self._first_key, "last": self._first_key, "frame_bytes": 0 * apart}
        columns = {name: np.empty(len(draw), np.int64) for name in offsets}
        for at, lane in lanes.items():
            for name, column in columns.items():
                column[rows[at]] = getattr(lane, name) + offsets[name][at]
        return replace(
            max(lanes.values(), key=lambda lane: lane.is_scattered),
            **columns | ({} if block is None else {"block": block}),  # type: ignore[arg-type]
            pitch=int(np.gcd.reduce([lane.pitch for lane in lanes.values()])),
            run_starts=self.footage.run_starts,
        )

    def by_dataset(self, draw: Ints) -> list[tuple[Drawn, Ints, Ints]]:
        parts = ((self._parts[at], rows, draw[rows] - self._first_draw[at]) for at, rows in self._rows(draw).items())
        return [(part.by_dataset(own)[0][0], rows, own) for part, rows, own in parts]

    def _joined(self, column: Callable[[Draws], Ints], offsets: Ints) -> Ints:
        return np.concatenate([column(part) + offset for part, offset in zip(self._parts, offsets, strict=False)])

    def _rows(self, draw: Ints) -> dict[int, Ints]:
        part = np.searchsorted(self._first_draw, draw, side="right") - 1
        return {at: np.flatnonzero(part == at) for at in np.unique(part).tolist()}

    def _keys(self, draw: Ints, keys_of: Callable[[Draws, Ints], VideoKeys]) -> VideoKeys:
        keys = np.empty(len(draw), np.int64)
        for at, own in self._rows(draw).items():
            keys[own] = keys_of(self._parts[at], draw[own] - self._first_draw[at]) + self._first_key[at]
        return VideoKeys(keys)
