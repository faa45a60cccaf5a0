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
from vidlabel_data.batches.memory import DeviceMemory, PixelMemory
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
from vidlabel_data.video.sources import source_named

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


class BatchReader:
    """Owns the decoders and held frames of one iterator in one thread. With `skips_errors`, repeats stand in."""

    def __init__(
        self, selection: Selection, samples: Samples, is_clip: bool, cache: Path | None, budget: int, skips_errors: bool
    ) -> None:
        self._selection, self._samples, self.is_clip = selection, samples, is_clip
        device = source_named(selection.options.backend).device()
        self._memory = PixelMemory(PIXEL_KINDS[selection.options.pixels]) if device is None else DeviceMemory(device)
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
        moves = fold and fold(self.image_sizes(plan.start), plan.seed)
        pixels = self._empty_pixels(plan.start, moves, as_one)
        failed = np.zeros(len(plan), bool)
        frames, is_valid = self._samples.frames(plan.index, plan.start, plan.seed)
        heard, unheard = self._sounds.read(frames) if self._sounds else ([], {})
        if (failures := self._fill(plan, frames, pixels, moves, self._later(plan, fold))) or unheard:
            failed[list(unheard)] = True
            failed |= np.isin(frames, list(failures)).any(axis=1)
            self._note_failures(plan, frames, failures, unheard)
            plan = self._with_stand_ins(plan, failed)
            moves = fold and fold(self.image_sizes(plan.start), plan.seed)
            read, pixels = pixels, self._empty_pixels(plan.start, moves, as_one)
            self._fill_stand_ins(plan, failed, read, pixels, fold)
            frames, is_valid = self._samples.frames(plan.index, plan.start, plan.seed)
            heard = self._sounds.require(frames) if self._sounds else []

        since, is_padding = time.perf_counter(), plan.is_padding | failed
        targets = Targets(self._selection, self._samples, plan.index, frames, is_valid, is_padding, pixels, heard)
        values = {name: field.make(targets) for name, field in self._fields.items()}
        self.costs.labels_s += time.perf_counter() - since
        return values, targets, moves

    def image_sizes(self, start: CropKeys) -> Ints:
        return self._selection.crops.image_size[crop_of(start)]

    def _empty_pixels(self, start: CropKeys, moves: Moves | None, as_one: bool) -> Any:
        """(length, channels, H, W) for each sample: in one tensor, or in a list. `pixels: none` has no channels."""
        length, sizes = self._samples.length, (moves.windows.size if moves else self.image_sizes(start)).tolist()
        if not as_one or not (self._channels or self._selection.options.masks):
            return [self._memory.tensor((length, self._channels, height, width)) for width, height in sizes]
        shapes = [(length,) * self.is_clip + (self._channels, height, width) for width, height in sizes]
        require_one_size(shapes, lambda at: next(x for x in reversed(self._names(crop_of(start[[at]]))) if x))
        return self._memory.tensor((len(start), length, *shapes[0][-3:]), is_sent=True)

    def _fill(
        self, plan: BatchPlan, frames: CropKeys, pixels: Any, moves: Moves | None, later: Iterable[Patches] = ()
    ) -> dict[int, VideoError]:
        if not self._channels:
            self.costs.frames_used += frames.size
            return {}
        patches, length = self._frames.patches(frames, moves.windows if moves else None), self._samples.length
        parts = pixels if isinstance(pixels, list) else [pixels.flatten(0, 1)]
        images, wholes = [image for part in parts for image in self._memory.frames(part)], {}
        if moves is not None:
            is_direct = patches.is_cut | moves.windows.change_nothing(patches.sizes)
            for at in np.flatnonzero(~is_direct).tolist():
                wholes[at] = self._memory.tensor((length, self._channels, *patches.sizes[at, ::-1].tolist()))
                images[at * length : (at + 1) * length] = self._memory.frames(wholes[at])
        failures = self._frames.fill(patches, images, plan.is_awaited, later)
        if moves is not None:
            with self.costs.transforming():
                moves.finish(pixels, wholes)
        return failures

    def _later(self, plan: BatchPlan, fold: Fold[M] | None) -> Iterator[Patches]:
        for part in self._samples.in_parts(np.arange(len(plan.later_index))):
            start, seed, windows = plan.later_start[part], plan.later_seed[part], None
            if fold is not None and self._frames.cuts_windows:
                windows = fold(self.image_sizes(start), seed).windows
            yield self._frames.patches(self._samples.frames(plan.later_index[part], start, seed)[0], windows)

    def _note_failures(
        self, plan: BatchPlan, frames: CropKeys, failures: dict[int, VideoError], unheard: dict[int, VideoError]
    ) -> None:
        """`failures` are by frame key, and those of the sound by row."""
        for at, keys in enumerate(frames.tolist()):
            position = next((i for i, key in enumerate(keys) if key in failures), 0)
            if (error := failures.get(keys[position]) or unheard.get(at)) is None:
                continue
            frame = int(frame_of(frames[at, position]))
            if not self._skips_errors or isinstance(error, UnusableVideoError):
                raise error
            if not plan.is_padding[at]:
                names = self._names(crop_of(plan.start[[at]]))
                self._skipped.append(Skipped(int(plan.index[at]), *names, frame, str(error)))

    def _with_stand_ins(self, plan: BatchPlan, failed: Bools) -> BatchPlan:
        sound = int(failed.argmin())
        index, start = self._any_sound(int(plan.index[0])) if failed.all() else (plan.index[sound], plan.start[sound])
        starts = CropKeys(np.where(failed, start, plan.start))
        # Where the seed chooses the frames, another one might come upon damage again.
        seeds = np.where(failed & self._samples.varies, np.uint64(0) if failed.all() else plan.seed[sound], plan.seed)
        return replace(plan, index=np.where(failed, index, plan.index), start=starts, seed=seeds)

    def _any_sound(self, seed: int) -> tuple[int, int]:
        """The index and start of a sample that can be read, for when a whole batch fails."""
        for other in (random_bits(seed, np.arange(_STAND_IN_TRIES)) % np.uint64(len(self._samples))).tolist():
            plan = BatchPlan.alone(np.array([other]), self._samples.start[[other]])
            frames = self._samples.frames(plan.index, plan.start, plan.seed)[0]
            unheard = self._sounds and self._sounds.read(frames)[1]
            if not unheard and not self._fill(plan, frames, self._empty_pixels(plan.start, None, as_one=False), None):
                return other, int(plan.start[0])
        first = f" The first: {self._skipped[0].reason}" if self._skipped else ""
        raise VideoError(f"No sample of a batch can be read, nor {_STAND_IN_TRIES} others in their place.{first}")

    def _fill_stand_ins(self, plan: BatchPlan, failed: Bools, read: Any, pixels: Any, fold: Fold[M] | None) -> None:
        """Copy what was `read`. A stand-in is a copy too, unless it has moves of its own or no original here."""
        anew = np.flatnonzero(failed & (fold is not None or failed.all()))
        for at in np.setdiff1d(np.arange(len(plan)), anew):
            pixels[at][:] = read[failed.argmin() if failed[at] else at]
        if len(anew):
            alone = BatchPlan.alone(plan.index[anew], plan.start[anew])
            moves = fold and fold(self.image_sizes(alone.start), plan.seed[anew])
            frames = self._samples.frames(alone.index, alone.start, plan.seed[anew])[0]
            for error in self._fill(alone, frames, [pixels[at] for at in anew], moves).values():
                raise error

    def _names(self, crop: Ints) -> tuple[str, str | None]:
        crops = self._selection.crops
        return self._selection.videos.ids_of(crops.video[crop])[0], crops.view_ids(crop)[0]
