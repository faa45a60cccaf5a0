"""A dataset's splits, which an import keeps as attributes of the videos."""

import re
from typing import Any

from vidlabel_data.errors import some
from vidlabel_data.interchange.reading import Reading

_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def usual_split(word: str) -> str | None:
    """`train`, `val` or `test`, if the word is a spelling of one."""
    return _SPELLINGS.get(word.strip().casefold())


def split_named(name: str) -> str | None:
    """The one split that a name mentions: `val` for `ava_val_v2.2.csv`, and none for `train_and_val.csv`."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    splits = {usual_split(word.removesuffix("list").removesuffix("set")) for word in words} - {None}
    return splits.pop() if len(splits) == 1 else None


def split_of(reading: Reading, stated: str | None = None) -> str | None:
    """`--split`, else what the file states, else its name's. Spellings such as `validation` become `val`."""
    if reading.options.split:
        return reading.options.split
    if stated and stated.strip():
        return usual_split(stated) or stated.strip()
    return split_named(reading.path.absolute().name)


def set_split(reading: Reading, video_id: str, split: str | None, key: str = "split") -> None:
    """Put a video into a split, and warn if it is in another: a model may then be tested on what it learned from.

    A video that one file has in several splits gets a list of them. A later file's split replaces an earlier one's.
    """
    if split is None:
        return
    attributes = reading.attributes.setdefault(video_id, {})
    if key in attributes:
        if split not in (others := _listed(attributes[key])):
            attributes[key] = [*others, split]
            reading.doubt("videos in two splits", f"it has the video {video_id!r} in {some(attributes[key])}.")
        return
    attributes[key] = split
    earlier = _listed(reading.videos.attribute(video_id, key))
    if earlier and split not in earlier and not reading.options.replace:
        reading.doubt(
            "videos in two splits",
            f"it puts the video {video_id!r} into the {key} {split!r}, and so takes it out of {some(earlier)}.",
        )


def note_split(reading: Reading, key: str = "split") -> None:
    """Tell the user how a config chooses the splits that this file set."""
    if splits := {str(split) for each in reading.attributes.values() for split in _listed(each.get(key))}:
        reading.summary.note(f"Splits are video attributes. A config chooses one with `videos_with: {{{key}: NAME}}`.")
        reading.summary.note(f"{reading.path.name} sets {key} to {some(sorted(splits))}.")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
