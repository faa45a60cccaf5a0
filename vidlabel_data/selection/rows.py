"""A release's rows as NumPy columns, which workers share without copying."""

import json
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import DatasetError, some
from vidlabel_data.frame_keys import VideoKeys, video_key
from vidlabel_data.intervals import Bools, Ints, narrowed
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.row_filters import (
    filters_may_part_objects,
    in_whole_frames,
    kinds_left_unreviewed,
    reviews_of,
)
from vidlabel_data.selection.texts import Texts
from vidlabel_data.spec.ignored import read_ignored
from vidlabel_data.spec.keypoints import read_keypoints
from vidlabel_data.spec.objects import awaits_review, settled
from vidlabel_data.spec.table import BOX_COLUMNS
from vidlabel_data.store.parquet import open_parquet

Narrow = NDArray[np.signedinteger[Any]]  # as few bits as the column needs
MARKER, BOX, MASK = range(3)
WHOLE_FRAME = -1  # the view code of a row that is tagged with none
_KINDS = {"marker": MARKER, "box": BOX, "mask": MASK}
_NAMES = ["video_id", "kind", "label", "view_id", "origin", "tool", "status"]
_NUMBERS = ["annotation_id", "start_frame", "end_frame", "track_id", "confidence", *BOX_COLUMNS]


@dataclass(frozen=True)
class Rows:
    """Rows in the order of `key`."""

    key: VideoKeys  # of the first frame
    length: Narrow  # frames covered
    kind: Narrow
    label: Narrow  # position in the vocabulary
    track: Narrow  # -1 for none
    view: Narrow  # position among the chosen views; other views follow
    id: Ints
    box: NDArray[np.float32]  # (n, 4)
    mask_row: Narrow  # the row of the release that holds the mask; -1 for none
    keypoints: NDArray[np.float32]  # (n, K, 3); K is 0 unless they are asked for
    is_ignored: Bools

    def __len__(self) -> int:
        return len(self.key)

    def take(self, which: Ints | Bools) -> "Rows":
        if which.dtype == bool and which.all():
            return self
        return Rows(*(getattr(self, field.name)[which] for field in fields(self)))


@dataclass(frozen=True)
class ReleaseRows:
    rows: Rows
    copies: Ints  # (n, 3): id, original's id and view code of each row copied into a view
    tagged_views: set[int]  # the codes of the views that have rows, before any row filter
    removed: Counter[str]  # rows that each filter took away
    lost: Rows  # those and the build's, without keypoints. Not a rejected or overruled one: nothing is there
    unreviewed: Rows  # those of the lost that make their frames unannotated under `reviewed`
    is_corrected: bool  # whether a row shared the fate of its object's other row, and not the one it had at first


def read_rows(
    choice: Choice,
    options: DatasetOptions,
    keypoint_count: int = 0,
    posed: Bools | None = None,
    *,
    as_released: bool = False,
) -> ReleaseRows:
    """Read the chosen videos' rows one row group at a time, so that memory holds little but the result.

    Keypoints are read for the vocabulary labels that are `posed`.
    """
    labels = {name: code for code, name in enumerate(choice.release.vocab.names)}
    views = {view.view_id: code for code, view in enumerate(choice.views or [])}
    columns: dict[str, Any] = {}
    lost: dict[str, Any] = {}
    copies, tagged, removed = [np.zeros((0, 3), np.int64)], set(), Counter[str]()

    unreviewed, is_corrected = [np.zeros(0, bool)], False
    settles = not as_released and filters_may_part_objects(choice.release, options)
    groups = row_groups(choice, with_extra=keypoint_count > 0 or settles)
    reviews = cache(partial(reviews_of, choice))

    for first_row, stored in in_whole_frames(groups) if settles else groups:
        table = settled(stored) if settles else stored
        for view_id in table["view_id"].dictionary.to_pylist():
            views.setdefault(view_id, len(views))
        video, view = _video_codes(table["video_id"], choice.video_ids), _codes(table["view_id"], views)
        keep = video >= 0
        tagged.update(np.unique(view[keep & (view != WHOLE_FRAME)]).tolist())
        filters = dict(_filters(table, options))
        if table is not stored:
            is_corrected |= any((keep & (x != filters[option])).any() for option, x in _filters(stored, options))
        for option, passes in filters.items():
            removed[option] += int((keep & ~passes).sum())
            keep &= passes
        is_lost = (video >= 0) & ~keep & (_codes(table["status"], {"rejected": 0}) != 0)
        if not lost or is_lost.any():
            row, left_out = np.flatnonzero(is_lost), table.filter(is_lost)
            if awaits_review(left_out).any():
                standing, left_out = reviews().standing(left_out)
                row = row[standing]
            gone = _as_rows(left_out, labels, video[row], view[row], row)
            _extend(lost, gone.take(gone.label >= 0))
            # What is too unsure to count, or of a kind that is not wanted, needs no review.
            is_due = ~filters.get("reviewed", np.ones_like(keep)) & filters.get("min_confidence", True)
            unreviewed.append((is_due & filters.get("kinds", True))[row][gone.label >= 0])
        row = np.flatnonzero(keep)
        table, view = (table if keep.all() else table.take(row)), view[row]

        group = _as_rows(table, labels, video[row], view, first_row + row)
        if (group.label < 0).any():
            unknown = some(set(table["label"].filter(group.label < 0).to_pylist()))
            raise DatasetError(
                f"Release {choice.release.release_id} uses the label {unknown}, which its vocabulary lacks. "
                "Add the label to the dataset and build again."
            )
        if keypoint_count and posed is not None:
            # Not None in the place of "": PyArrow 17 then garbles the texts of a slice.
            points = read_keypoints(pc.if_else(posed[group.label], table["extra"], ""), keypoint_count)
            group = replace(group, keypoints=points)
        _extend(columns, group)
        if (view != WHOLE_FRAME).any() and "extra" in table.schema.names:
            copies.append(_copies(table["extra"], group.id, view))

    for owner, table in choice.stored.left_out(choice.rows) if choice.stored else ():
        named = [x.dictionary_encode() if pa.types.is_string(x.type) else x for x in table.columns]
        table = pa.RecordBatch.from_arrays(
            [*named, pa.array(number := np.arange(len(owner)))], [*table.schema.names, "annotation_id"]
        )
        gone = _as_rows(table, labels, owner, np.full(len(owner), WHOLE_FRAME, np.int32), number)
        _extend(lost, gone.take(gone.label >= 0))
        is_due = _codes(table["kind"], dict.fromkeys(kinds_left_unreviewed(choice.release, options), 0)) == 0
        unreviewed.append(is_due[gone.label >= 0])

    for name in ("length", "label", "track", "view", "mask_row"):
        columns[name] = narrowed(columns[name])
    order = np.argsort(lost["key"], kind="stable")
    gone = Rows(**lost).take(order)
    return ReleaseRows(
        _in_order(Rows(**columns)),
        np.concatenate(copies),
        tagged,
        +removed,
        gone,
        gone.take(np.concatenate(unreviewed)[order]),
        is_corrected,
    )


def _as_rows(table: pa.RecordBatch, labels: Mapping[str, int], video: Narrow, view: Narrow, number: Ints) -> Rows:
    """`number` is each one's place in the release."""
    start, kind = table["start_frame"].to_numpy(), _codes(table["kind"], _KINDS).astype(np.int8)
    return Rows(
        key=video_key(video, start),
        length=table["end_frame"].to_numpy() - start + 1,
        kind=kind,
        label=_codes(table["label"], labels),
        track=table["track_id"].fill_null(-1).to_numpy(),
        view=view,
        id=table["annotation_id"].to_numpy(),
        box=np.stack([table[name].to_numpy(zero_copy_only=False) for name in BOX_COLUMNS], axis=1),
        mask_row=np.where(kind == MASK, number, -1),
        keypoints=np.zeros((len(table), 0, 3), np.float32),
        is_ignored=read_ignored(table["extra"]) if "extra" in table.schema.names else np.zeros(len(table), bool),
    )


def _extend(columns: dict[str, NDArray[Any]], group: Rows) -> None:
    """Grow each column in place. Joining pieces at the end would leave the process twice as large."""
    for name, values in vars(group).items():
        column = columns.setdefault(name, np.empty((0, *values.shape[1:]), values.dtype))
        filled = len(column)
        column.resize((filled + len(values), *values.shape[1:]), refcheck=False)
        column[filled:] = values


def row_groups(choice: Choice, with_extra: bool) -> Iterator[tuple[int, pa.RecordBatch]]:
    """An empty batch, then each row group that may hold a chosen video, with the number of its first row."""
    video_ids = choice.video_ids
    may_have_ignored = choice.release.videos is None or choice.release.videos.may_have_ignored
    with open_parquet(choice.release.table_location, read_dictionary=_NAMES) as parquet:
        position = parquet.schema_arrow.get_field_index
        yield 0, pa.RecordBatch.from_pylist([], parquet.schema_arrow)
        first_row = 0
        for number in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(number)
            first_row += group.num_rows
            span = group.column(position("video_id")).statistics
            if span is not None and span.has_min_max:
                nearest = bisect_left(video_ids, span.min)
                if nearest == len(video_ids) or video_ids[nearest] > span.max:
                    continue
            # It may mark an object to ignore, or a copy in a view.
            needs_extra = with_extra or _has_values(group, position("extra" if may_have_ignored else "view_id"))
            # In the file's order, since each jump back would be another request to a remote store.
            names = sorted(_NAMES + _NUMBERS + ["extra"] * needs_extra, key=position)
            for batch in parquet.read_row_group(number, names, use_threads=False).combine_chunks().to_batches():
                yield first_row - group.num_rows, batch


def _has_values(group: pq.RowGroupMetaData, column: int) -> bool:
    statistics = group.column(column).statistics
    return statistics is None or bool(statistics.null_count != group.num_rows)


def _codes(column: pa.DictionaryArray, codes: Mapping[str, int]) -> NDArray[np.int32]:
    """Each value's code; -1 for a null or an unknown value."""
    lookup = np.array([*(codes.get(name, -1) for name in column.dictionary.to_pylist()), -1], np.int32)
    result: NDArray[np.int32] = lookup[column.indices.fill_null(-1).to_numpy()]
    return result


def _video_codes(column: pa.DictionaryArray, video_ids: Texts) -> NDArray[np.int32]:
    """`_codes`, for which only the ids between a row group's first and last are looked through."""
    span = pc.min_max(column.dictionary).as_py()
    first, end = bisect_left(video_ids, span["min"] or ""), bisect_right(video_ids, span["max"] or "")
    near = pc.index_in(column.dictionary, video_ids.array[first:end]).fill_null(-1).to_numpy()
    lookup = np.concatenate([np.where(near < 0, -1, near + first), [-1]]).astype(np.int32)
    result: NDArray[np.int32] = lookup[column.indices.fill_null(-1).to_numpy()]
    return result


def _filters(table: pa.RecordBatch, options: DatasetOptions) -> Iterator[tuple[str, Bools]]:
    for option, column in (("statuses", "status"), ("origins", "origin"), ("kinds", "kind")):
        if (allowed := getattr(options, option)) is not None:
            yield option, _codes(table[column], dict.fromkeys(allowed, 0)) == 0
    if options.min_confidence is not None:
        yield (
            "min_confidence",
            table["confidence"].fill_null(1).to_numpy() >= np.float32(options.min_confidence),
        )
    if options.reviewed:
        yield "reviewed", ~awaits_review(table)
    # An ignored marker is in no sample, and like a filtered one it keeps its frames from passing for background.
    if "extra" in table.schema.names and (is_marker := _codes(table["kind"], _KINDS) == MARKER).any():
        is_ignored = np.zeros(len(table), bool)
        is_ignored[is_marker] = read_ignored(table["extra"].filter(is_marker))
        yield '"ignore" on markers', ~is_ignored


def _copies(extra: pa.Array, ids: Ints, view: NDArray[np.int32]) -> Ints:
    mentions = pc.match_substring(extra, '"derived_from"').fill_null(False).to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(mentions & (view != WHOLE_FRAME))
    originals = (json.loads(text).get("derived_from") for text in extra.take(rows).to_pylist())
    found = [
        (ids[row], original, view[row])
        for row, original in zip(rows, originals, strict=True)
        if isinstance(original, int) and abs(original) < 2**63
    ]
    return np.array(found, np.int64).reshape(-1, 3)


def _in_order(rows: Rows) -> Rows:
    if (rows.key[1:] >= rows.key[:-1]).all():
        return rows
    # Another tool builds such a release, with every row twice, from a manifest that lists a video twice.
    rows = rows.take(np.unique(rows.id, return_index=True)[1])
    return rows.take(np.argsort(rows.key, kind="stable"))
