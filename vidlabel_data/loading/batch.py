"""Samples to a batch: a small, fixed number of tensors."""

from collections.abc import Mapping, Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from vidlabel_data.errors import ConfigError

Sample = dict[str, Any]
OBJECT_KEYS = (
    "boxes",
    "labels",
    "track_ids",
    "annotation_ids",
    "clip_position",
    "masks",
    "has_mask",
    "keypoints",
    "keypoint_flip",
)
_SMALL_BYTES = 1 << 17


class Batch(dict[str, Any]):
    """A dict of tensors and lists of strings."""

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "Batch":
        """The batch with every tensor on `device`."""
        return Batch(
            (key, value.to(device, non_blocking=non_blocking) if isinstance(value, torch.Tensor) else value)
            for key, value in self.items()
        )


def collate(samples: Sequence[Sample]) -> Batch:
    """Stack pixels and per-sample fields, and concatenate the object fields.

    `sample_index` (N,) says which sample each object is from. Keys that a transform added are stacked too.
    """
    if not isinstance(samples[0], Mapping):
        raise ConfigError(
            f"vd.collate takes dicts, but a sample is a {type(samples[0]).__name__}. "
            "Let the transform return the sample, or give a collate_fn of your own."
        )
    batch = Batch()
    for key in samples[0]:
        values = [sample[key] for sample in samples]
        if key in OBJECT_KEYS:
            batch[key] = torch.cat([_plain(torch.as_tensor(value)) for value in values])
            owners = torch.repeat_interleave(torch.tensor([len(x) for x in values]))
            if not batch.setdefault("sample_index", owners).equal(owners):
                first = next(name for name in batch if name in OBJECT_KEYS)
                raise ConfigError(
                    f"A sample's {first!r} and {key!r} have different numbers of objects. A transform that drops "
                    f"objects must drop them from each of {', '.join(x for x in samples[0] if x in OBJECT_KEYS)}."
                )
        elif key == "class_names":
            batch[key] = _one_class_list(values)
        elif isinstance(values[0], torch.Tensor):
            if key in ("image", "video"):
                require_one_size([value.shape for value in values], samples)
            batch[key] = default_collate([_plain(value) for value in values])
        else:
            batch[key] = default_collate(values) if isinstance(values[0], int | float | np.ndarray) else values
    batch.setdefault("is_padding", torch.zeros(len(samples), dtype=torch.bool))
    return batch


def require_one_size(shapes: Sequence[Sequence[int]], samples: Sequence[Mapping[str, Any]]) -> None:
    other = next((position for position, shape in enumerate(shapes) if shape != shapes[0]), None)
    if other is not None:
        one, another = (
            f"{tuple(shapes[at])} from {(samples[at].get('view_id') or samples[at].get('video_id'))!r}"
            for at in (0, other)
        )
        raise ConfigError(
            f"Samples of different sizes cannot share a batch: {one} and {another}. "
            "Set output_size=(width, height), or use batch_size=1."
        )


def _one_class_list(lists: list[tuple[str, ...]]) -> tuple[str, ...]:
    if any(names != lists[0] for names in lists):
        raise ConfigError("The samples of this batch have different classes. Give each dataset the same `labels`.")
    return lists[0]


def _plain(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if type(tensor) is torch.Tensor else tensor.as_subclass(torch.Tensor)


def _pack(batch: Batch) -> tuple[Any, ...]:
    """Between processes, small tensors travel as arrays: each tensor would cost a file descriptor."""
    small = {key for key, value in batch.items() if _is_small(value)}
    return _unpack, ({key: value.numpy() if key in small else value for key, value in batch.items()}, small)


def _unpack(values: dict[str, Any], small: set[str]) -> Batch:
    return Batch((key, torch.from_numpy(value) if key in small else value) for key, value in values.items())


def _is_small(value: Any) -> bool:
    return (
        type(value) is torch.Tensor
        and value.nbytes < _SMALL_BYTES
        and value.is_cpu
        and not value.requires_grad
        and value.dtype != torch.bfloat16
    )


ForkingPickler.register(Batch, _pack)
