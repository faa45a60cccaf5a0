"""Making the table from a dataset's live documents."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vidlabel_data.files.atomic import atomic_writer
from vidlabel_data.files.urls import file_name
from vidlabel_data.spec.documents import FrameIndex, VideoMetadata
from vidlabel_data.spec.view import View
from vidlabel_data.store.video_table.columns import (
    FACTS_KEY,
    IGNORED_KEY,
    LEFT_OUT,
    MARKS_KEY,
    ROWS_KEY,
    SCHEMA,
    VERSION,
    VERSION_KEY,
    row_of,
    view_text,
)
from vidlabel_data.store.video_table.reading import StoredVideos

# The first use of a video decodes its row group, and opening pays for each group.
GROUP_VIDEOS, _GROUP_BYTES = 1024, 1 << 20
_MOST_OTHER_VIEWS = 100
_REPEATING = ["width", "height", "rotation", "timebase_num", "timebase_den", "step", "steps.list.element", "checked"]


class NewVideoTable:
    def __init__(self) -> None:
        self._groups: list[pa.Table] = []
        self._rows: list[dict[str, Any]] = []  # of the group that is being filled
        self._bytes = 0
        self._names: dict[str, tuple[str, ...]] = {}  # of each video's file
        self._views = defaultdict[str, list[View]](list)
        self._digest = hashlib.sha256()
        self._left_out: dict[str, pa.Array] = {}
        self.has_marks = False

    def add_video(self, video: VideoMetadata, index: FrameIndex | None) -> None:
        """In the order of their ids."""
        self._rows.append(row := row_of(video, index))
        self._names[video.video_id] = tuple({file_name(source.uri) for source in video.sources})
        self._digest.update(f"{video.video_id} {row['facts']}\n".encode())
        self._bytes += len(row["metadata"]) + 8 * len(row.get("steps") or ())
        if len(self._rows) == GROUP_VIDEOS or self._bytes >= _GROUP_BYTES:
            self._end_group()

    def add_views(self, views: Iterable[View]) -> None:
        """After the videos. Those of other videos are passed over."""
        for view in views:
            if view.video_id in self._names:
                self._views[view.video_id].append(view)
                if view.is_fully_labelled:
                    self._digest.update(view_text(view).encode())

    def add_left_out(self, video_id: str, rows: pa.Table) -> None:
        """They are no part of `facts`: a release keeps those of its first build."""
        if len(rows):
            fields = list(LEFT_OUT.type.value_type)
            self._left_out[video_id] = pa.StructArray.from_arrays(
                [rows[x.name].combine_chunks() for x in fields], fields=fields
            )

    @property
    def facts(self) -> str:
        """A digest of all that makes another release: the videos, and the frames that are known to be labelled."""
        return self._digest.hexdigest()

    def footers(self) -> Iterator[str]:
        """What can make the rows' file differ, to be tried in turn: `facts`, then a digest of all views too."""
        yield self.facts
        yield hashlib.sha256("".join([self.facts, *self._view_texts().values()]).encode()).hexdigest()

    def is_served_by(self, stored: StoredVideos) -> bool:
        """Whether that table can stand for this one. A lock has to hold each view in which they differ."""
        if stored.facts != self.facts:
            return False
        then, now = stored.views(np.arange(len(stored.ids))), self._view_texts()
        return sum(then.get(x) != now.get(x) for x in then.keys() | now.keys()) <= _MOST_OTHER_VIEWS

    def write(self, path: Path, rows_hash: str, may_have_ignored: bool = True) -> None:
        """`rows_hash` ties the table to its release, whose rows may include objects to ignore."""
        self._end_group()
        write_groups(
            path, self._completed(), rows_hash, self.facts, may_have_ignored, self.has_marks, bool(self._left_out)
        )

    def _view_texts(self) -> dict[str, str]:
        return {view.view_id: view_text(view) for views in self._views.values() for view in views}

    def _end_group(self) -> None:
        if self._rows:
            self._groups.append(pa.Table.from_pylist(self._rows, SCHEMA))
        self._rows, self._bytes = [], 0

    def _completed(self) -> Iterator[pa.Table]:
        counts = Counter(name for names in self._names.values() for name in names)
        for group in self._groups:
            ids = group["video_id"].to_pylist()
            views = [self._views.get(video_id, ()) for video_id in ids]
            rest = {
                "has_namesake": [any(counts[name] > 1 for name in self._names[video_id]) for video_id in ids],
                "view_ids": [[view.view_id for view in each] for each in views],
                "views": [list(map(view_text, each)) for each in views],
            }
            table = pa.table({name: rest.get(name, group[name]) for name in SCHEMA.names}, schema=SCHEMA)
            yield table.append_column(LEFT_OUT, self._left_out_of(ids)) if self._left_out else table

    def _left_out_of(self, video_ids: list[str]) -> pa.Array:
        none = pa.array([], LEFT_OUT.type.value_type)
        rows = [self._left_out.get(video_id, none) for video_id in video_ids]
        return pa.ListArray.from_arrays(np.cumsum([0, *map(len, rows)], dtype=np.int32), pa.concat_arrays(rows))


def write_groups(
    path: Path,
    groups: Iterable[pa.Table],
    rows_hash: str,
    facts: str,
    may_have_ignored: bool = True,
    has_marks: bool = False,
    has_left_out: bool = False,
) -> None:
    notes = {VERSION_KEY: VERSION, ROWS_KEY: rows_hash, FACTS_KEY: facts} | ({MARKS_KEY: "some"} if has_marks else {})
    schema = SCHEMA.with_metadata(notes if may_have_ignored else notes | {IGNORED_KEY: "none"})
    schema = schema.append(LEFT_OUT) if has_left_out else schema
    settings = {"compression": "zstd", "use_dictionary": _REPEATING, "write_statistics": False}
    with atomic_writer(path) as file, pq.ParquetWriter(file, schema, write_page_checksum=True, **settings) as writer:
        for group in groups:
            writer.write_table(group)
