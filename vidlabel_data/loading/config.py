"""Datasets and loaders from a YAML config."""

import os
from typing import Any

from vidlabel_data.augment.augment import Augment
from vidlabel_data.augment.pipeline import Transform
from vidlabel_data.config.mix_text import MixText, is_mix
from vidlabel_data.config.options import Clip, DatasetOptions
from vidlabel_data.config.text import ConfigText
from vidlabel_data.errors import ConfigError, some, warn
from vidlabel_data.loading.datasets import ClipDataset, FrameDataset, VideoDataset
from vidlabel_data.loading.loader import Loader, make_loader
from vidlabel_data.loading.mixing.mixture import Mixture, mix
from vidlabel_data.selection.locked import choose_for
from vidlabel_data.selection.selection import Selection


def load_config(path: str | os.PathLike[str]) -> "Config":
    """Read and check a config. If `vidlabel-data pin` has written a lock beside it, it runs from the lock."""
    return MixConfig(MixText(path)) if is_mix(path) else Config(ConfigText(path))


class Config:
    def __init__(self, file: ConfigText) -> None:
        self._file = file

    @property
    def splits(self) -> list[str]:
        return self._file.splits

    @property
    def dataset_location(self) -> str:
        """The dataset's folder or URL."""
        return self._file.dataset_location

    @property
    def is_pinned(self) -> bool:
        return self._file.lock_path.exists()

    def dataset(self, split: str | None = None, *, transform: Transform | None = None, **options: Any) -> VideoDataset:
        """The split's frames or clips. `options` override the file's, as far as its lock allows."""
        clip = {key: options.pop(key) for key in Clip.model_fields if key in options}
        if clip:
            options["clip"] = (options.get("clip") or {}) | clip
        if self._file.release != "latest" and not self.is_pinned:
            warn(
                f"{self._file.path} names a release but has no lock, so it reads today's views and metadata. "
                f"Restore {self._file.lock_path.name}, or write it with `vidlabel-data pin`."
            )
        name = self._file.split_name(split)
        resolved = self._file.split(name, **options)
        selection = Selection(choose_for(self._file, name, resolved), resolved.options)
        return dataset_of(selection, resolved.clip, transform)

    def loader(self, split: str | None = None, *, transform: Transform | None = None, **options: Any) -> Loader:
        """The split's loader. `options` override the file's, for the loader or for the dataset."""
        keys = ["clip", *DatasetOptions.model_fields, *Clip.model_fields]
        for_dataset = {key: options.pop(key) for key in keys if key in options}
        dataset = self.dataset(split, transform=transform, **for_dataset)
        return make_loader(dataset, **self._loader_options(split) | options)

    def _loader_options(self, split: str | None) -> dict[str, Any]:
        return self._file.split(split).loader


class MixConfig(Config):
    """A config that mixes others. Options for the dataset go to every part."""

    def __init__(self, file: MixText) -> None:
        self._mix = file

    @property
    def splits(self) -> list[str]:
        return list(self._mix.splits)

    @property
    def dataset_location(self) -> str:
        raise self.refusal("dataset_location")

    def parts(self, split: str | None) -> list[tuple[Config, str]]:
        """Each part's config, and the split of it that is taken."""
        return [(Config(file), name) for file, name in self._mix.split(split).parts]

    def refusal(self, what: str) -> ConfigError:
        parts = some([str(path) for path in self._mix.configs])
        return ConfigError(f"{self._mix.path} is a mix, and {what} is for one dataset. Take one of its parts: {parts}.")

    @property
    def is_pinned(self) -> bool:
        return all(Config(file).is_pinned for file in self._mix.configs.values())

    def dataset(  # type: ignore[override]
        self, split: str | None = None, *, transform: Transform | None = None, **options: Any
    ) -> Mixture:
        # Each part can fold an `Augment` into its reading. Any other transform must see the united classes.
        each, last = (transform, None) if type(transform) is Augment else (None, transform)
        parts = [config.dataset(name, transform=each, **options) for config, name in self.parts(split)]
        return mix(parts, self._mix.split(split).weights, transform=last)

    def _loader_options(self, split: str | None) -> dict[str, Any]:
        return self._mix.split(split).loader


def dataset_of(selection: Selection, clip: Clip | None, transform: Transform | None = None) -> VideoDataset:
    return (FrameDataset if clip is None else ClipDataset).of_selection(selection, clip, transform)
