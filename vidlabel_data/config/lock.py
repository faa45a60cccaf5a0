"""The lock beside a config: what a release id leaves open. It holds no path, only file names."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.parquet as pq

from vidlabel_data.config.fingerprint import differences, selecting_options
from vidlabel_data.config.text import ConfigText, Split
from vidlabel_data.errors import ConfigError, DatasetError, some
from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.hashing import hash_bytes
from vidlabel_data.spec.base import Document, Hash, Id
from vidlabel_data.spec.documents import VideoMetadata, Vocabulary
from vidlabel_data.spec.view import View
from vidlabel_data.store.verification import with_stamps_noted

FILE_NOTES = pa.schema({"video_id": pa.string(), "content_hash": pa.string(), "stamps": pa.string()})
_MOST_NOTES_INSIDE = 200
_RESTORE = "Restore the lock, or write it anew with `vidlabel-data pin`."


class ListedSplit(Document):
    options: dict[str, Any]
    class_names: list[str]
    videos: list[Id]
    views: list[Id] | None = None


class FullLock(Document):
    """For a release without a table of its videos: a copy of each video's metadata and of each view."""

    writes_nulls = False

    lock_version: Literal[1] = 1
    release: Id
    table_hash: str
    vocabulary: Vocabulary
    splits: dict[str, ListedSplit]
    videos: dict[Id, VideoMetadata]
    views: dict[Id, View]


class Members(Document):
    """A split's videos or views: those that its options choose from the release's table, with these changes."""

    count: int
    digest: str  # of their ids
    added: list[Id] = []
    dropped: list[Id] = []


class DerivedSplit(Document):
    options: dict[str, Any]
    videos: Members
    views: Members | None = None


class FileNote(Document):
    """What only the video's file could tell: its hash if the metadata has none, and its store's tags."""

    content_hash: Hash | None = None
    stamps: dict[str, str] | None = None

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> Self:
        return cls(content_hash=row["content_hash"], stamps=json.loads(row["stamps"] or "null"))

    def applied_to(self, video: VideoMetadata) -> VideoMetadata:
        video = with_stamps_noted(video, self.stamps) if self.stamps else video
        return video.model_copy(update={"content_hash": video.content_hash or self.content_hash})


class SmallLock(Document):
    """The hash of the release's table of videos, and only what the dataset said otherwise when it was pinned."""

    writes_nulls = False

    lock_version: Literal[2] = 2
    release: Id
    table_hash: str
    video_table_hash: str
    vocabulary_hash: str
    vocabulary: Vocabulary | None = None  # unless `release.json` vouches for the release's own
    splits: dict[str, DerivedSplit]
    videos: dict[Id, VideoMetadata]
    views: dict[Id, View]
    files: dict[Id, FileNote] = {}
    files_hash: str | None = None  # of the file that holds `files` if they are many


Lock = FullLock | SmallLock


def notes_path(lock_path: Path) -> Path:
    return lock_path.with_name(f"{lock_path.name}.parquet")


def write_lock(path: Path, lock: Lock) -> None:
    if has_many_notes := isinstance(lock, SmallLock) and len(lock.files) > _MOST_NOTES_INSIDE:
        pq.write_table(file_notes(path, lock), buffer := pa.BufferOutputStream(), compression="zstd")
        write_atomically(notes_path(path), data := buffer.getvalue().to_pybytes())
        lock = lock.model_copy(update={"files": {}, "files_hash": hash_bytes(data)})
    write_atomically(path, lock.to_json() + b"\n")
    if not has_many_notes:
        notes_path(path).unlink(missing_ok=True)


def read_lock(path: Path) -> Lock:
    data, version = path.read_bytes(), None
    with suppress(ValueError, AttributeError, RecursionError):  # parsing it as a lock words the fault
        version = json.loads(data).get("lock_version")
    if version not in (None, 1, 2):
        raise ConfigError(
            f"{path} has the lock_version {version!r:.20}, which this version of vidlabel_data cannot read. "
            f"Upgrade the package if a newer one wrote it. {_RESTORE}"
        )
    try:
        lock = SmallLock.from_json(data, str(path)) if version == 2 else FullLock.from_json(data, str(path))
    except DatasetError as error:
        raise ConfigError(f"{error} {_RESTORE}") from None
    for split in lock.splits.values():
        if isinstance(split, ListedSplit):
            absent = {*split.videos} - {*lock.videos} | {*(split.views or [])} - {*lock.views}
        else:
            absent = {*(split.views.added if split.views else [])} - {*lock.views}
        if absent:
            raise ConfigError(f"{path} lists {some(sorted(absent))} without describing it. Restore the lock.")
    return lock


def file_notes(path: Path, lock: Lock) -> pa.Table:
    if isinstance(lock, FullLock):
        return FILE_NOTES.empty_table()
    if lock.files_hash is None:
        hashes = [note.content_hash for note in lock.files.values()]
        stamps = [json.dumps(note.stamps) if note.stamps else None for note in lock.files.values()]
        return pa.table([list(lock.files), hashes, stamps], schema=FILE_NOTES)
    beside = notes_path(path)
    if not beside.is_file() or hash_bytes(data := beside.read_bytes()) != lock.files_hash:
        raise ConfigError(f"{beside}, a part of the lock, is missing or has been altered. {_RESTORE}")
    return pq.ParquetFile(pa.BufferReader(data), pre_buffer=False).read(use_threads=False)


def require_fit(lock: Lock, config: ConfigText, name: str, split: Split) -> None:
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
