"""Keys to samples. This is what runs in a worker."""

import operator
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from vidlabel_data.errors import VideoError, VidlabelError
from vidlabel_data.loading.arrays import BatchArrays, empty_pixels
from vidlabel_data.loading.batch import Sample, require_one_size
from vidlabel_data.loading.costs import Costs
from vidlabel_data.loading.held_frames import HeldFrames
from vidlabel_data.loading.keys import Key, Request
from vidlabel_data.loading.pixels import Pixels
from vidlabel_data.loading.sample_class import marker_class
from vidlabel_data.loading.seeding import generators_restored, seed_generators
from vidlabel_data.loading.targets import make_targets
from vidlabel_data.sampling.chance import random_bits
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.intervals import Ints, frame_of, owner_of
from vidlabel_data.selection.placement import IMAGE
from vidlabel_data.selection.selection import Selection

Transform = Callable[[Sample], Sample]
_STAND_IN_TRIES = 32


@dataclass(frozen=True)
class Skipped:
    """A sample that could not be read."""

    index: int
    video_id: str
    view_id: str | None
    frame: int
    reason: str


class Delivery(NamedTuple):
    """A worker's answer to a `Request`. It is a named tuple because torch pins the tensors in those."""

    batch: Any
    notes: "Notes"


@dataclass
class Notes:
    costs: Costs = field(default_factory=Costs)
    skipped: list[Skipped] = field(default_factory=list)
    held_bytes: int = 0
    error: VidlabelError | None = None  # raised in the main process, without a worker's traceback around it


class Fetcher:
    def __init__(self, selection: Selection, samples: Samples, is_clip: bool) -> None:
        self._selection, self._samples, self._is_clip = selection, samples, is_clip
        self.pixels = Pixels(selection, samples)

    def samples(self, keys: Sequence[int], transforms: Sequence[Transform]) -> list[Sample]:
        if not len(keys):
            return []
        return _transformed(self._read(keys, Notes()).samples(), keys, transforms)

    def deliver(self, request: Request, transforms: Sequence[Transform]) -> Delivery:
        """A collated batch if nothing needs the samples one by one, else the list of them."""
        notes, whole = Notes(), not transforms and not request.wants_samples
        try:
            arrays = self._read(request, notes, whole=whole, skip_errors=request.skip_errors)
            since = time.perf_counter()
            batch = arrays.batch() if whole else _transformed(arrays.samples(), request, transforms)
            notes.costs.transform_s += time.perf_counter() - since
        except VidlabelError as error:
            batch, notes.error = None, error
        notes.held_bytes = self.pixels.held.peak_bytes
        return Delivery(batch, notes)

    def _read(self, keys: Sequence[int], notes: Notes, whole: bool = False, skip_errors: bool = False) -> BatchArrays:
        index, start = self._draws(keys)
        is_padding = np.array([isinstance(key, Key) and key.is_padding for key in keys])
        frames = self._samples.frames(index, start)[0]
        pixels = self._empty_pixels(start, whole)
        later, served = self._promises(keys, frames)
        images = [image for sample in pixels for image in sample.numpy()]
        failures = self.pixels.fill(frames.ravel().tolist(), images, notes.costs, later, served)

        failed = np.isin(frames, list(failures)).any(axis=1)
        for at in np.flatnonzero(failed):
            key = next(key for key in frames[at].tolist() if key in failures)
            if not skip_errors:
                raise failures[key]
            if not is_padding[at]:
                video_id, view_id = self._selection.names_of(owner_of(key))
                notes.skipped.append(Skipped(int(index[at]), video_id, view_id, frame_of(key), str(failures[key])))
        if failed.all():
            index[0], start[0], pixels = self._stand_in(index, notes, whole)
        stand_in = int(failed.argmin())
        for at in np.flatnonzero(failed):
            index[at], start[at], pixels[at] = index[stand_in], start[stand_in], pixels[stand_in].clone()
        return self._with_labels(index, start, pixels, is_padding | failed, notes.costs)

    def _draws(self, keys: Sequence[int]) -> tuple[Ints, Ints]:
        size = len(self._samples)
        index = np.array([operator.index(key) for key in keys], np.int64)
        if (outside := index[(index < -size) | (index >= size)]).size:
            raise IndexError(f"index {outside[0]} is outside this dataset of {size} samples")
        index %= size
        if all(isinstance(key, Key) for key in keys):
            return index, np.array([key.start for key in keys if isinstance(key, Key)], np.int64)
        return index, self._samples.starts(index, lambda: torch.rand(len(index), dtype=torch.float64).numpy())

    def _promises(self, keys: Sequence[int], frames: Ints) -> tuple[list[int], list[int]]:
        """The frames that these keys name for later, and those of the keys that were named before."""
        later: list[int] = []
        for key in keys:
            if not isinstance(key, Key):
                return [], []
            if key.of_pass.id != self.pixels.held.pass_id:
                self.pixels.held = HeldFrames(key.of_pass.memory, key.of_pass.id)
            if key.later is not None:
                later += self._samples.frames(*key.later)[0].ravel().tolist()
        return later, frames[[isinstance(key, Key) and key.is_named for key in keys]].ravel().tolist()

    def _empty_pixels(self, start: Ints, whole: bool) -> torch.Tensor | list[torch.Tensor]:
        selection, length = self._selection, self._samples.length
        sizes = selection.sources.placement[selection.streams.source[owner_of(start)], IMAGE].tolist()
        if not whole:
            return [torch.empty((length, 3, height, width), dtype=torch.uint8) for width, height in sizes]
        shapes = [(length,) * self._is_clip + (3, height, width) for width, height in sizes]
        require_one_size(shapes, self._names(start))
        return empty_pixels((len(start), length, *shapes[0][-3:]))

    def _stand_in(self, index: Ints, notes: Notes, whole: bool) -> tuple[int, int, torch.Tensor | list[torch.Tensor]]:
        """When a whole batch fails: some sound sample, and new pixels that begin with it."""
        for other in (random_bits(int(index[0]), np.arange(_STAND_IN_TRIES)) % np.uint64(len(self._samples))).tolist():
            start = self._samples.start[[other]]
            frames = self._samples.frames(np.array([other]), start)[0]
            pixels = self._empty_pixels(start.repeat(len(index)), whole)
            if not self.pixels.fill(frames[0].tolist(), list(pixels[0].numpy()), notes.costs, [], []):
                return other, int(start[0]), pixels
        first = f" The first: {notes.skipped[0].reason}" if notes.skipped else ""
        raise VideoError(f"No sample of a batch can be read, nor {_STAND_IN_TRIES} others in their place.{first}")

    def _with_labels(
        self,
        index: Ints,
        start: Ints,
        pixels: torch.Tensor | list[torch.Tensor],
        is_padding: Any,
        costs: Costs,
    ) -> BatchArrays:
        since, selection, stream = time.perf_counter(), self._selection, owner_of(start)
        frames, valid = self._samples.frames(index, start)
        per_sample = {
            "label": marker_class(selection, self._samples, index, frames),
            "source_size": selection.display_sizes[selection.stream_video[stream]],
            "is_padding": is_padding,
        }
        if self._is_clip:
            per_sample["valid"] = valid
        if selection.streams.track is not None:
            per_sample["track_id"] = selection.streams.track[stream]
        if selection.options.keypoints:
            per_sample["class_keypoint_flip"] = np.tile(selection.class_flip_orders, (len(index), 1, 1))
        targets = make_targets(selection, frames, self._is_clip)
        costs.labels_s += time.perf_counter() - since
        return BatchArrays(pixels, self._names(start), per_sample, targets, selection.classes.names, self._is_clip)

    def _names(self, start: Ints) -> list[dict[str, str | None]]:
        pairs = map(self._selection.names_of, owner_of(start).tolist())
        return [{"video_id": video_id, "view_id": view_id} for video_id, view_id in pairs]


def _transformed(samples: list[Sample], keys: Sequence[int], transforms: Sequence[Transform]) -> list[Sample]:
    if not transforms:
        return samples
    with generators_restored() if isinstance(keys[0], Key) else nullcontext():
        for at, key in enumerate(keys):
            if isinstance(key, Key):
                seed_generators(key.seed)
            is_padding = samples[at]["is_padding"]
            for transform in transforms:
                samples[at] = transform(samples[at])
            if isinstance(key, Key) and isinstance(samples[at], dict):  # else evaluation would count the repeats
                samples[at].setdefault("is_padding", is_padding)
    return samples
