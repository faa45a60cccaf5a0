"""A YAML config: dataset options, a clip, loader options, and splits that override them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, create_model

from vidlabel_data.config.names import is_list_file, with_list_files_read
from vidlabel_data.config.options import Audio, Clip, DatasetOptions, Follow, LoaderOptions, Options
from vidlabel_data.config.values import AUDIO_ADVICE, Share, Text, or_else
from vidlabel_data.config.yaml_text import KeyPath, parse_mapping, read_text
from vidlabel_data.errors import ConfigError, some, suggest, warn
from vidlabel_data.files.locations import is_url, local_path

ONLY_SPLIT = "all"  # the name of the one split of a config that lists none
# A split that gives one option of a set replaces whichever of them the top level gave.
_ALTERNATIVES = ({"output_size", "short_side"}, {"stride", "fps", "spread"}, {"scale", "size"})
# Without one of these, a split holds more than with it, or other samples.
_NARROWING = {
    *("videos", "views", "labels", "kinds", "origins", "statuses", "min_confidence", "reviewed"),
    *("videos_with", "fraction", "group_by", "clip", "follow", "together"),
}


def _optional_fields(model: type[Options], **replaced: Any) -> dict[str, Any]:
    """The model's fields with none required and no rule between them: a split supplies only a part."""
    fields = {
        name: (field.rebuild_annotation() | None, Field(None, description=field.description))
        for name, field in model.model_fields.items()
    }
    return fields | {name: (kind | None, None) for name, kind in replaced.items()}


def _partial(name: str, model: type[Options], **replaced: Any) -> Any:
    return create_model(name, __base__=Options, __doc__=model.__doc__, **_optional_fields(model, **replaced))


LoaderSection = _partial("Loader", LoaderOptions)
_SECTIONS = {
    "clip": _partial("Clip", Clip),
    "loader": LoaderSection,
    "follow": _partial("Follow", Follow) | bool,
    "audio": Annotated[_partial("Audio", Audio) | bool, AUDIO_ADVICE],
}
_Fraction = Annotated[
    Share | tuple[Share, Share], or_else("give a share from 0 to 1, such as 0.8, or a range, such as [0, 0.8]")
]
_Split = _partial("Split", DatasetOptions, **_SECTIONS, fraction=_Fraction)
_TopLevel = _partial("TopLevel", DatasetOptions, **_SECTIONS)


class ConfigFile(_TopLevel):  # type: ignore[misc, valid-type]
    """A vidlabel-data config."""

    dataset: Text
    """The dataset's folder or URL. A path is relative to this file."""
    release: Text
    """A release id, or `latest`."""
    splits: dict[Text, _Split | None] = Field({})  # type: ignore[valid-type]
    """Named selections, each of which may override any option."""


@dataclass(frozen=True)
class Split:
    options: DatasetOptions
    clip: Clip | None
    loader: dict[str, Any]


class ConfigText:
    """A config file, checked, with its paths resolved. Reading it touches no dataset."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = local_path(path).absolute()
        self.lock_path = self.path.with_suffix(".lock")
        self.text = read_text(self.path)
        written, empty_keys = parse_mapping(self.text, self.path)
        _require_keys_in_place(written, str(self.path))
        parsed = ConfigFile.parse(written, str(self.path))
        self._shared: dict[str, Any] = parsed.model_dump(exclude_unset=True)
        self.dataset_location = located(self._shared.pop("dataset"), self.path)
        self.release: str = self._shared["release"]
        splits = self._shared.pop("splits", {}) or {ONLY_SPLIT: {}}
        self._splits = _with_fractions_laid_out({name: x or {} for name, x in splits.items()}, self.path)
        for name, values in self._splits.items():
            if "release" in values:
                raise ConfigError(f"{self.path}: split {name!r} names a release. Give one, at the top level.")
            self.split(name)
        if unclear := [".".join(keys) for keys in empty_keys if _may_select_more(keys, written)]:
            warn(
                f"{self.path} has nothing after {some(unclear)}, so the default applies, which may select more "
                "than you meant. Give a value, or write `null` for the default."
            )

    @property
    def splits(self) -> list[str]:
        return list(self._splits)

    def split_name(self, name: str | None) -> str:
        if name is None and len(self._splits) == 1:
            return self.splits[0]
        if name not in self._splits:
            problem = "has several splits, so name one" if name is None else f"has no split {name!r}"
            raise ConfigError(f"{self.path} {problem}. {suggest(name or '', self._splits)}")
        return name

    def split(self, name: str | None, **overrides: Any) -> Split:
        """The split's options. Paths among `overrides` are the caller's own, and stay as they are."""
        name = self.split_name(name)
        where = f"{self.path}, split {name!r}"
        values = _merged(self._with_locations(_merged(self._shared, self._splits[name])), overrides)
        values = _without_nulls(values)
        values |= {key: _without_nulls(values[key]) for key in _SECTIONS if isinstance(values.get(key), dict)}
        clip, loader = values.pop("clip", None), values.pop("loader", {})
        if "fraction" not in values:
            values.pop("group_by", None)  # given at the top level, for the splits that have a fraction
        LoaderOptions.parse(loader, f"{where}, loader")
        return Split(
            with_list_files_read(DatasetOptions.parse(values, where)),
            None if clip is None else Clip.parse(clip, f"{where}, clip"),
            loader,
        )

    def _with_locations(self, values: dict[str, Any]) -> dict[str, Any]:
        values = dict(values)
        if values.get("cache"):
            values["cache"] = located(values["cache"], self.path)
        if values.get("roots"):
            values["roots"] = [located(root, self.path) for root in values["roots"]]
        for option in ("videos", "exclude"):
            if values.get(option):
                values[option] = [located(x, self.path) if is_list_file(x) else x for x in values[option]]
        return values


def located(text: str, config: Path) -> str:
    """A path or URL as a config gives it: relative to that file, and with variables."""

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise ConfigError(f"{config}: {text!r} needs the environment variable {match[1]}. Set it.")
        return os.environ[match[1]]

    text = re.sub(r"\$\{(\w+)\}", variable, text)
    return text if is_url(text) else str((config.parent / local_path(text)).resolve())


def _require_keys_in_place(values: dict[str, Any], where: str) -> None:
    """Say where a real option belongs. A near name would mislead: `clip.step` is not a misspelt `stride`."""
    for section, model in (("clip", Clip), ("loader", LoaderOptions)):
        if outside := [key for key in values if key in model.model_fields]:
            raise ConfigError(f"{where}: {outside[0]!r} belongs under {section!r}: `{section}: {{{outside[0]}: ...}}`.")
        inner = values.get(section)
        if isinstance(inner, dict) and (inside := [key for key in inner if key in DatasetOptions.model_fields]):
            raise ConfigError(f"{where}: {inside[0]!r} belongs beside {section!r}, not under it.")
    if isinstance(splits := values.get("splits"), dict):
        for name, split in splits.items():
            if isinstance(split, dict):
                _require_keys_in_place(split, f"{where}, split {name!r}")


def _may_select_more(keys: KeyPath, top_level: dict[str, Any]) -> bool:
    """Whether leaving this key empty differs from listing nothing, as it does not for a lone `exclude:`."""
    if keys[0] != "splits":
        return keys[-1] in _NARROWING
    return len(keys) == 2 or keys[-1] in _NARROWING or (len(keys) == 3 and bool(top_level.get(keys[2])))


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    replaced = {key for group in _ALTERNATIVES if group & _without_nulls(changes).keys() for key in group}
    merged = {key: value for key, value in base.items() if key not in replaced} | changes
    for key in _SECTIONS:
        if isinstance(base.get(key), dict) and isinstance(changes.get(key), dict):
            merged[key] = _merged(base[key], changes[key])
    return merged


def _with_fractions_laid_out(splits: dict[str, dict[str, Any]], path: Path) -> dict[str, dict[str, Any]]:
    """Turn shares such as 0.8 and 0.2 into the ranges (0, 0.8) and (0.8, 1), in the order written."""
    used = 0.0
    for name, values in splits.items():
        if isinstance(share := values.get("fraction"), float):
            start, used = used, round(used + share, 9)
            if used > 1:
                raise ConfigError(f"{path}: with split {name!r} the fractions add up to {used}, over 1.")
            values["fraction"] = (start, used)
    return splits
