"""What locks and loader states record of the options, and how a change of them is worded."""

from collections.abc import Mapping
from typing import Any

from vidlabel_data.config.options import Clip, DatasetOptions

# These say where and how the same samples are read, or act after them. Locks and loader states ignore them.
# `cache_format` is not among them, since it can be lossy.
UNLOCKED_OPTIONS = {"release", "roots", "allow_urls", "augment", "cache", "cache_size", "verify", "backend"}


def selecting_options(options: DatasetOptions, clip: Clip | None) -> dict[str, Any]:
    """The options that decide the samples, as JSON. Defaults are left out, so new options change nothing."""
    values = options.model_dump(mode="json", exclude=UNLOCKED_OPTIONS, exclude_defaults=True)
    return values | ({"clip": clip.model_dump(mode="json", exclude_defaults=True)} if clip else {})


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Word each key whose value has changed."""

    def shown(values: Mapping[str, Any], key: str) -> str:
        return f"{values[key]!r:.200}" if key in values else "the default"

    changed = [key for key in sorted({*before, *now}) if before.get(key) != now.get(key)]
    return [f"{key} was {shown(before, key)} and is now {shown(now, key)}" for key in changed]
