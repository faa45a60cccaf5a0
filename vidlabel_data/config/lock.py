"""The lock beside a config: what a release id leaves open."""

from pathlib import Path
from typing import Any, Literal

from vidlabel_data.config.fingerprint import differences, selecting_options
from vidlabel_data.config.text import ConfigText, Split
from vidlabel_data.errors import ConfigError, DatasetError, some
from vidlabel_data.spec.base import Document, Id
from vidlabel_data.spec.documents import VideoMetadata, Vocabulary
from vidlabel_data.spec.view import View


class LockedSplit(Document):
    options: dict[str, Any]
    class_names: list[str]
    videos: list[Id]
    views: list[Id] | None = None


class Lock(Document):
    """`<config>.lock`, written by `vidlabel-data pin`. It holds no path, only file names."""

    writes_nulls = False

    lock_version: Literal[1] = 1
    release: Id
    table_hash: str
    vocabulary: Vocabulary
    splits: dict[str, LockedSplit]
    videos: dict[Id, VideoMetadata]
    views: dict[Id, View]


def read_lock(path: Path) -> Lock:
    try:
        lock = Lock.from_json(path.read_bytes(), str(path))
    except DatasetError as error:
        raise ConfigError(f"{error} Restore the lock, or write it anew with `vidlabel-data pin`.") from None
    for split in lock.splits.values():
        if absent := {*split.videos} - {*lock.videos} | {*(split.views or [])} - {*lock.views}:
            raise ConfigError(f"{path} lists {some(sorted(absent))} without describing it. Restore the lock.")
    return lock


def require_fit(lock: Lock, config: ConfigText, name: str, split: Split) -> LockedSplit:
    if name in lock.splits:
        before = lock.splits[name].options | {"release": lock.release}
        now = selecting_options(split.options, split.clip) | {"release": split.options.release}
        found = differences(before, now)
    else:
        found = [f"the lock has only the splits {some(lock.splits)}"]
    if found:
        raise ConfigError(
            f"{config.path} no longer fits its lock in split {name!r}: {'; '.join(found)}. "
            f"Undo the change, or accept it with `vidlabel-data pin {config.path.name}`."
        )
    return lock.splits[name]
