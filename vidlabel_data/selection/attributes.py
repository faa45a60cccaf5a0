"""Choosing videos by their attributes, such as the split that an import gave them."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import some, suggest
from vidlabel_data.intervals import Ints
from vidlabel_data.selection.extras.column import value_in
from vidlabel_data.spec.table import EXTRA_KEY

if TYPE_CHECKING:
    from vidlabel_data.selection.choice import Choice


def with_attributes(whole: "Choice", numbers: Ints, options: DatasetOptions) -> Ints:
    """Those of the rising `numbers` that `videos_with` keeps."""
    if not options.videos_with:
        return numbers
    wanted = [(key, set(values)) for key, values in options.videos_with.items()]
    is_kept = (all(values & _texts(extra, key) for key, values in wanted) for extra in _extras(whole, numbers))
    return np.compress(np.fromiter(is_kept, bool, len(numbers)), numbers)


def why_none(whole: "Choice", numbers: Ints, options: DatasetOptions) -> str:
    keys: set[str] = set()
    found: dict[str, set[str]] = {key: set() for key in options.videos_with}
    for extra in _extras(whole, numbers):
        keys.update(extra)
        for key, values in found.items():
            values |= _texts(extra, key)
    for key, values in found.items():
        if not values:
            return f"no video has the attribute {key!r}. {suggest(key, sorted(keys - {EXTRA_KEY}))}".rstrip(".")
        if values.isdisjoint(options.videos_with[key]):
            return f"no video's {key!r} is {some(options.videos_with[key])}; there are {some(sorted(values), 10)}"
    return f"no video has all of {options.videos_with}"


def _texts(extra: dict[str, Any], key: str) -> set[str]:
    """As options spell them. A video whose attribute is a list has each of its values."""
    value = value_in(extra, key)
    return {str(item) for item in (value if isinstance(value, list) else [value]) if item is not None}


def _extras(whole: "Choice", numbers: Ints) -> Iterator[dict[str, Any]]:
    """From the release's table, and from the live documents of videos that were edited since."""
    if whole.stored is None:
        yield from (whole.dataset.metadata(video_id).extra for video_id in whole.video_ids.take(numbers))
        return
    for part in whole.stored.in_parts(["video_id", "metadata"], numbers):
        for video_id, text in zip(*(column.to_pylist() for column in part.columns), strict=True):
            yield whole.dataset.metadata(video_id).extra if video_id in whole.edited else json.loads(text)["extra"]
