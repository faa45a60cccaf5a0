"""A sample's pixels on their way through the transforms, and its labels at the end."""

from itertools import compress

import numpy as np
import torch
from torch import Tensor

from vidlabel_data.augment.labels import is_visible, move_labels, moving_names
from vidlabel_data.augment.warp import Warp
from vidlabel_data.batches.collation import Sample
from vidlabel_data.batches.fields import axis_of, names_where


class Augmented:
    def __init__(self, sample: Sample, pixel_key: str | None, warp: Warp | None = None) -> None:
        """`warp` has the moves that the pixels have already made, and the labels have not."""
        self._pixel_key = pixel_key
        if pixel_key is None:  # a stack of no pictures has a size, and costs the transforms next to nothing
            width, height = warp.size if warp else sample["image_size"].tolist()
            self.pixels: Tensor = torch.empty((0, 3, height, width), dtype=torch.uint8)
        else:
            self.pixels = sample[pixel_key]
        self.warp = warp or Warp((self.pixels.shape[-1], self.pixels.shape[-2]))
        self._sample, self._boxes = sample, sample.get("boxes", torch.zeros((0, 4))).double().numpy()
        self.kept = np.ones(len(self._boxes), bool)  # false for objects that a transform has turned down

    def boxes(self) -> Tensor:
        """The boxes as they are now. Those of objects that are gone are all zeros."""
        boxes, shares = self.warp.boxes(self._boxes)
        return torch.from_numpy(np.where((self.kept & (shares > 0))[:, None], boxes, 0)).float()

    def result(self, min_visibility: float) -> Sample:
        return self._sample | self._labels(min_visibility) | ({self._pixel_key: self.pixels} if self._pixel_key else {})

    def _labels(self, min_visibility: float) -> Sample:
        """The sample's fields that the transforms change, apart from the pixels."""
        sample, keep, changed = self._sample, self.kept.copy(), Sample()
        if self.warp.has_moved:
            labels = {name: sample[name].numpy() for name in moving_names(sample)}
            moved, shares = move_labels(labels, sample.get("keypoint_flip"), lambda _: self.warp)
            changed = {name: torch.from_numpy(values) for name, values in moved.items()}
            changed |= {name: self._masks(sample[name]) for name in names_where(moves="masks") if name in sample}
            keep &= is_visible(shares, min_visibility)
            if "masks" in sample:  # a corner of the box may stay when all of the object has gone
                cut = np.flatnonzero(keep & (shares < 1))
                before, after = (x["masks"].numpy()[cut].any(axis=(1, 2)) for x in (sample, changed))
                keep[cut] = after | ~before
        if not keep.all():
            changed |= {
                name: list(compress(values, keep)) if isinstance(values, list) else values[torch.from_numpy(keep)]
                for name, values in (sample | changed).items()
                if axis_of(name) == "object"
            }
        return changed

    def _masks(self, masks: Tensor) -> Tensor:
        if not len(masks):
            return masks.new_zeros((0, *self.warp.size[::-1]))
        return torch.from_numpy(self.warp.masks(masks.numpy()))
