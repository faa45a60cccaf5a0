"""Validation of a whole dataset, in one pass that a build can share."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.errors import DatasetError, some, without_credentials
from vidlabel_data.files.locations import exists, list_folder
from vidlabel_data.spec.base import version_problem
from vidlabel_data.spec.documents import FrameIndex, Manifest, VideoMetadata, Vocabulary
from vidlabel_data.spec.table import ANNOTATION_SCHEMA
from vidlabel_data.spec.view import View
from vidlabel_data.store.commit import COMMITTED
from vidlabel_data.store.folder import FRAME_INDEX, MANIFEST, METADATA, TABLE, VOCAB, D, Folder, video_file
from vidlabel_data.store.ingest import Progress
from vidlabel_data.store.issues import Issue
from vidlabel_data.store.parquet import convert_column, read_table, with_format_types
from vidlabel_data.store.validation.columns import check_columns
from vidlabel_data.store.validation.pooled import faultless, in_pools
from vidlabel_data.store.validation.repeats import RepeatFinder
from vidlabel_data.store.validation.rows import Integers, Rows, flags, positions_in
from vidlabel_data.store.validation.rules import check_rows, rules_for

OnVideo = Callable[[VideoMetadata, FrameIndex | None], None]
_Table: TypeAlias = pa.Table | DatasetError | None  # None: the video has no file of rows


def validate(folder: Folder, *, deep: bool, progress: Progress | None = None) -> list[Issue]:
    validation = Validation(folder, deep=deep, progress=progress)
    for _ in validation.run():
        pass
    return [issue._replace(message=without_credentials(issue.message)) for issue in validation.issues]


def check_view(view: View, metadata: VideoMetadata | None, labels: Collection[str] | None) -> Iterator[Issue]:
    """`metadata` is None if the view's video is not in the dataset, and `labels` if they cannot be read."""
    where = f"view {view.view_id!r}"
    if labels is not None and (unknown := [x for x in view.allowed_labels or [] if x not in labels]):
        yield Issue("error", "view_labels", f"{where} allows {some(unknown)}, which the vocabulary lacks.")
    if metadata is None:
        message = f"{where} is of {view.video_id!r}, which is not a listed video with valid metadata."
        yield Issue("error", "view_video", message)
    elif (region := view.region) is not None:
        (width, height), right, bottom = (
            metadata.display_size,
            region.x + region.width,
            region.y + region.height,
        )
        if right > width or bottom > height:
            message = f"{where} reaches to x={right}, y={bottom}, outside the video's {width}x{height} frame."
            yield Issue("error", "view_region", message)


class Validation:
    """Collects `issues` while `run` goes through the videos. No content of the folder makes it raise."""

    def __init__(
        self, folder: Folder, *, deep: bool, on_video: OnVideo | None = None, progress: Progress | None = None
    ) -> None:
        self.issues: list[Issue] = []
        self._on_video, self._progress = on_video, progress
        self._folder = folder
        self._rules = rules_for(deep=deep)
        self._labels: Collection[str] | None = None
        self._views: dict[str, View] = {}

    @cached_property
    def videos_with_labelled_frames(self) -> set[str]:
        """Known once `run` has yielded."""
        return {view.video_id for view in self._views.values() if view.is_fully_labelled}

    def run(self) -> Iterator[tuple[str, pa.Table]]:
        """Check everything, and yield each video's id and table for as long as there is no error."""
        if (manifest := self._read(MANIFEST, Manifest, "bad_manifest", absent="no_manifest")) is None:
            return
        self._check_manifest(manifest)
        if (vocab := self._read(VOCAB, Vocabulary, "bad_vocab", absent="no_vocab")) is not None:
            self._labels = dict.fromkeys(vocab.names)
        views = self._read_views(manifest)
        videos = self._read_videos(manifest)
        for view in views:
            text = videos.get(view.video_id)
            self.issues += check_view(view, VideoMetadata.from_json(text, METADATA) if text else None, self._labels)

        sound, seen = True, 0
        with RepeatFinder() as finder:
            for done, (metadata, table, is_faultless) in enumerate(self._read_tables(videos), start=1):
                index = self._check_frame_index(video_id := metadata.video_id, metadata)
                if self._on_video:
                    self._on_video(metadata, index)
                if self._progress:
                    self._progress(done, len(videos))
                if isinstance(table, DatasetError):
                    self._error("bad_parquet", str(table))
                elif table is not None:
                    if not is_faultless:
                        self._check_table(video_id, metadata, table)
                    finder.add(_ids(table))
                    sound, seen = sound and all(x.level != "error" for x in self.issues[seen:]), len(self.issues)
                    if sound:
                        yield video_id, table
            if len(repeats := finder.repeats()):
                self._report_repeats(repeats, videos)

    def _error(self, code: str, message: str) -> None:
        self.issues.append(Issue("error", code, message))

    def _warning(self, code: str, message: str) -> None:
        self.issues.append(Issue("warning", code, message))

    def _read(self, name: str, model: type[D], invalid: str, absent: str | None = None) -> D | None:
        try:
            document = self._folder.read(name, model)
        except DatasetError as error:
            self._error(invalid, str(error))
            return None
        if document is None and absent:
            self._error(absent, f"{self._folder.location(name)} is missing.")
        return document

    def _check_manifest(self, manifest: Manifest) -> None:
        if problem := version_problem(manifest.spec_version):
            self._error("spec_major", f"the dataset {problem}")
        for name, ids in (("videos", manifest.videos), ("views", manifest.views)):
            if twice := [each for each, count in Counter(ids).items() if count > 1]:
                message = f"{MANIFEST} lists {some(twice)} more than once under {name!r}. Keep one of each."
                self._error("manifest_duplicate", message)
        if exists(self._folder.location(COMMITTED)):
            message = "a write is under way or was interrupted. The next write or build completes it."
            self._warning("unfinished_write", message)

    def _read_views(self, manifest: Manifest) -> list[View]:
        views = []
        for name in list_folder(self._folder.location("views")):
            if name.endswith(".json") and (view := self._read(f"views/{name}", View, "bad_view")):
                if name != f"{view.view_id}.json":
                    self._error("view_id_mismatch", f"the file {name!r} holds the view {view.view_id!r}.")
                views.append(view)
        self._views = {view.view_id: view for view in views}
        if odd := sorted(set(manifest.views) ^ set(self._views)):
            self._warning("manifest_views", f"the manifest and the valid files in views/ differ in {some(odd)}.")
        return views

    def _read_videos(self, manifest: Manifest) -> dict[str, bytes]:
        """Each video's valid metadata, as JSON, which takes a fifth of the memory."""
        folders = {name for name, is_folder in list_folder(self._folder.location("videos")).items() if is_folder}
        for name in sorted(folders - set(manifest.videos)):
            self._warning("orphan_video_dir", f"the folder {name!r} in videos/ is not listed in the manifest.")
        videos = {}
        for video_id in sorted(set(manifest.videos)):
            name = video_file(video_id, METADATA)
            if video_id not in folders and not exists(self._folder.location(name)):
                self._error("missing_video_dir", f"video {video_id!r} is listed, but has no folder in videos/.")
            elif metadata := self._read(name, VideoMetadata, "bad_metadata", absent="no_metadata"):
                if metadata.video_id != video_id:
                    self._error("video_id_mismatch", f"{name} describes the video {metadata.video_id!r}.")
                videos[video_id] = metadata.model_copy(update={"video_id": video_id}).to_json()
        return videos

    def _check_frame_index(self, video_id: str, metadata: VideoMetadata) -> FrameIndex | None:
        if (index := self._read(video_file(video_id, FRAME_INDEX), FrameIndex, "bad_frame_index")) is None:
            return None
        where, fix = f"the frame index of video {video_id!r}", "Run `vidlabel-data index`."
        if metadata.frame_count not in (0, len(index.pts)):
            message = f"{where} lists {len(index.pts)} frames, but frame_count is {metadata.frame_count}. {fix}"
            self._error("frame_index_length", message)
        if index.content_hash and metadata.content_hash and index.content_hash != metadata.content_hash:
            self._warning("frame_index_stale", f"{where} was made from another file. {fix}")
        return index

    def _read_tables(self, videos: dict[str, bytes]) -> Iterator[tuple[VideoMetadata, _Table, bool]]:
        """Each video with its table, and whether that is known to be faultless."""
        read = ((VideoMetadata.from_json(text, METADATA), self._read_table(x)) for x, text in videos.items())
        for pool in in_pools(read, lambda video: len(video[1]) if isinstance(video[1], pa.Table) else 0):
            passed = faultless((video for video in pool if _has_sound_columns(*video)), self._labels)
            yield from ((metadata, table, metadata.video_id in passed) for metadata, table in pool)

    def _read_table(self, video_id: str) -> _Table:
        try:
            return read_table(self._folder.location(video_file(video_id, TABLE)))
        except FileNotFoundError:
            return None
        except DatasetError as error:
            return error

    def _check_table(self, video_id: str, metadata: VideoMetadata, table: pa.Table) -> None:
        self.issues += check_columns(video_id, table)
        # Columns that are absent, doubled or of an unusable type have just been reported.
        with suppress(KeyError, DatasetError):
            named = convert_column("video_id", table["video_id"], pa.string())
            if len(others := named.filter(flags(pc.not_equal(named, video_id)))):
                names = some(others.unique().to_pylist())
                message = f"{len(others):,} of the rows of video {video_id!r} have the video_id {names}."
                self._error("video_id_column", message)
        try:
            rows = Rows(with_format_types(table), metadata, self._labels, self._views)
        except (KeyError, DatasetError):
            return
        self.issues += check_rows(rows, self._rules)

    def _report_repeats(self, repeats: Integers, video_ids: Collection[str]) -> None:
        holders, repeats = [], np.sort(repeats)
        for video_id in video_ids:
            with suppress(FileNotFoundError, DatasetError):
                if len(positions_in(repeats, _ids(read_table(self._folder.location(video_file(video_id, TABLE)))))):
                    holders.append(video_id)
        message = f"the annotation ids {some(repeats.tolist(), 3)} occur more than once, in {some(holders)}."
        self._error("duplicate_id_across_videos", message)


def _has_sound_columns(metadata: VideoMetadata, table: _Table) -> bool:
    if not isinstance(table, pa.Table) or not table.schema.equals(ANNOTATION_SCHEMA):
        return False
    return bool(table["video_id"].unique().to_pylist() == [metadata.video_id])


def _ids(table: pa.Table) -> Integers:
    try:
        return np.array(convert_column("annotation_id", table["annotation_id"], pa.int64()).fill_null(0))
    except (KeyError, DatasetError):
        return np.zeros(0, np.int64)
