"""A sample's pixels on their way through the transforms, and its labels at the end."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from vidlabel_data.augment.warp import Warp
from vidlabel_data.batches.collation import OBJECT_KEYS, Sample
from vidlabel_data.batches.fields import FIELDS
from vidlabel_data.intervals import Floats

_THINNEST = 0.01  # in pixels. Detectors refuse a box without area, and rounding can leave a sliver


class Augmented:
    def __init__(self, sample: Sample, pixel_key: str) -> None:
        self.pixels: Tensor = sample[pixel_key]
        self.warp = Warp((self.pixels.shape[-1], self.pixels.shape[-2]))
        self._sample, self._boxes = sample, sample.get("boxes", torch.zeros((0, 4))).double().numpy()
        self.kept = np.ones(len(self._boxes), bool)  # false for objects that a transform has turned down

    def boxes(self) -> Tensor:
        """The boxes as they are now. Those of objects that are gone are all zeros."""
        boxes, shares = self.warp.boxes(self._boxes)
        return torch.from_numpy(np.where((self.kept & (shares > 0))[:, None], boxes, 0)).float()

    def labels(self, min_visibility: float) -> Sample:
        """The sample's fields that the transforms change, apart from the pixels. Each moves as it is declared to."""
        sample, keep, changed = self._sample, self.kept.copy(), {}
        if self.warp.has_moved:
            movers = {
                "boxes": self._moved_boxes,
                "points": self._points,
                "keypoints": self._keypoints,
                "masks": self._masks,
                "matrix": self._matrix,
            }
            moves = {name: FIELDS[name].moves for name in sample if name in FIELDS}
            changed = {name: movers[how](sample[name]) for name, how in moves.items() if how and how != "pixels"}
            if len(keep):
                boxes, shares = self._seen_boxes
                keep &= (shares > 0) & (shares >= min_visibility) & (boxes[:, 2:] - boxes[:, :2] >= _THINNEST).all(1)
                if "masks" in sample:  # a corner of the box may stay when all of the object has gone
                    cut = np.flatnonzero(keep & (shares < 1))
                    before, after = (x["masks"].numpy()[cut].any(axis=(1, 2)) for x in (sample, changed))
                    keep[cut] = after | ~before
        if not keep.all():
            changed |= {
                x: values[torch.from_numpy(keep)] for x, values in (sample | changed).items() if x in OBJECT_KEYS
            }
        return changed

    @cached_property
    def _seen_boxes(self) -> tuple[Floats, Floats]:
        return self.warp.boxes(self._boxes)

    def _moved_boxes(self, boxes: Tensor) -> Tensor:
        if not len(boxes):
            return boxes
        moved, _ = self._seen_boxes if boxes is self._sample.get("boxes") else self.warp.boxes(boxes.double().numpy())
        return torch.from_numpy(moved).float()

    def _matrix(self, matrix: Tensor) -> Tensor:
        return (matrix.double() @ torch.from_numpy(np.linalg.inv(self.warp.matrix))).float()

    def _masks(self, masks: Tensor) -> Tensor:
        if not len(masks):
            return masks.new_zeros((0, *self.warp.size[::-1]))
        return torch.from_numpy(self.warp.masks(masks.numpy()))

    def _points(self, points: Tensor) -> Tensor:
        return torch.from_numpy(self.warp.points(points.double().numpy())[0]).to(points.dtype)

    def _keypoints(self, keypoints: Tensor) -> Tensor:
        if not len(keypoints):
            return keypoints
        before, flip_order = keypoints.double().numpy(), self._sample.get("keypoint_flip")
        points, seen = self.warp.points(before[..., :2])
        moved = np.concatenate([np.clip(points, 0, self.warp.size), before[..., 2:]], axis=-1)
        after = torch.from_numpy(np.where((seen & (before[..., 2] > 0))[..., None], moved, 0)).float()
        if flip_order is None or not self.warp.is_mirrored:
            return after
        return after.take_along_dim(flip_order[..., None], dim=1)
