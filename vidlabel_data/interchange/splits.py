"""A dataset's splits, which an import keeps as attributes of the videos."""

import re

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
    """Put a video into a split. It warns if the video was in another, since a model may then be tested on it."""
    if split is None:
        return
    attributes = reading.attributes.setdefault(video_id, {})
    earlier = attributes.get(key) or reading.videos.attribute(video_id, key)
    if earlier not in (None, split) and not reading.options.replace:
        reading.doubt(
            "videos in two splits",
            f"it puts the video {video_id!r} into the {key} {split!r}, and so takes it out of {earlier!r}.",
        )
    attributes[key] = split
