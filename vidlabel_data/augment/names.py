"""torchvision transforms from names and plain values. A name is looked up in a table: nothing is imported by it."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any, cast

import torch
from torchvision.transforms import v2

from vidlabel_data.augment.steps import refuse_if_unfit
from vidlabel_data.errors import ConfigError, suggest
from vidlabel_data.limits import IMAGE_SIDE

_NEED_PYTHON = (v2.Transform, v2.Lambda, v2.LinearTransformation)
_TRANSFORMS = {
    name: kind
    for name, kind in vars(v2).items()
    if isinstance(kind, type) and issubclass(kind, v2.Transform) and kind not in _NEED_PYTHON
}
_CHOICES: dict[str, dict[str, Any]] = {
    "dtype": {name: getattr(torch, name) for name in ("float32", "float16", "bfloat16", "float64", "uint8")},
    "interpolation": {mode.name.lower(): mode for mode in v2.InterpolationMode},
    "policy": {policy.name.lower(): policy for policy in v2.AutoAugmentPolicy},
}
_LENGTHS = ("size", "min_size", "max_size", "target_size", "padding", "kernel_size")


def transforms_named(entries: Any, where: str = "augment") -> list[Any]:
    if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
        raise ConfigError(f"{where} is {entries!r:.80}, but must be a list of transforms.")
    return [_transform(entry, f"{where}[{position}]") for position, entry in enumerate(entries)]


def _transform(entry: Any, where: str) -> Any:
    entry = {entry: None} if isinstance(entry, str) else entry
    if not isinstance(entry, Mapping) or len(entry) != 1 or not isinstance(next(iter(entry.values())), Mapping | None):
        raise ConfigError(
            f"{where} is {entry!r:.80}, but must be one name, alone or with its arguments by name, "
            "as in `- RandomRotation: {degrees: 10}`."
        )
    ((name, arguments),) = entry.items()
    if name not in _TRANSFORMS:
        raise ConfigError(
            f"{where}: {name!r} is not a transform of torchvision.transforms.v2 that a config can name. "
            f"{suggest(str(name).rsplit('.', 1)[-1], _TRANSFORMS)}"
        )
    kind, where = _TRANSFORMS[name], f"{where}, {name}"
    refuse_if_unfit(kind)
    known = inspect.signature(kind).parameters
    values = {}
    for key, value in (arguments or {}).items():
        if key not in known:
            raise ConfigError(f"{where}: unknown argument {key!r}. {suggest(str(key), known)}")
        if isinstance(known[key].default, bool) and not isinstance(value, bool):  # the text "no" would count as true
            raise ConfigError(f"{where}: {key} is {value!r}, but must be true or false.")
        values[key] = _argument(key, value, f"{where}: {key}")
    try:
        return kind(**values)
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise ConfigError(f"{where}: {str(error).removeprefix(f'{name}.__init__() ').rstrip('.')}.") from None


def _argument(key: str, value: Any, where: str) -> Any:
    if key == "transforms":
        return transforms_named(value, where)
    if key in _CHOICES:
        word = str(value).rsplit(".", 1)[-1].lower().replace("-", "_")  # also `torch.float32`
        if word not in _CHOICES[key]:
            raise ConfigError(f"{where} is {value!r}. {suggest(word, _CHOICES[key])}")
        return _CHOICES[key][word]
    if isinstance(value, list | tuple):
        return [_argument(key, item, where) for item in value]
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if key in _LENGTHS:
        IMAGE_SIDE.check(cast(int, value), f"{where} is {value}", "Lower it.")
    return int(value) if isinstance(value, int) else float(value)  # numbers from YAML are of subclasses
