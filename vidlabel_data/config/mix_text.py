"""A YAML config that mixes others: `mix: [{config: a.yaml, weight: 3}, ...]`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeFloat

from vidlabel_data.config.options import LoaderOptions, Options
from vidlabel_data.config.text import ONLY_SPLIT, ConfigText, LoaderSection, located
from vidlabel_data.config.values import Text
from vidlabel_data.config.yaml_text import parse_mapping, read_text
from vidlabel_data.errors import ConfigError, suggest
from vidlabel_data.files.locations import local_path


class MixPart(Options):
    """One of the datasets."""

    config: Text
    """Its config, relative to this file. It is pinned on its own."""
    weight: NonNegativeFloat | None = None
    """Its share of an epoch, beside the others' weights. By default its number of samples."""
    split: Text | None = None
    """The split to take. By default the one that is asked of the mix."""


class MixSplit(Options):
    """What a split of a mix overrides."""

    mix: list[MixPart] | None = Field(None, min_length=1)
    loader: LoaderSection | None = None


class MixFile(MixSplit):
    """A vidlabel-data config that mixes others."""

    mix: list[MixPart] = Field(min_length=1)
    splits: dict[Text, MixSplit | None] = {}
    """By default, those that all parts have."""


@dataclass(frozen=True)
class MixedSplit:
    parts: list[tuple[ConfigText, str]]  # each with its split
    weights: list[float] | None
    loader: dict[str, Any]


def is_mix(path: str | os.PathLike[str]) -> bool:
    file = local_path(path).absolute()
    text = read_text(file)
    return "mix" in text and "mix" in parse_mapping(text, file)[0]  # most configs are spared a second parse


def read_config(path: str | os.PathLike[str]) -> "ConfigText | MixText":
    return MixText(path) if is_mix(path) else ConfigText(path)


def configs_in(path: Path) -> list[Path]:
    """The configs that a mix names, or the config itself."""
    return list(MixText(path).configs) if is_mix(path) else [path]


class MixText:
    """Such a file, checked, with the configs that it names."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = local_path(path).absolute()
        file = MixFile.parse(parse_mapping(read_text(self.path), self.path)[0], f"{self.path}, which is a mix")
        self.configs: dict[Path, ConfigText] = {}
        names = list(file.splits) or self._common_splits(file.mix)
        self.splits = {name: self._split(name, file, file.splits.get(name) or MixSplit()) for name in names}

    def split(self, name: str | None) -> MixedSplit:
        if name is None and len(self.splits) == 1:
            (name,) = self.splits
        if name is None or name not in self.splits:
            problem = "has several splits, so name one" if name is None else f"has no split {name!r}"
            raise ConfigError(f"{self.path} {problem}. {suggest(name or '', self.splits)}")
        return self.splits[name]

    def _config(self, part: MixPart) -> ConfigText:
        path = Path(located(part.config, self.path))
        if path not in self.configs:
            if is_mix(path):
                raise ConfigError(f"{self.path}: {part.config!r} is a mix itself. List its parts here instead.")
            self.configs[path] = ConfigText(path)
        return self.configs[path]

    def _common_splits(self, parts: list[MixPart]) -> list[str]:
        each = [self._config(part).splits for part in parts if part.split is None] or [[ONLY_SPLIT]]
        if not (common := [name for name in each[0] if all(name in names for names in each)]):
            raise ConfigError(f"{self.path}: the parts have no split of one name. Give each part a `split`.")
        return common

    def _split(self, name: str, file: MixFile, own: MixSplit) -> MixedSplit:
        listed = own.mix or file.mix
        weights = [part.weight for part in listed if part.weight is not None]
        if len(weights) not in (0, len(listed)) or (weights and not any(weights)):
            raise ConfigError(f"{self.path}: give every part a weight, not all of them 0, or none.")
        parts = [(config := self._config(x), config.split_name(x.split or name)) for x in listed]
        first, *others = (config.split(split).loader for config, split in parts)
        loader = {key: value for key, value in first.items() if all(x.get(key) == value for x in others)}
        for given in (file.loader, own.loader):
            loader |= given.model_dump(exclude_unset=True) if given else {}
        if unsettled := sorted({key for each in (first, *others) for key in each} - loader.keys()):
            raise ConfigError(
                f"{self.path}, split {name!r}: the parts differ in the loader's {unsettled[0]!r}. "
                "Set it under `loader` here."
            )
        loader = {key: value for key, value in loader.items() if value is not None}
        LoaderOptions.parse(loader, f"{self.path}, split {name!r}, loader")
        return MixedSplit(parts, weights or None, loader)
