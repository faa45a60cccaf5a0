"""Plans to batches. This is what runs in a worker."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from vidlabel_data.batches.collation import Batch, Sample, as_batch, as_samples, require_one_size
from vidlabel_data.batches.fields import fields_of
from vidlabel_data.batches.memory import PixelMemory
from vidlabel_data.batches.sound import Sounds
from vidlabel_data.batches.targets import Targets
from vidlabel_data.errors import UnusableVideoError, VideoError
from vidlabel_data.frame_keys import CropKeys, crop_of, frame_of
from vidlabel_data.frames.costs import Costs
from vidlabel_data.frames.patches import Patches, Windows
from vidlabel_data.frames.reader import FrameReader
from vidlabel_data.intervals import Bools, Ints
from vidlabel_data.sampling.chance import random_bits
from vidlabel_data.sampling.plan import BatchPlan
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection
from vidlabel_data.video.pixel_kinds import PIXEL_KINDS

_STAND_IN_TRIES = 32


@dataclass(frozen=True)
class Skipped:
    """A sample that could not be read."""

    index: int
    video_id: str
    view_id: str | None
    frame: int
    reason: str


@dataclass
class Report:
    """What reading took, and what it left out."""

    costs: Costs = field(default_factory=Costs)
    skipped: list[Skipped] = field(default_factory=list)
    held_bytes: int = 0


class Moves(Protocol):
    """What the leading geometric transforms have drawn for each of some samples."""

    @property
    def windows(self) -> Windows: ...

    def finish(self, pixels: Any, wholes: Mapping[int, torch.Tensor]) -> None:
        """Bring `pixels` to their final state. They show their windows, but for the samples in `wholes`."""


M = TypeVar("M", bound=Moves)
Fold = Callable[[Ints, NDArray[np.uint64]], M]
"""From the (n, 2) sizes of samples' images and their seeds to their moves."""


@dataclass(frozen=True)
class _Rows:
    """A plan as it is read: a row for each draw, or for each of its members."""

    index: Ints
    frames: CropKeys  # (n, length)
    is_valid: Bools
    seed: NDArray[np.uint64]  # of its random transforms
    is_awaited: Bools

    @property
    def start(self) -> CropKeys:
        return self.frames[:, 0]

    def take(self, which: Ints) -> "_Rows":
        return _Rows(*(column[which] for column in vars(self).values()))


class BatchReader:
    """Owns the decoders and held frames of one iterator in one thread. With `skips_errors`, repeats stand in."""

    def __init__(
        self, selection: Selection, samples: Samples, is_clip: bool, cache: Path | None, budget: int, skips_errors: bool
    ) -> None:
        self._selection, self._samples, self.is_clip = selection, samples, is_clip
        self._members = samples.members
        self._memory = PixelMemory(PIXEL_KINDS[selection.options.pixels])
        self._skips_errors, self._channels = skips_errors, self._memory.kind.channels
        self._frames = FrameReader(selection, samples, cache, budget, self._memory)
        self._fields = fields_of(selection.options, is_clip)
        self._skipped: list[Skipped] = []
        self.costs = self._frames.costs
        self._sounds = selection.options.audio and Sounds(selection, self.costs)

    def samples(self, plan: BatchPlan) -> list[Sample]:
        return as_samples(*self.read(plan, as_one=False)[:2], self.is_clip) if len(plan) else []

    def batch(self, plan: BatchPlan) -> Batch:
        """What `collate` would make of the samples, without making them."""
        return as_batch(*self.read(plan, as_one=True)[:2], self.is_clip)

    def take_report(self) -> Report:
        """Of the work since the last report."""
        skipped, self._skipped = self._skipped, []
        return Report(self.costs.take(), skipped, self._frames.held.peak_bytes)

    def read(
        self, plan: BatchPlan, as_one: bool, fold: Fold[M] | None = None
    ) -> tuple[dict[str, Any], Targets, M | None]:
        """Each field's values. The pixels have made the moves that `fold` drew, and the labels have not."""
        rows, failed = self._rows(plan), np.zeros(len(plan), bool)
        moves = self._moves(rows, fold)
        pixels = self._empty_pixels(rows.start, moves, as_one)
        heard, unheard = self._sounds.read(rows.frames) if self._sounds else ([], {})
        if (failures := self._fill(rows, pixels, moves, self._later(plan, fold))) or unheard:
            failed = self._failed_draws(plan, rows, failures, unheard)
            rows, original = self._with_stand_ins(rows, failed)
            moves = self._moves(rows, fold)
            read, pixels = pixels, self._empty_pixels(rows.start, moves, as_one)
            self._fill_stand_ins(rows, original, read, pixels, fold)
            heard = self._sounds.require(rows.frames) if self._sounds else []

        since, is_padding = time.perf_counter(), (plan.is_padding | failed).repeat(self._members.count)
        targets = Targets(
            self._selection, self._samples, rows.index, rows.frames, rows.is_valid, is_padding, pixels, heard
        )
        values = {name: field.make(targets) for name, field in self._fields.items()}
        self.costs.labels_s += time.perf_counter() - since
        return values, targets, moves

    def image_sizes(self, start: CropKeys) -> Ints:
        return self._selection.crops.image_size[crop_of(start)]

    def _rows(self, plan: BatchPlan) -> _Rows:
        members = self._members
        frames, is_valid = members.frames(self._samples, plan.index, plan.start, plan.seed)
        index, is_awaited = plan.index.repeat(members.count), plan.is_awaited.repeat(members.count)
        return _Rows(index, frames, is_valid, members.seeds(plan.seed), is_awaited)

    def _moves(self, rows: _Rows, fold: Fold[M] | None) -> M | None:
        return fold and fold(self.image_sizes(rows.start), rows.seed)

    def _empty_pixels(self, start: CropKeys, moves: Moves | None, as_one: bool) -> Any:
        """(length, channels, H, W) for each sample: in one tensor, or in a list. `pixels: none` has no channels."""
        length, sizes = self._samples.length, (moves.windows.size if moves else self.image_sizes(start)).tolist()
        if not as_one or not (self._channels or self._selection.options.masks):
            return [self._memory.tensor((length, self._channels, height, width)) for width, height in sizes]
        shapes = [(length,) * self.is_clip + (self._channels, height, width) for width, height in sizes]
        require_one_size(shapes, lambda at: next(x for x in reversed(self._names(crop_of(start[[at]]))) if x))
        return self._memory.tensor((len(start), length, *shapes[0][-3:]), is_sent=True)

    def _fill(
        self, rows: _Rows, pixels: Any, moves: Moves | None, later: Iterable[Patches] = ()
    ) -> dict[int, VideoError]:
        if not self._channels:
            self.costs.frames_used += rows.frames.size
            return {}
        patches, length = self._frames.patches(rows.frames, moves.windows if moves else None), self._samples.length
        parts = pixels if isinstance(pixels, list) else [pixels.flatten(0, 1)]
        images, wholes = [image for part in parts for image in self._memory.frames(part)], {}
        if moves is not None:
            is_direct = patches.is_cut | moves.windows.change_nothing(patches.sizes)
            for at in np.flatnonzero(~is_direct).tolist():
                wholes[at] = self._memory.tensor((length, self._channels, *patches.sizes[at, ::-1].tolist()))
                images[at * length : (at + 1) * length] = self._memory.frames(wholes[at])
        failures = self._frames.fill(patches, images, rows.is_awaited, later)
        if moves is not None:
            with self.costs.transforming():
                moves.finish(pixels, wholes)
        return failures

    def _later(self, plan: BatchPlan, fold: Fold[M] | None) -> Iterator[Patches]:
        for part in self._samples.in_parts(np.arange(len(plan.later_index))):
            rows = self._rows(BatchPlan.alone(plan.later_index[part], plan.later_start[part], plan.later_seed[part]))
            moves = self._moves(rows, fold) if self._frames.cuts_windows else None
            yield self._frames.patches(rows.frames, moves.windows if moves else None)

    def _failed_draws(
        self, plan: BatchPlan, rows: _Rows, failures: dict[int, VideoError], unheard: dict[int, VideoError]
    ) -> Bools:
        """Raise or note the first error of each. A group fails as a whole. `failures` are by key, `unheard` by row."""
        failed = np.zeros(len(plan), bool)
        for row, keys in enumerate(rows.frames.tolist()):
            position = next((i for i, key in enumerate(keys) if key in failures), 0)
            if (error := failures.get(keys[position]) or unheard.get(row)) is None:
                continue
            frame = int(frame_of(rows.frames[row, position]))
            if not self._skips_errors or isinstance(error, UnusableVideoError):
                raise error
            if not (plan.is_padding[draw := row // self._members.count] or failed[draw]):
                names = self._names(crop_of(rows.start[[row]]))
                self._skipped.append(Skipped(int(plan.index[draw]), *names, frame, str(error)))
            failed[draw] = True
        return failed

    def _with_stand_ins(self, rows: _Rows, failed: Bools) -> tuple[_Rows, Ints]:
        """The rows with a sound draw's frames in place of the failed ones, and the row that each was, or -1."""
        count, own = self._members.count, np.arange(len(rows.index))
        if failed.all():
            shown, original = self._any_sound(int(rows.index[0])).take(own % count), np.full_like(own, -1)
        else:
            original = np.where(failed.repeat(count), failed.argmin() * count + own % count, own)
            shown = rows.take(original)
        return replace(shown, seed=rows.seed, is_awaited=np.zeros_like(rows.is_awaited)), original

    def _any_sound(self, seed: int) -> _Rows:
        """A draw that can be read, for when a whole batch fails."""
        for other in (random_bits(seed, np.arange(_STAND_IN_TRIES)) % np.uint64(len(self._samples))).tolist():
            rows = self._rows(BatchPlan.alone(np.array([other]), self._samples.start[[other]]))
            unheard = self._sounds and self._sounds.read(rows.frames)[1]
            if not unheard and not self._fill(rows, self._empty_pixels(rows.start, None, as_one=False), None):
                return rows
        first = f" The first: {self._skipped[0].reason}" if self._skipped else ""
        raise VideoError(f"No sample of a batch can be read, nor {_STAND_IN_TRIES} others in their place.{first}")

    def _fill_stand_ins(self, rows: _Rows, original: Ints, read: Any, pixels: Any, fold: Fold[M] | None) -> None:
        """Copy what was `read`. A stand-in is a copy too, unless it has moves of its own or no original here."""
        is_new = original < 0 if fold is None else original != np.arange(len(original))
        for at in np.flatnonzero(~is_new):
            pixels[at][:] = read[original[at]]
        if len(anew := np.flatnonzero(is_new)):
            alone = rows.take(anew)
            for error in self._fill(alone, [pixels[at] for at in anew], self._moves(alone, fold)).values():
                raise error

    def _names(self, crop: Ints) -> tuple[str, str | None]:
        crops = self._selection.crops
        return self._selection.videos.ids_of(crops.video[crop])[0], crops.view_ids(crop)[0]
