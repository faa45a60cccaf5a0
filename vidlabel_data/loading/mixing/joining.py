"""What the parts of a mixture have read for one batch, as one batch with one list of classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vidlabel_data.batches.collation import INDEX_KEYS, PIXEL_KEYS, Batch, Sample, require_one_size
from vidlabel_data.batches.fields import FIELDS, axis_of
from vidlabel_data.batches.memory import for_sending, movable
from vidlabel_data.errors import ConfigError
from vidlabel_data.intervals import Ints


@dataclass(frozen=True)
class Share:
    """One part's share of a batch."""

    number: int
    rows: Ints  # of its draws
    classes: tuple[int, ...]  # the mixture's number for each of the part's classes
    class_names: tuple[str, ...]  # the mixture's
    tail: Callable[[Batch], Batch] | None = None  # of its augmentation, if that is still to run

    def in_mixture(self, values: Sample) -> Sample:
        """A sample or a batch of the part, with the mixture's classes and its `dataset_index`."""
        if not isinstance(values, Mapping) or "is_padding" not in values:
            raise ConfigError(
                f"Part {self.number} of a mix gave a {type(values).__name__} in place of its sample. Let its transform "
                "return the sample, and give the last step to the mix: vd.mix(..., transform=...)."
            )
        changed = {name: self._renumbered(name, x) for name, x in values.items() if name in FIELDS}
        number = torch.full_like(values["is_padding"], self.number, dtype=torch.int64)
        return type(values)(values | changed | {"class_names": self.class_names, "dataset_index": number})

    def _renumbered(self, name: str, value: Any) -> Any:
        field = FIELDS[name]
        if field.is_class:
            return torch.tensor([*self.classes, -1], device=value.device)[value]
        if "C" not in field.shape:
            return value
        axis = field.shape.index("C") - len(field.shape)
        shape = list(value.shape)
        shape[axis] = len(self.class_names)
        united = value.new_zeros(shape)
        if "K" in field.shape:  # an order of keypoints, which for other classes is as they come
            united += torch.arange(shape[-1], device=value.device)
        return united.index_copy_(axis, torch.tensor(self.classes, dtype=torch.int64, device=value.device), value)


def joined_samples(shares: Sequence[Share], read: Mapping[int, Any]) -> list[Any]:
    """In the order of the draws. With `together`, each is a list."""
    by_row = {}
    for share in shares:
        for row, item in zip(share.rows.tolist(), read[share.number], strict=True):
            is_group = isinstance(item, list) and all(isinstance(x, Mapping) for x in item)
            by_row[row] = list(map(share.in_mixture, item)) if is_group else share.in_mixture(item)
    return [by_row[row] for row in sorted(by_row)]


def joined_batch(shares: Sequence[Share], read: Mapping[int, Batch]) -> Batch:
    """What `collate` makes of `joined_samples`."""
    batches = [x.in_mixture(x.tail(read[x.number]) if x.tail else read[x.number]) for x in shares]
    if odd := [name for batch in batches for name in batch.keys() ^ batches[0].keys()]:
        raise ConfigError(f"Only some parts of a mix give the key {odd[0]!r}. Let all their transforms add it.")
    if len(batches) == 1:
        return Batch(batches[0])
    members = len(batches[0]["is_padding"]) // len(shares[0].rows)
    places = [torch.from_numpy((x.rows[:, None] * members + np.arange(members)).ravel()) for x in shares]
    joined, owners, by_axis = Batch(), {}, dict[str | None, list[Tensor]]()
    for axis, key in INDEX_KEYS.items():
        if key in batches[0]:
            parts = [rows.to(batch[key].device)[batch[key]] for rows, batch in zip(places, batches, strict=True)]
            owners[key], order = torch.cat(parts).sort(stable=True)
            by_axis[axis] = list(order.argsort().split([len(part) for part in parts]))
    for key in batches[0]:
        values = [batch[key] for batch in batches]
        if key in owners or axis_of(key) == "dataset":
            joined[key] = owners.get(key, values[0])
        else:
            joined[key] = _interleaved(key, values, by_axis.get(axis_of(key), places), shares)
    return joined


def _interleaved(key: str, values: list[Any], places: list[Tensor], shares: Sequence[Share]) -> Any:
    if not isinstance(values[0], Tensor):
        flat = [item for value in values for item in value]
        return [flat[at] for at in torch.cat(places).argsort().tolist()]
    if key == "audio":
        longest = max(value.shape[-1] for value in values)
        values = [torch.nn.functional.pad(value, (0, longest - value.shape[-1])) for value in values]
    require_one_size([value.shape[1:] for value in values], lambda at: f"part {shares[at].number}")
    if len(types := {value.dtype for value in values}) > 1:
        raise ConfigError(f"The parts of a mix give {key!r} as {' and '.join(sorted(map(str, types)))}. Give one type.")
    first, shape = values[0], (sum(map(len, values)), *values[0].shape[1:])
    joined = for_sending(shape, first.dtype) if key in PIXEL_KEYS and first.is_cpu else first.new_empty(shape)
    for place, value in zip(places, values, strict=True):
        movable(joined).index_copy_(0, place.to(value.device), movable(value))
    return joined
