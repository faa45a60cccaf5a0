"""The part of a transaction that adds, deletes and reviews rows."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.errors import DatasetError, brief, some, suggest, warn
from vidlabel_data.spec.documents import Status
from vidlabel_data.spec.objects import OWN_STATUS, settled
from vidlabel_data.spec.table import ANNOTATION_SCHEMA, EXTRA_KEY, ROW_GROUP_SIZE, STATUSES
from vidlabel_data.spec.view import View
from vidlabel_data.store.draft import Draft
from vidlabel_data.store.filters import RowFilter, RowSelector
from vidlabel_data.store.folder import TABLE, video_file
from vidlabel_data.store.held_rows import Held, hold
from vidlabel_data.store.issues import raise_errors
from vidlabel_data.store.locator import VideoLocator
from vidlabel_data.store.new_rows import NewRows, as_table, extra_text, with_defaults
from vidlabel_data.store.parquet import NO_ROWS, check_row_count, read_overlapping
from vidlabel_data.store.row_times import with_frames
from vidlabel_data.store.used_ids import UsedIds
from vidlabel_data.store.validation.pooled import faultless, in_pools
from vidlabel_data.store.validation.rows import Flags, Integers, Rows, group_positions, positions_in, repeated
from vidlabel_data.store.validation.rules import RULES, Rule, check_rows
from vidlabel_data.store.view_coords import to_source_pixels

Coords = Literal["source", "view"]
_NOT_ADDED = "The rows were not added"
_MOST_WARNINGS = 3  # there is one for each video, and a call may label thousands of images
_TRACK_RULES = [rule for rule in RULES if rule.code == "duplicate_track_in_frame"]


class RowEdits(Draft):
    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._locator = VideoLocator(root)  # one for all videos, since it may scan the dataset's folder
        self._was_given_ids, self._warnings = False, 0
        self._used_ids: UsedIds | None = None
        self._grouped: tuple[str, pa.Table, dict[str, Integers]] | None = None  # a video, its rows, those of each view

    def add_annotations(
        self,
        rows: NewRows,
        video_id: str | None = None,
        *,
        view_id: str | None = None,
        coords: Coords = "source",
    ) -> list[int]:
        """Append rows, all or none, and return their ids in order.

        A row needs `label`, `start_frame` and `origin`. A dict may hold any column, and also `box`
        (x0, y0, x1, y1), `mask` as a 2-D array, `keypoints` (K, 3), `extra` as a dict, `ignore` for a crowd or the
        like, and `start_s` and `end_s` in the place of frames. `video_id` and `view_id` apply to every row.
        With `coords="view"`, geometry is in the pixels of each row's view.
        """
        if coords not in ("source", "view"):
            raise DatasetError(f"coords is {coords!r}, but must be 'source' or 'view'.")
        table = as_table(rows, self._vocab.labels)
        table = _filled(_filled(table, "video_id", video_id), "view_id", view_id)
        views = self._views_named_in(table)
        table = _with_videos_of_views(table, views)

        ids, merged, warnings = np.zeros(len(table), np.int64), {}, []
        for pool in in_pools(_groups(table["video_id"]), lambda group: len(group[1])):
            positions = np.concatenate([positions for _, positions in pool])
            part = table if len(pool) == 1 and len(positions) == len(table) else table.take(positions)
            counts = {each_video: len(positions) for each_video, positions in pool}
            part, notes = self._checked(part, counts, views, coords)
            warnings += notes
            ids[positions] = part["annotation_id"].to_numpy()
            for each_video, new in _split(part.cast(ANNOTATION_SCHEMA), counts):
                merged[each_video] = hold(self._with_stored(each_video, new))
        # Drawn ids have 63 random bits, so only the caller's own can collide.
        self._check_ids_are_free(table["annotation_id"].drop_null().to_numpy())
        self._warn_of(warnings)
        self._stage_rows(merged)
        if self._used_ids is not None:
            for each_video, positions in _groups(table["video_id"]):
                self._used_ids.add(each_video, ids[positions])
        return list(ids.tolist())

    def delete_annotations(self, **filters: Unpack[RowFilter]) -> int:
        """Delete the rows that meet the filters (see `RowFilter`), and return how many.

        An id stands for its object's box and mask, unless `kind` is given.
        """
        changed, count = {}, 0
        for video_id, table, chosen in self._matching(filters):
            changed[video_id] = NO_ROWS if chosen.all() else hold(table.filter(~chosen))
            count += int(chosen.sum())
        self._stage_rows(changed)
        return count

    def set_status(self, new_status: Status, /, **filters: Unpack[RowFilter]) -> int:
        """Give the rows that meet the filters (see `RowFilter`) another status, and return how many.

        An id stands for its object's box and mask, unless `kind` is given.
        """
        if new_status not in STATUSES:
            raise DatasetError(f"Unknown status {new_status!r}. {suggest(str(new_status), STATUSES)}")
        field, changed, count = ANNOTATION_SCHEMA.field("status"), {}, 0
        for video_id, table, chosen in self._matching(filters):
            before, statuses = table, pc.if_else(chosen, new_status, table["status"])
            table = table.set_column(table.column_names.index("status"), field, statuses)
            if filters.get("kind") is not None:
                table = _others_kept_apart(before, table, chosen)
            changed[video_id] = hold(table)
            count += int(chosen.sum())
            # A rejected row may have been replaced in its track since.
            if new_status != "rejected" and table["track_id"].null_count < len(table):
                self._check_again(video_id, table, _TRACK_RULES, "No status was changed")
        self._stage_rows(changed)
        return count

    def _warn_of(self, messages: list[str]) -> None:
        """A transaction shows only its first few, however many calls add rows."""
        if (room := _MOST_WARNINGS - self._warnings) < 0:
            return
        self._warnings += len(messages)
        for message in messages[:room]:
            warn(f"The {message}")
        if len(messages) > room:
            warn(f"There are at least {len(messages) - room} more warnings. `vidlabel-data validate` lists them all.")

    def _checked(
        self, table: pa.Table, counts: Mapping[str, int], views: Mapping[str, View], coords: Coords
    ) -> tuple[pa.Table, list[str]]:
        """New rows as they will be stored, and the warnings about them. They lie video by video, as in `counts`."""
        videos, labels, warnings = {}, dict.fromkeys(self._vocab.names), []
        for video_id in counts:
            self.check_listed(video_id)
            videos[video_id] = self.metadata(video_id)
        if "start_s" in table.column_names:
            timed = [with_frames(part, self, videos[x], self._locator) for x, part in _split(table, counts)]
            table = pa.concat_tables(part for part, _ in timed).combine_chunks()
            warnings += [note for _, notes in timed for note in notes]
        if coords == "view":
            mapped = (to_source_pixels(part, views, videos[x].display_size) for x, part in _split(table, counts))
            table = pa.concat_tables(mapped).combine_chunks()
        table = with_defaults(table)
        parts = [(videos[video_id], part) for video_id, part in _split(table, counts)]
        passed = faultless(parts, labels)
        for metadata, part in parts:
            if metadata.video_id not in passed:
                raise_errors(
                    found := list(check_rows(Rows(part, metadata, labels, views), RULES, new=True)), _NOT_ADDED
                )
                warnings += [issue.message for issue in found]
        return table, warnings

    def _with_stored(self, video_id: str, new: pa.Table) -> pa.Table:
        stored = self.rows(video_id)
        check_row_count(len(stored) + len(new), f"With the new ones, the video {video_id!r}")
        if not len(stored):
            return new
        if len(tracks := new["track_id"].unique().drop_null()):
            frames = new["start_frame"].to_numpy()
            rivals = RowSelector({"frames": (frames.min(), frames.max()), "track_id": tracks.to_pylist()}).select(
                stored
            )
            if len(rivals):
                self._check_again(video_id, pa.concat_tables([rivals, new]), _TRACK_RULES, _NOT_ADDED)
        return _appended(stored, new)

    def _rows_of_view(self, view: View) -> pa.Table:
        """The rows that are tagged with it. A video's rows are grouped once for all its views."""
        if not self.lists([view.video_id]):
            return NO_ROWS
        if self._grouped is None or self._grouped[0] != view.video_id:
            table = self.rows(view.video_id).combine_chunks()
            self._grouped = view.video_id, table, dict(_groups(table["view_id"]))
        _, table, positions = self._grouped
        return table.take(positions[view.view_id]) if view.view_id in positions else NO_ROWS

    def _stage_rows(self, tables: dict[str, Held]) -> None:
        super()._stage_rows(tables)
        if self._grouped is not None and self._grouped[0] in tables:
            self._grouped = None

    def _matching(self, filters: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table, Flags]]:
        selector = RowSelector(filters)
        if not selector.values and selector.frames is None:
            raise DatasetError("Say which rows to change with a filter, such as annotation_id= or video_id=.")
        for video_id in self._videos_for(selector):
            table = self.rows(video_id)
            if (chosen := selector.matches_objects(table)).any():
                yield video_id, table, chosen

    def _check_again(self, video_id: str, table: pa.Table, rules: Sequence[Rule], outcome: str, *views: View) -> None:
        rows = Rows(table, self.metadata(video_id), None, {view.view_id: view for view in views})
        raise_errors(check_rows(rows, rules), outcome)

    def _views_named_in(self, table: pa.Table) -> dict[str, View]:
        views = {}
        for view_id in table["view_id"].unique().drop_null().to_pylist():
            if (view := self.find_view(view_id)) is None:
                raise DatasetError(f"The rows name an unknown view, {view_id!r}. {suggest(view_id, self.views())}")
            views[view_id] = view
        return views

    def _check_ids_are_free(self, ids: Integers) -> None:
        if not len(ids):
            return
        used, order = repeated(ids), np.argsort(ids)
        ordered = ids[order]
        for video_id in self._may_hold(ids):
            if len(held := self._ids_in(video_id, (int(ids.min()), int(ids.max())))):
                used[order[positions_in(ordered, held)]] = True
        if used.any():
            raise DatasetError(
                f"{_NOT_ADDED}: the annotation ids {some(np.unique(ids[used]).tolist(), 3)} are "
                "already in use. Leave annotation_id out to have new ones drawn."
            )

    def _may_hold(self, ids: Integers) -> Iterable[str]:
        """A lone call looks through all videos. From the second on, it pays to have all ids in memory."""
        if not self._was_given_ids:
            self._was_given_ids = True
            return self.video_ids
        if self._used_ids is None:
            used = UsedIds()
            for video_id in self.video_ids:
                used.add(video_id, self._ids_in(video_id))
            self._used_ids = used
        return self._used_ids.holders(ids)

    def _ids_in(self, video_id: str, bounds: tuple[int | None, int | None] = (None, None)) -> Integers:
        """A video's ids: at least those within the bounds."""
        location, column = self.location(video_file(video_id, TABLE)), "annotation_id"
        try:
            table = (
                self.rows(video_id)
                if video_id in self._tables
                else read_overlapping(location, {column: bounds}, [column])
            )
        except FileNotFoundError:
            table = NO_ROWS
        return np.asarray(table[column].drop_null().cast(pa.int64()), np.int64)


def _others_kept_apart(before: pa.Table, after: pa.Table, chosen: Flags) -> pa.Table:
    """Note on each row that would follow a chosen one that it was left as it was on purpose."""
    then, now = (np.asarray(pc.not_equal(settled(rows)["status"], rows["status"])) for rows in (before, after))
    if not (follows := now & ~then & ~chosen).any():
        return after
    texts = after["extra"].to_pylist()
    for at in np.flatnonzero(follows):
        extra = json.loads(texts[at] or "{}")
        texts[at] = extra_text(extra | {EXTRA_KEY: extra.get(EXTRA_KEY, {}) | {OWN_STATUS: True}})
    return after.set_column(after.column_names.index("extra"), ANNOTATION_SCHEMA.field("extra"), [texts])


def _split(table: pa.Table, counts: Mapping[str, int]) -> Iterator[tuple[str, pa.Table]]:
    start = 0
    for video_id, count in counts.items():
        yield video_id, table.slice(start, count)
        start += count


def _appended(stored: pa.Table, new: pa.Table) -> pa.Table:
    """Short last chunks are joined, or after n calls every operation would go through n chunks."""
    kept = stored.to_batches()
    tail = new.to_batches()
    length = len(new)
    while kept and len(kept[-1]) <= 2 * length and length < ROW_GROUP_SIZE // 4:
        length += len(kept[-1])
        tail.insert(0, kept.pop())
    joined = pa.Table.from_batches(tail, ANNOTATION_SCHEMA).combine_chunks()
    return pa.Table.from_batches([*kept, *joined.to_batches()], ANNOTATION_SCHEMA)


def _filled(table: pa.Table, name: str, value: str | None) -> pa.Table:
    if value is None:
        return table
    if not isinstance(value, str):
        raise DatasetError(f"{name} must be an id, not {brief(value)}.")
    if others := [x for x in table[name].unique().drop_null().to_pylist() if x != value]:
        raise DatasetError(f"{name} is {value!r}, but some rows name {some(others)}. Give it in one place.")
    return table.set_column(table.column_names.index(name), name, table[name].fill_null(value))


def _with_videos_of_views(table: pa.Table, views: Mapping[str, View]) -> pa.Table:
    """A row that names a view need not name the video too."""
    if not table["video_id"].null_count:
        return table
    positions = pc.index_in(table["view_id"], pa.array(list(views), pa.string()))
    of_views = pa.array([view.video_id for view in views.values()], pa.string()).take(positions)
    if (video_ids := pc.coalesce(table["video_id"], of_views)).null_count:
        raise DatasetError("Say which video the rows belong to: pass video_id=, or give each row a video_id.")
    return table.set_column(table.column_names.index("video_id"), "video_id", video_ids)


def _groups(column: pa.ChunkedArray) -> Iterator[tuple[str, Integers]]:
    """Each value, in the order of their first rows, with the positions of its rows."""
    if len(column):
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        yield from zip(encoded.dictionary.to_pylist(), group_positions(encoded.indices.to_numpy()), strict=True)
