"""Samples to a batch, and a batch's values to either: a small, fixed number of tensors."""

from collections.abc import Callable, Mapping, Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate
from torch.utils.data._utils.collate import default_collate_fn_map  # the extension point that torch documents

from vidlabel_data.batches.fields import Values, axis_of, field_named, is_extra, names_where
from vidlabel_data.batches.nested import map_tensors
from vidlabel_data.batches.targets import Targets
from vidlabel_data.errors import ConfigError

Sample = dict[str, Any]
PIXEL_KEYS = names_where(moves="pixels")
_MASK_KEYS = names_where(moves="masks")
_DATASET_KEYS = names_where(axis="dataset")
INDEX_KEYS = {"object": "sample_index", "segment": "segment_sample_index"}  # of the axes that are concatenated
_SMALL_BYTES = 1 << 17


class Batch(dict[str, Any]):
    """A dict of tensors and lists of strings."""

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "Batch":
        """The batch with every tensor on `device`."""
        return Batch(map_tensors(self, lambda tensor: tensor.to(device, non_blocking=non_blocking)))


def collate(samples: Sequence[Sample] | Sequence[Sequence[Sample]]) -> Batch:
    """Stack pixels and per-sample fields, and concatenate the fields of objects and of segments.

    `sample_index` (N,) says which sample each object is from, and `segment_sample_index` (M,) each segment.
    Keys that a transform added are stacked too. The members of groups come to lie side by side.
    """
    return _collate(_flat(samples))


def _flat(samples: Sequence[Any]) -> Sequence[Any]:
    first = samples[0] if isinstance(samples[0], list | tuple) else ()
    are_groups = first and all(isinstance(x, Mapping) and x.keys() == first[0].keys() for x in first)
    return [member for group in samples for member in group] if are_groups else samples


def _collate(samples: Sequence[Sample]) -> Batch:
    if not isinstance(samples[0], Mapping):
        raise ConfigError(
            f"vd.collate takes dicts, but a sample is a {type(samples[0]).__name__}. "
            "Let the transform return the sample, or give a collate_fn of your own."
        )
    batch = Batch()
    for key in samples[0]:
        values = [sample[key] for sample in samples]
        is_listed = is_extra(key) and not isinstance(values[0], torch.Tensor | np.ndarray)
        if (axis := axis_of(key)) in INDEX_KEYS:
            if key in _MASK_KEYS:
                require_one_size([x.shape[1:] for x in values], lambda at: samples[at].get("video_id"))
            if is_listed:
                batch[key] = [item for value in values for item in value]
            else:
                batch[key] = torch.cat([_plain(torch.as_tensor(value)) for value in values])
            owners = torch.repeat_interleave(torch.tensor([len(x) for x in values]))
            if not batch.setdefault(INDEX_KEYS[axis], owners).equal(owners):
                keys = [name for name in samples[0] if axis_of(name) == axis]
                raise ConfigError(
                    f"A sample's {keys[0]!r} and {key!r} have different numbers of {axis}s. A transform that drops "
                    f"{axis}s must drop them from each of {', '.join(keys)}."
                )
        elif is_listed:
            batch[key] = values
        elif key == "audio" and "has_audio" in samples[0] and isinstance(values[0], torch.Tensor | np.ndarray):
            batch.update(_padded_sound(values))
        elif key in _DATASET_KEYS:
            if any(value != values[0] for value in values):
                raise ConfigError(
                    "The samples of this batch have different classes. Give each dataset the same `labels`."
                )
            batch[key] = values[0]
        elif isinstance(values[0], torch.Tensor):
            if key in PIXEL_KEYS:
                require_one_size(
                    [x.shape for x in values], lambda at: samples[at].get("view_id") or samples[at].get("video_id")
                )
            batch[key] = default_collate([_plain(value) for value in values])
        else:
            batch[key] = default_collate(values) if isinstance(values[0], int | float | np.ndarray) else values
    batch.setdefault("is_padding", torch.zeros(len(samples), dtype=torch.bool))
    return batch


def as_batch(values: Mapping[str, Values], targets: Targets, is_clip: bool) -> Batch:
    batch = Batch()
    for name, value in values.items():
        if name == "audio":
            batch.update(_padded_sound(value))
            continue
        is_in_parts = axis_of(name) == "object" and isinstance(value, list)
        batch[name] = _tensor(name, np.concatenate(value) if is_in_parts else value, targets, is_clip)
    batch["sample_index"] = torch.from_numpy(targets.object_frame // targets.samples.length)
    if "segments" in values:
        batch["segment_sample_index"] = torch.from_numpy(targets.segments.sample)
    return batch


def as_samples(values: Mapping[str, Values], targets: Targets, is_clip: bool) -> list[Sample]:
    columns: dict[str, Sequence[Any]] = {}
    objects = targets.objects_by_sample()
    for name, value in values.items():
        field = field_named(name)
        if field.axis == "dataset":
            columns[name] = [value] * len(objects)
        elif field.dtype is None and isinstance(value, list):
            columns[name] = value
        elif isinstance(value, list):
            columns[name] = [torch.as_tensor(x[0] if field.axis == "frame" and not is_clip else x) for x in value]
        else:
            # Cut as arrays: the slice of a tensor would take the whole batch's storage along when it is saved or sent.
            whole = _tensor(name, value, targets, is_clip)
            parts = objects if field.axis == "object" else range(len(objects))
            parts = targets.segments_by_sample() if field.axis == "segment" else parts
            if isinstance(whole, list):
                columns[name] = [whole[part] for part in parts]
            else:
                array = whole.numpy()
                columns[name] = [torch.from_numpy(array[part, ...]) for part in parts]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _tensor(name: str, value: Values, targets: Targets, is_clip: bool) -> Any:
    field = field_named(name)
    if field.dtype is None and not isinstance(value, np.ndarray):
        return value
    if isinstance(value, torch.Tensor):
        return value if is_clip else value[:, 0]
    array = np.asarray(value, field.dtype)
    if field.axis == "frame" and is_clip:
        array = array.reshape(*targets.frames.shape, *array.shape[1:])
    return array.tolist() if array.dtype == object else torch.from_numpy(array)


def _padded_sound(values: Sequence[Any]) -> Sample:
    """Time is the last axis, also of a spectrogram that a transform has made."""
    sounds = [torch.atleast_1d(_plain(torch.as_tensor(value))) for value in values]
    lengths = [sound.shape[-1] for sound in sounds]
    padded = sounds[0].new_zeros((len(sounds), *sounds[0].shape[:-1], max(lengths)))
    for row, sound in zip(padded, sounds, strict=True):
        row[..., : sound.shape[-1]] = sound
    return {"audio": padded, "audio_length": torch.tensor(lengths)}


def require_one_size(shapes: Sequence[Sequence[int]], name_of: Callable[[int], object]) -> None:
    other = next((position for position, shape in enumerate(shapes) if shape != shapes[0]), None)
    if other is not None:
        one, another = (f"{tuple(shapes[at])} from {name_of(at)!r}" for at in (0, other))
        raise ConfigError(
            f"Samples of different sizes cannot share a batch: {one} and {another}. "
            "Set output_size=(width, height), or use batch_size=1."
        )


class LoadedSample(dict[str, Any]):
    """A sample on its way to a stock loader's `collate_fn`. If that is torch's own and fails, it can say why."""

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class LoadedGroup(list[Sample]):
    """Likewise a group, of which torch would make one batch for each member."""

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def as_loaded(item: Any) -> Any:
    if type(item) is list and item and all(type(x) is dict and "member" in x for x in item):
        return LoadedGroup(item)
    return LoadedSample(item) if type(item) is dict and "view_id" in item else item


def _default_collate(samples: Sequence[Any], **_: Any) -> Any:
    try:
        return default_collate([dict(sample) for sample in _flat(samples)])
    except (TypeError, RuntimeError) as error:
        raise ConfigError(
            f"torch's default_collate cannot batch these samples ({error}). "
            "Give the DataLoader collate_fn=vd.collate, or use vd.make_loader, which is much faster with shuffling."
        ) from None


default_collate_fn_map[LoadedSample] = default_collate_fn_map[LoadedGroup] = _default_collate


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
