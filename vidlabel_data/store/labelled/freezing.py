"""A release's copy of a view of labelled frames. It vouches for no frame with a row that the release lacks."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.errors import DatasetError
from vidlabel_data.files.locations import exists
from vidlabel_data.intervals import Intervals
from vidlabel_data.spec.keypoints import read_field
from vidlabel_data.spec.labelled import Labelled, Ranges, Sort, as_intervals, ranges_of
from vidlabel_data.spec.view import View
from vidlabel_data.store.compiled import Compiled
from vidlabel_data.store.filters import RowSelector
from vidlabel_data.store.folder import TABLE, Folder, video_file
from vidlabel_data.store.parquet import read_overlapping

LeftOut = dict[Sort, dict[str, Ranges]]
_FILTERS = {"statuses": "status", "origins": "origin", "kinds": "kind", "view_ids": "view_id"}


def frames_of(rows: pa.Table) -> LeftOut:
    """Where these rows lie. A rejected row says that nothing is there, so it does not count."""
    rows = rows.select(["kind", "label", "start_frame", "end_frame"]).filter(pc.not_equal(rows["status"], "rejected"))
    is_marker, found = np.asarray(pc.equal(rows["kind"], "marker")), LeftOut()
    sorts: dict[Sort, pa.Table] = {"markers": rows.filter(is_marker), "objects": rows.filter(~is_marker)}
    for sort, of_sort in sorts.items():
        for label in sorted(of_sort["label"].unique().to_pylist()):
            own = of_sort.filter(pc.equal(of_sort["label"], label))
            spans = Intervals.union(*(own[name].to_numpy().astype(np.int64) for name in ("start_frame", "end_frame")))
            found.setdefault(sort, {})[label] = ranges_of(spans)
    return found


def beside(kept: pa.Table, removed: pa.Table) -> pa.Table:
    """The removed rows that could leave a gap between markers, or a part of a labelled frame, falsely empty."""
    is_marker, keeps_marker = (np.asarray(pc.equal(rows["kind"], "marker")) for rows in (removed, kept))
    is_in_labelled_frame = np.isin(removed["start_frame"].to_numpy(), kept["start_frame"].to_numpy()[~keeps_marker])
    is_real = np.asarray(pc.not_equal(removed["status"], "rejected"))
    return removed.filter(is_real & (is_marker | is_in_labelled_frame))


def without(view: View, left_out: LeftOut) -> View:
    """The same view if none of these frames is in it."""
    inside = _inside(view, left_out)
    return Labelled.of(view).model_copy(update={"left_out": inside}).on(view) if inside else view


def _inside(view: View, left_out: LeftOut) -> LeftOut:
    windows, inside = as_intervals(view.windows or [(0, 2**31)]), LeftOut()
    for sort, by_label in left_out.items():
        for label, ranges in by_label.items():
            if len(frames := windows.intersection(as_intervals(ranges))):
                inside.setdefault(sort, {})[label] = ranges_of(frames)
    return inside


class Hindsight:
    """For a release that kept no views: today's, less what the live rows show to be later or filtered out."""

    def __init__(self, folder: Folder, release: Compiled) -> None:
        self._folder, self._release = folder, release

    def of_live(self, views: Iterable[View]) -> list[View]:
        return [self._of_live(view) if view.is_fully_labelled else view for view in views]

    def of_locked(self, views: Iterable[View]) -> list[View]:
        """Later work must not change a locked run, so only the rows of files that the lock names count."""
        return [self._of_locked(view) if view.is_fully_labelled else view for view in views]

    def _of_live(self, view: View) -> View:
        labelled, (live, absent) = Labelled.of(view), self._live_rows(view.video_id)
        location = self._folder.location(video_file(view.video_id, TABLE))
        if not len(live) and self._counts.get(view.video_id) and not exists(location):
            raise DatasetError(
                f"Release {self._release.release_id} kept no copy of the view {view.view_id!r}, and without "
                f"{location} its empty frames cannot be told from those labelled later. Restore that file, or "
                "run `vidlabel-data add-video-table` where the dataset is whole."
            )
        if len(absent):
            released = _files(self._release.clip(view.video_id, 0, 2**31 - 1))
            later = set(_files(self._build_filter.select(absent))) - set(released)
            labelled.labelled_by = {name: x for name, x in labelled.labelled_by.items() if name not in later}
        labelled.left_out = _inside(view, frames_of(absent))
        return labelled.on(view)

    def _of_locked(self, view: View) -> View:
        if (labelled := Labelled.of(view)).left_out is not None:  # `pin` has looked already
            return view
        try:
            live, absent = self._live_rows(view.video_id)
        except DatasetError:
            return view
        if len(live) - len(absent) < self._counts.get(view.video_id, 0):  # a file has been replaced since
            return view
        is_named = np.array([name in labelled.labelled_by for name in _files(absent)], bool)
        return without(view, frames_of(absent.filter(is_named)))

    def _live_rows(self, video_id: str) -> tuple[pa.Table, pa.Table]:
        """All of them, and those that the release lacks."""
        live = self._folder.annotations(video_id=video_id)
        ids, released = live["annotation_id"].to_numpy(), self._ids
        is_held = np.searchsorted(released, ids, side="right") > np.searchsorted(released, ids)
        return live, live.filter(~is_held)

    @cached_property
    def _ids(self) -> np.ndarray:
        return np.sort(read_overlapping(self._release.table_location, {}, ["annotation_id"])[0].to_numpy())

    @cached_property
    def _counts(self) -> dict[str, int]:
        counts = read_overlapping(self._release.table_location, {}, ["video_id"])[0].value_counts()
        return {each["values"]: each["counts"] for each in counts.to_pylist()}

    @cached_property
    def _build_filter(self) -> RowSelector:
        return RowSelector({column: self._release.info.extra.get(key) for key, column in _FILTERS.items()})


def _files(rows: pa.Table) -> list[str | None]:
    """The name of the file from which each row was imported."""
    return list(pc.replace_substring_regex(read_field(rows["extra"], "source", pa.string()), "#[^#]*$", "").to_pylist())
