"""A batch as it is read: NumPy arrays, to be handed on whole or cut into samples."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import get_worker_info

from vidlabel_data.loading.batch import Batch, Sample
from vidlabel_data.loading.targets import Arrays, Targets


@dataclass(frozen=True)
class BatchArrays:
    pixels: torch.Tensor | list[torch.Tensor]  # (B, T, 3, H, W), whole or sample by sample
    names: list[dict[str, str | None]]
    per_sample: Arrays
    targets: Targets
    class_names: tuple[str, ...]
    is_clip: bool

    def samples(self) -> list[Sample]:
        targets, per_sample = self.targets, self._per_sample()
        bounds = np.searchsorted(targets.sample_index, np.arange(len(self.names) + 1)).tolist()
        samples = []
        for at, names in enumerate(self.names):
            arrays = {key: value[at, ...] for key, value in per_sample.items()}
            arrays |= {key: value[bounds[at] : bounds[at + 1]] for key, value in targets.per_object.items()}
            if targets.masks is not None:
                arrays["masks"] = targets.masks[at]
            pixels = {"video": self.pixels[at]} if self.is_clip else {"image": self.pixels[at][0]}
            samples.append(pixels | names | _tensors(arrays) | {"class_names": self.class_names})
        return samples

    def batch(self) -> Batch:
        """What `collate` would make of the samples, without making them."""
        assert isinstance(self.pixels, torch.Tensor)
        arrays = self._per_sample() | self.targets.per_object | {"sample_index": self.targets.sample_index}
        if self.targets.masks is not None:
            arrays["masks"] = np.concatenate(self.targets.masks)
        batch = Batch({"video": self.pixels} if self.is_clip else {"image": self.pixels[:, 0]})
        batch.update({key: [names[key] for names in self.names] for key in self.names[0]})
        batch.update(_tensors(arrays), class_names=self.class_names)
        return batch

    def _per_sample(self) -> Arrays:
        per_frame = self.targets.per_frame
        return (per_frame if self.is_clip else {key: x[:, 0] for key, x in per_frame.items()}) | self.per_sample


def empty_pixels(shape: tuple[int, ...]) -> torch.Tensor:
    """In a worker this is shared memory, as in `default_collate`, so the batch is not copied on its way out."""
    if get_worker_info() is None:
        return torch.empty(shape, dtype=torch.uint8)
    return torch.empty(0, dtype=torch.uint8).set_(torch.UntypedStorage._new_shared(prod(shape))).view(shape)


def _tensors(arrays: dict[str, NDArray[Any]]) -> Sample:
    return {key: torch.from_numpy(value) for key, value in arrays.items()}
