"""One random draw of a sample: its pixels on their way through the transforms, and its labels at the end."""

import numpy as np
import torch
from torch import Tensor

from vidlabel_data.loading.augment.warp import Warp
from vidlabel_data.loading.batch import OBJECT_KEYS, Sample

_THINNEST = 0.01  # in pixels. Detectors refuse a box without area, and rounding can leave a sliver


class Draw:
    def __init__(self, pixels: Tensor, boxes: Tensor) -> None:
        self.pixels = pixels
        self.warp = Warp((pixels.shape[-1], pixels.shape[-2]))
        self.kept = np.ones(len(boxes), bool)  # false for objects that a transform has turned down
        self._boxes = boxes.double().numpy()

    def boxes(self) -> Tensor:
        """The boxes as they are now. Those of objects that are gone are all zeros."""
        boxes, shares = self.warp.boxes(self._boxes)
        return torch.from_numpy(np.where((self.kept & (shares > 0))[:, None], boxes, 0)).float()

    def labels_of(self, sample: Sample, min_visibility: float) -> Sample:
        """The fields of `sample` that this draw changes, apart from the pixels."""
        warp, keep, changed = self.warp, self.kept.copy(), {}
        if warp.has_moved and "source_matrix" in sample:
            undo = torch.from_numpy(np.linalg.inv(warp.matrix))
            changed["source_matrix"] = (sample["source_matrix"].double() @ undo).float()
        objects = {key: sample[key] for key in OBJECT_KEYS if key in sample}
        if warp.has_moved and len(keep):
            boxes, shares = warp.boxes(self._boxes)
            keep &= (shares > 0) & (shares >= min_visibility) & (boxes[:, 2:] - boxes[:, :2] >= _THINNEST).all(axis=1)
            objects["boxes"] = torch.from_numpy(boxes).float()
            if "keypoints" in objects:
                objects["keypoints"] = self._keypoints(objects["keypoints"], objects.get("keypoint_flip"))
            if "masks" in objects:
                before = objects["masks"].numpy()
                after = warp.masks(before)
                objects["masks"] = torch.from_numpy(after)
                # A corner of the box may stay when all of the object has gone.
                cut = np.flatnonzero(keep & (shares < 1))
                keep[cut] = after[cut].any(axis=(1, 2)) | ~before[cut].any(axis=(1, 2))
        elif warp.has_moved and "masks" in objects:
            objects["masks"] = objects["masks"].new_zeros((0, *warp.size[::-1]))
        return changed | (objects if keep.all() else {key: x[torch.from_numpy(keep)] for key, x in objects.items()})

    def _keypoints(self, keypoints: Tensor, flip_order: Tensor | None) -> Tensor:
        before = keypoints.double().numpy()
        points, seen = self.warp.points(before[..., :2])
        moved = np.concatenate([np.clip(points, 0, self.warp.size), before[..., 2:]], axis=-1)
        after = torch.from_numpy(np.where((seen & (before[..., 2] > 0))[..., None], moved, 0)).float()
        if flip_order is None or not self.warp.is_mirrored:
            return after
        return after.take_along_dim(flip_order[..., None], dim=1)
