"""Plans to batches. This is what runs in a worker."""

import time
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
import torch
from torch.utils.data import get_worker_info

from vidlabel_data.batches.collation import Batch, Sample, as_batch, as_samples, require_one_size
from vidlabel_data.batches.fields import fields_of
from vidlabel_data.batches.sharing import shared_tensor
from vidlabel_data.batches.targets import Targets
from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import CropKeys, crop_of, frame_of
from vidlabel_data.frames.costs import Costs
from vidlabel_data.frames.reader import FrameReader
from vidlabel_data.intervals import Ints
from vidlabel_data.sampling.chance import random_bits
from vidlabel_data.sampling.plan import BatchPlan
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection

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


class BatchReader:
    """Owns the decoders and held frames of one iterator in one thread. With `skips_errors`, repeats stand in."""

    def __init__(
        self, selection: Selection, samples: Samples, is_clip: bool, frames: FrameReader, skips_errors: bool
    ) -> None:
        self._selection, self._samples, self._is_clip = selection, samples, is_clip
        self._frames, self._skips_errors = frames, skips_errors
        self._fields = fields_of(selection.options, is_clip)
        self._skipped: list[Skipped] = []
        self.costs = frames.costs

    def samples(self, plan: BatchPlan) -> list[Sample]:
        return as_samples(*self._read(plan, as_one=False), self._is_clip) if len(plan) else []

    def batch(self, plan: BatchPlan) -> Batch:
        """What `collate` would make of the samples, without making them."""
        return as_batch(*self._read(plan, as_one=True), self._is_clip)

    def take_report(self) -> Report:
        """Of the work since the last report."""
        skipped, self._skipped = self._skipped, []
        return Report(self.costs.take(), skipped, self._frames.held.peak_bytes)

    def _read(self, plan: BatchPlan, as_one: bool) -> tuple[dict[str, Any], Targets]:
        index, (frames, is_valid) = plan.index, self._samples.frames(plan.index, plan.start)
        pixels = self._empty_pixels(plan.start, as_one)
        failed = np.zeros(len(plan), bool)
        if failures := self._frames.fill(plan, frames, [image for sample in pixels for image in sample.numpy()]):
            failed |= np.isin(frames, list(failures)).any(axis=1)
            self._note_failures(plan, frames, failures)
            index, start = index.copy(), CropKeys(plan.start.copy())
            if failed.all():
                index[0], start[0], pixels = self._stand_in(index, as_one)
            sound = int(failed.argmin())
            for at in np.flatnonzero(failed):
                index[at], start[at], pixels[at] = index[sound], start[sound], pixels[sound].clone()
            frames, is_valid = self._samples.frames(index, start)

        since = time.perf_counter()
        targets = Targets(self._selection, self._samples, index, frames, is_valid, plan.is_padding | failed, pixels)
        values = {name: field.make(targets) for name, field in self._fields.items()}
        self.costs.labels_s += time.perf_counter() - since
        return values, targets

    def _empty_pixels(self, start: CropKeys, as_one: bool) -> Any:
        """(length, 3, H, W) for each sample: in one tensor, or in a list."""
        crops, length = crop_of(start), self._samples.length
        sizes = self._selection.crops.image_size[crops].tolist()
        if not as_one:
            return [torch.empty((length, 3, height, width), dtype=torch.uint8) for width, height in sizes]
        shapes = [(length,) * self._is_clip + (3, height, width) for width, height in sizes]
        require_one_size(shapes, lambda at: next(x for x in reversed(self._names(crops[[at]])) if x))
        return _for_sending((len(start), length, *shapes[0][-3:]))

    def _note_failures(self, plan: BatchPlan, frames: CropKeys, failures: dict[int, VideoError]) -> None:
        for at, keys in enumerate(frames.tolist()):
            if (position := next((i for i, key in enumerate(keys) if key in failures), None)) is None:
                continue
            error, frame = failures[keys[position]], int(frame_of(frames[at, position]))
            if not self._skips_errors:
                raise error
            if not plan.is_padding[at]:
                names = self._names(crop_of(plan.start[[at]]))
                self._skipped.append(Skipped(int(plan.index[at]), *names, frame, str(error)))

    def _stand_in(self, index: Ints, as_one: bool) -> tuple[int, int, Any]:
        """When a whole batch fails: some sound sample, and new pixels that begin with it."""
        for other in (random_bits(int(index[0]), np.arange(_STAND_IN_TRIES)) % np.uint64(len(self._samples))).tolist():
            plan = BatchPlan.alone(np.array([other]), self._samples.start[[other]])
            pixels = self._empty_pixels(self._samples.start[[other] * len(index)], as_one)
            if not self._frames.fill(plan, self._samples.frames(plan.index, plan.start)[0], list(pixels[0].numpy())):
                return other, int(plan.start[0]), pixels
        first = f" The first: {self._skipped[0].reason}" if self._skipped else ""
        raise VideoError(f"No sample of a batch can be read, nor {_STAND_IN_TRIES} others in their place.{first}")

    def _names(self, crop: Ints) -> tuple[str, str | None]:
        crops = self._selection.crops
        return self._selection.videos.ids_of(crops.video[crop])[0], crops.view_ids(crop)[0]


def _for_sending(shape: tuple[int, ...]) -> torch.Tensor:
    """In a worker this is shared memory, as in `default_collate`, so the batch is not copied on its way out."""
    if get_worker_info() is None:
        return torch.empty(shape, dtype=torch.uint8)
    return shared_tensor(prod(shape)).view(shape)
