"""The tensors in a batch of any form."""

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

from torch import Tensor

_PLAIN = {str, int, float, bool, bytes, type(None)}


def map_tensors(value: Any, change: Callable[[Tensor], Tensor], other: Callable[[Any], Any] = lambda x: x) -> Any:
    """A copy with each tensor changed, through dicts, lists, tuples and dataclasses. `other` gets what is left."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, Mapping):
        changed = {key: map_tensors(inner, change, other) for key, inner in value.items()}
        if not isinstance(value, MutableMapping):
            return changed
        value = copy.copy(value)
        for key, inner in changed.items():
            value[key] = inner
        return value
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= _PLAIN:  # a batch's ids, without a call for each
            return value
        items = [map_tensors(inner, change, other) for inner in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, map_tensors(getattr(value, field.name), change, other))
        return value
    return other(value)
