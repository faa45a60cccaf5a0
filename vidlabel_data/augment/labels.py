"""How each kind of label follows the moves of its pixels, and which objects are left."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.batches.fields import FIELDS, Axis
from vidlabel_data.intervals import Bools, Floats

_THINNEST = 0.01  # in pixels. Detectors refuse a box without area, and rounding can leave a sliver
Arrays = dict[str, NDArray[Any]]


class Moved(Protocol):
    """The moves of one sample, or one for each row of a field. Values broadcast against (rows, points, 2)."""

    @property
    def size(self) -> Any: ...
    @property
    def is_mirrored(self) -> Any: ...
    @property
    def inverse(self) -> Floats: ...
    def points(self, points: Floats) -> tuple[Floats, Bools]: ...
    def boxes(self, boxes: Floats) -> tuple[Floats, Floats]: ...


def moving_names(labels: Mapping[str, Any]) -> list[str]:
    """The fields that `move_labels` changes."""
    return [name for name in labels if name in FIELDS and FIELDS[name].moves not in (None, "pixels", "masks")]


def move_labels(labels: Arrays, flip_order: Any, moved: Callable[[Axis], Moved]) -> tuple[Arrays, Floats]:
    """These fields, each moved as it is declared to, and the share that is still seen of each of `boxes`."""
    changed, shares = {}, np.zeros(0)
    for name, values in labels.items():
        if not len(values):
            continue
        how, warp, before = FIELDS[name].moves, moved(FIELDS[name].axis), values.astype(np.float64)
        if how == "boxes":
            after, seen = warp.boxes(before)
            shares = np.where((after[:, 2:] - after[:, :2] >= _THINNEST).all(1), seen, 0) if name == "boxes" else shares
        elif how == "size":
            after = np.reshape(warp.size, values.shape)
        elif how == "keypoints":
            after = _keypoints(before, flip_order, warp)
        else:
            after = before @ warp.inverse if how == "matrix" else warp.points(before)[0]
        changed[name] = after.astype(values.dtype if how in ("points", "size") else np.float32)
    return changed, shares


def is_visible(shares: Floats, min_visibility: float) -> Bools:
    return (shares > 0) & (shares >= min_visibility)


def _keypoints(before: Floats, flip_order: Any, warp: Moved) -> Floats:
    points, seen = warp.points(before[..., :2])
    moved = np.concatenate([np.clip(points, 0, warp.size), before[..., 2:]], axis=-1)
    after = np.where((seen & (before[..., 2] > 0))[..., None], moved, 0)
    if flip_order is None:
        return after
    return np.where(warp.is_mirrored, np.take_along_axis(after, np.asarray(flip_order)[..., None], axis=1), after)
