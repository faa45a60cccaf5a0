"""Reading the table: some columns for all videos, or the rest for a few."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vidlabel_data.errors import DatasetError, VidlabelError
from vidlabel_data.files.hashing import hash_bytes, remembered_hash
from vidlabel_data.files.locations import is_url, open_binary, read_bytes, stamped
from vidlabel_data.files.stamps import FileChangedError
from vidlabel_data.intervals import Floats, Ints, group_starts
from vidlabel_data.limits import ROWS
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.store.video_table.columns import (
    FACTS_KEY,
    IGNORED_KEY,
    LEFT_OUT,
    MARKS_KEY,
    ROWS_KEY,
    SCHEMA,
    VERSION,
    VERSION_KEY,
)

if TYPE_CHECKING:
    from vidlabel_data.video.timeline import Timeline

# A table up to this size is fetched at once and held as it is, compressed. On a store, requests cost more than bytes.
_HELD_BYTES, _HELD_REMOTE_BYTES = 16 << 20, 256 << 20
_TIMES = ["frames", "step", "steps", "timebase_num", "timebase_den"]
_ONE_VIDEO = [*_TIMES, "keyframes", "first_pts", "checked", "has_hidden_state", "has_namesake", "metadata"]


class StoredVideo(NamedTuple):
    metadata: VideoMetadata  # with file names in the place of paths
    timeline: "Timeline | None"  # None if only the file can tell
    has_namesake: bool


class StoredVideos:
    """One version of a release's `videos.parquet`. It holds no open file, so it goes to workers."""

    def __init__(self, location: str) -> None:
        self.location = stamped(location)
        self._held: Any = None
        if self.location.size <= (_HELD_REMOTE_BYTES if is_url(location) else _HELD_BYTES):
            self.hash = hash_bytes(data := read_bytes(location))
            self._held = np.frombuffer(data, np.uint8)
        else:
            self.hash = remembered_hash(self.location)
        self._footer: pq.FileMetaData | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_footer": None}

    def open(self) -> bool:
        """Read the footer. False for a table of another version, which is as good as none."""
        with self._parquet() as file:
            notes = file.schema_arrow.metadata or {}
            if notes.get(VERSION_KEY) != VERSION.encode():
                return False
            self._has_left_out = file.schema_arrow.equals(SCHEMA.append(LEFT_OUT))
            if not (self._has_left_out or file.schema_arrow.equals(SCHEMA)):
                raise ValueError("it has other columns than a table of videos")
            count = file.metadata.num_rows
            ROWS.check(count, f"{self.location} has {count:,} rows", "Restore it.", DatasetError)
            self.rows_hash, self.facts = (notes.get(key, b"").decode() for key in (ROWS_KEY, FACTS_KEY))
            self.may_have_ignored = notes.get(IGNORED_KEY) != b"none"
            self.has_marks = MARKS_KEY in notes
            self._bounds = np.cumsum([0, *(file.metadata.row_group(x).num_rows for x in range(file.num_row_groups))])
        table = self.columns(["video_id", "frames"])
        self.ids: pa.Array = table["video_id"].combine_chunks()
        self.is_timed = table["frames"].is_valid().to_numpy()
        return True

    def videos(self, rows: Ints) -> list[StoredVideo]:
        return [self._video(row) for part in self.in_parts(_ONE_VIDEO, rows) for row in part.to_pylist()]

    def times(self, rows: Ints) -> Iterator[Floats]:
        """The seconds of each frame, for each of these timed rows."""
        return (_times(row) for part in self.in_parts(_TIMES, rows) for row in part.to_pylist())

    def views(self, rows: Ints) -> dict[str, str]:
        """The JSON of each view of these videos, by id."""
        ids, texts = (pc.list_flatten(x).to_pylist() for x in self.columns(["view_ids", "views"], rows).columns)
        return dict(zip(ids, texts, strict=True))

    def left_out(self, rows: Ints) -> Iterator[tuple[Ints, pa.RecordBatch]]:
        """In parts, annotations that the build's filters removed, each with the position of its video in `rows`."""
        before = 0
        for part in self.in_parts([LEFT_OUT.name], rows) if self._has_left_out else ():
            lists = part[0].combine_chunks()
            yield before + pc.list_parent_indices(lists).to_numpy(), pa.RecordBatch.from_struct_array(lists.flatten())
            before += len(part)

    def columns(self, names: list[str], rows: Ints | None = None) -> pa.Table:
        """These columns of the rising `rows`, or of all."""
        if rows is not None and len(rows) < self._bounds[-1]:
            return pa.concat_tables([SCHEMA.empty_table().select(names), *self.in_parts(names, rows)])
        with self._parquet() as file:
            return file.read(names, use_threads=False)

    def in_parts(self, names: list[str], rows: Ints) -> Iterator[pa.Table]:
        """`columns`, with one row group in memory at a time."""
        groups = np.searchsorted(self._bounds, rows, side="right") - 1
        starts = group_starts(groups)
        with self._parquet() as file:
            for group, part in zip(groups[starts].tolist(), np.split(rows, starts[1:]), strict=False):
                yield file.read_row_group(group, names, use_threads=False).take(part - self._bounds[group])

    def _video(self, row: dict[str, Any]) -> StoredVideo:
        from vidlabel_data.video.timeline import Timeline  # loads FFmpeg, which other work does not need

        metadata = VideoMetadata.from_json(row["metadata"].encode(), self.location)
        if row["frames"] is None:
            return StoredVideo(metadata, None, row["has_namesake"])
        timeline = Timeline(
            _times(row),
            np.array(row["keyframes"], np.int64),
            stored_size=(metadata.width, metadata.height),
            rotation=metadata.rotation,
            timebase=Fraction(row["timebase_num"], row["timebase_den"]),
            first_pts=row["first_pts"],
            from_index=True,  # so the file has the last word
            checked=row["checked"],
            has_hidden_state=row["has_hidden_state"],
        )
        return StoredVideo(metadata, timeline, row["has_namesake"])

    @contextmanager
    def _parquet(self) -> Iterator[pq.ParquetFile]:
        try:
            with self._bytes() as source:
                file = pq.ParquetFile(source, metadata=self._footer, pre_buffer=False, page_checksum_verification=True)
                self._footer = file.metadata
                yield file
        except VidlabelError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            raise DatasetError(f"{self.location} cannot be read: {error}.") from None

    def _bytes(self) -> Any:
        if self._held is not None:
            return pa.BufferReader(pa.py_buffer(self._held))
        now = stamped(str(self.location))
        if now.stamp != self.location.stamp and remembered_hash(now) != self.hash:
            raise FileChangedError(f"{self.location} has changed while it was in use. Restore the file.")
        self.location = now
        return open_binary(now)


def _times(row: dict[str, Any]) -> Floats:
    ticks = np.arange(row["frames"]) * row["step"] if row["step"] else np.cumsum([0, *row["steps"]])
    return np.asarray(ticks.astype(np.float64) * row["timebase_num"] / row["timebase_den"])
