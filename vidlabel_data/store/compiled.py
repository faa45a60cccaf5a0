"""Opening a release, with proof that it is what its id says."""

import codecs
import os
from bisect import bisect_left
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.errors import DatasetError, StorageError, suggest, warn
from vidlabel_data.files.hashing import hash_bytes, hash_file, remembered_hash
from vidlabel_data.files.locations import (
    as_location,
    exists,
    file_size,
    join,
    list_folder,
    parent,
    read_bytes,
)
from vidlabel_data.files.urls import shown
from vidlabel_data.spec.base import is_id, version_problem
from vidlabel_data.spec.documents import ReleaseInfo, Vocabulary
from vidlabel_data.store.filters import RowSelector, Texts
from vidlabel_data.store.folder import MANIFEST, TABLE, VOCAB, Folder
from vidlabel_data.store.parquet import conform, open_parquet, read_overlapping
from vidlabel_data.store.video_table.columns import VIDEOS
from vidlabel_data.store.video_table.reading import StoredVideos

RELEASE, LATEST = "release.json", "compiled/LATEST"
_ALWAYS_HASHED_BYTES = 16 << 20
_RESTORE = "A release must never be edited: restore the file, or delete the release's folder and build again."


def release_id_of(table_hash: str) -> str:
    return "r" + table_hash.removeprefix("sha256:")[:12]


class Compiled:
    """One release: an immutable table of rows, with the label list that gives its class indices.

    Opening checks every file against `release.json`, and the table against the id.
    `videos` is its table of videos, if it has one. `vocab` takes the place of the release's own label list.
    """

    def __init__(self, location: str | os.PathLike[str], *, vocab: Vocabulary | None = None) -> None:
        self.location = as_location(location)
        self.table_location = join(self.location, TABLE)
        self._files = Folder(self.location)
        self._dataset = Folder(parent(parent(self.location)))
        self.info = self._read_info()
        self.release_id = self.info.release_id
        self.table_hash = self._check_files()
        self.videos = self._open_videos()
        self.vocab = vocab or self._read_vocab()

    def __repr__(self) -> str:
        return f"Compiled({shown(self.location)!r}, rows={self.info.n_rows})"

    @property
    def class_names(self) -> list[str]:
        return self.vocab.names

    @property
    def lacks_videos(self) -> bool:
        """Whether it can be given a table of its videos."""
        return self.videos is None and VIDEOS not in self.info.files

    @cached_property
    def video_ids(self) -> list[str]:
        """The videos that the build considered, with or without rows; if it did not say, those with rows."""
        listed = self.info.extra.get("video_ids")
        if listed is None:
            listed = pc.unique(read_overlapping(self.table_location, {}, ["video_id"])["video_id"]).to_pylist()
        if not isinstance(listed, list) or not all(isinstance(x, str) and is_id(x) for x in listed):
            raise DatasetError(f"The video_ids of the release {self.location} are not a list of ids.")
        return sorted(set(listed))

    def clip(self, video_id: str, start: int, end: int, *, view_id: Texts = None) -> pa.Table:
        """The video's rows that overlap the frames `start` to `end`, both included, in table order.

        Only the row groups that can hold such rows are read. `view_id=[None]` picks rows without a view.
        """
        selector = RowSelector({"video_id": video_id, "view_id": view_id, "frames": (start, end)})
        known = self.video_ids
        if not isinstance(video_id, str) or known[(at := bisect_left(known, video_id)) : at + 1] != [video_id]:
            selector.check_names("video_id", known)
        bounds = {"video_id": (video_id, video_id), "start_frame": (None, end), "end_frame": (start, None)}
        return selector.select(conform(read_overlapping(self.table_location, bounds), self.table_location))

    def _read_info(self) -> ReleaseInfo:
        if (info := self._files.read(RELEASE, ReleaseInfo)) is None:
            hint = "It is a dataset: use Dataset.open(...).release(id)."
            fix = hint if exists(self._files.location(MANIFEST)) else "Check the path, or build again."
            raise DatasetError(f"{self.location} is not a finished release: it has no {RELEASE}. {fix}")
        if problem := version_problem(info.spec_version):
            raise DatasetError(f"The release {self.location} {problem}")
        return info

    def _check_files(self) -> str:
        """Check the listed files, the id and the row count; return the table's hash."""
        hashes = {name: self._checked_hash(name) for name in dict.fromkeys([TABLE, *self.info.files]) if name != VIDEOS}
        if (actual := release_id_of(hashes[TABLE])) != self.release_id:
            raise DatasetError(
                f"{self.table_location} has been altered: it is the table of {actual!r}, "
                f"not of {self.release_id!r}. {_RESTORE}"
            )
        with open_parquet(self.table_location) as file:
            if (rows := file.metadata.num_rows) != self.info.n_rows:
                raise DatasetError(
                    f"{self._files.location(RELEASE)} has been altered: it counts {self.info.n_rows} rows, "
                    f"but the table has {rows}. {_RESTORE}"
                )
        return hashes[TABLE]

    def _checked_hash(self, name: str) -> str:
        if not is_id(name):
            raise DatasetError(f"{self._files.location(RELEASE)} lists {name!r}, which is not a plain file name.")
        location = join(self.location, name)
        try:
            actual = (hash_file if file_size(location) <= _ALWAYS_HASHED_BYTES else remembered_hash)(location)
        except FileNotFoundError:
            raise DatasetError(f"{location} is missing. {_RESTORE}") from None
        self._require_recorded(name, actual)
        return actual

    def _require_recorded(self, name: str, actual: str) -> None:
        location, recorded = join(self.location, name), self.info.files.get(name)
        if recorded not in (None, actual) and not (name == VOCAB and recorded in _resaved_hashes(location)):
            raise DatasetError(
                f"{location} has been altered: its hash is {actual}, but {RELEASE} records {recorded}. {_RESTORE}"
            )

    def _open_videos(self) -> StoredVideos | None:
        """A table that was added later is not in `release.json`, and the release does without one that is unfit."""
        location = join(self.location, VIDEOS)
        if VIDEOS in self.info.files:
            try:
                return self._fitting_videos(location)
            except FileNotFoundError:
                raise DatasetError(f"{location} is missing. {_RESTORE}") from None
        try:
            return self._fitting_videos(location)
        except DatasetError as error:
            warn(f"{error} It is ignored; `vidlabel-data add-video-table` makes a new one.")
        except (FileNotFoundError, StorageError):  # a store that may not be listed refuses to call a file absent
            pass
        return None

    def _fitting_videos(self, location: str) -> StoredVideos | None:
        videos = StoredVideos(location)
        self._require_recorded(VIDEOS, videos.hash)
        if not videos.open():
            return None
        ids = videos.ids.to_pylist()
        if videos.rows_hash != self.table_hash or (ids != self.info.extra.get("video_ids") and ids != self.video_ids):
            raise DatasetError(f"{location} describes the videos of another release than {RELEASE}.")
        return videos

    def _read_vocab(self) -> Vocabulary:
        if (snapshot := self._files.read(VOCAB, Vocabulary)) is not None:
            return snapshot
        live = self._dataset.vocab
        warn(
            f"The release {self.release_id} has no {VOCAB}, so its class indices come from the live labels "
            "and change with it. Build again, or pin a config, to fix them."
        )
        return live


def _resaved_hashes(location: str) -> set[str]:
    """The file's hashes with either line ending and no byte order mark, which Git and editors change."""
    text = read_bytes(location).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return {hash_bytes(text), hash_bytes(text.replace(b"\n", b"\r\n"))}


def release_ids(folder: Folder) -> list[str]:
    """The ids of the dataset's finished releases."""
    names = [name for name, is_folder in list_folder(folder.location("compiled")).items() if is_folder]
    return [x for x in names if not x.endswith(".tmp") and exists(folder.location(f"compiled/{x}/{RELEASE}"))]


def latest_release_id(folder: Folder) -> str | None:
    location = folder.location(LATEST)
    try:
        text = read_bytes(location).decode("utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return None
    if not is_id(text):
        raise DatasetError(f"{location} holds {text!r:.80}, which is not a release id. Build again to set it.")
    return text


def open_release(folder: Folder, wanted: str, vocab: Vocabulary | None) -> Compiled:
    _ = folder.manifest  # refuses what is no dataset, or one of another major version
    release_id = latest_release_id(folder) if wanted == "latest" else wanted
    if release_id is None or not is_id(release_id) or not exists(folder.location(f"compiled/{release_id}/{RELEASE}")):
        known = release_ids(folder)
        fix = suggest(release_id or wanted, known) if known else "Make one with `vidlabel-data build`."
        raise DatasetError(f"{folder.root} has no release {release_id or wanted!r}. {fix}")
    release = Compiled(folder.location(f"compiled/{release_id}"), vocab=vocab)
    if release.release_id != release_id:
        raise DatasetError(f"{release.location} holds the release {release.release_id!r} instead. {_RESTORE}")
    return release
