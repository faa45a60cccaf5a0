"""What `annotated` speaks of in a selection, objects or markers, and on which frames it is true."""

from functools import cache, partial

import numpy as np

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import warn
from vidlabel_data.frame_keys import view_key, view_of
from vidlabel_data.intervals import Bools, Intervals
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.classes import labels_in_use
from vidlabel_data.selection.negatives.doubts import (
    Frames,
    Search,
    where_objects_show,
    where_rows_lie,
    where_served,
    where_tagged,
)
from vidlabel_data.selection.negatives.searched import Searched, searched_frames
from vidlabel_data.selection.rows import MARKER, WHOLE_FRAME, ReleaseRows, Rows
from vidlabel_data.selection.views import ViewTable
from vidlabel_data.spec.labelled import Sort

_NO_FRAMES = Intervals(view_key([], []), view_key([], []))


class Negatives:
    sort: Sort

    def __init__(
        self,
        choice: Choice,
        views: ViewTable,
        is_class: Bools,
        options: DatasetOptions,
        objects: Rows,
        markers: Rows,
        read: ReleaseRows,
    ) -> None:
        """`objects` and `markers` are those that samples hold."""
        lost, unreviewed = read.lost, read.unreviewed
        self._views, self._min_visibility = views, options.min_visibility
        used = cache(partial(labels_in_use, choice.release))
        classes = {name for name, is_one in zip(choice.release.vocab.names, is_class, strict=True) if is_one}
        self._is_target = is_class | options.track_labels

        only_markers = options.classes == "markers" or options.kinds == ["marker"]
        if options.track_labels or (not only_markers and is_class[objects.label].any()):
            self.sort = "objects"
        elif only_markers or len(markers):
            self.sort = "markers"
            if not only_markers and len(self._objects_among(lost)):
                warn(
                    "The row filters leave no box or mask of the classes, so `annotated` speaks of markers alone, "
                    "and a frame without boxes may show objects. If that is meant, set classes to 'markers'."
                )
        else:  # these videos have no row of any class, so the rest of the release tells
            self.sort = "markers" if classes & used()["markers"] and not classes & used()["objects"] else "objects"

        other: Sort = "markers" if self.sort == "objects" else "objects"
        self._rows = objects if self.sort == "objects" else markers
        self.lost_markers = lost.take((lost.kind == MARKER) & is_class[lost.label])
        self.unreviewed_markers = unreviewed.take((unreviewed.kind == MARKER) & is_class[unreviewed.label])
        self._unreviewed_objects = self._objects_among(unreviewed.take(~unreviewed.is_ignored | options.ignored))
        self.searched = Searched(_NO_FRAMES, _NO_FRAMES)
        if self.sort == "markers" or not options.follow:
            wanted = classes | used()["objects"] if options.track_labels and _has_notes(choice, views) else classes
            self.searched = searched_frames(choice, views, self.sort, wanted, lambda: used()[other] - used()[self.sort])

    def annotated(self, with_rows: Frames, lost: Rows, ignored: Rows, served: Search) -> Frames:
        """The frames with rows and those that were searched, but none that would pass for empty and may not be."""
        unserved = [self._objects_among(lost), ignored] if self.sort == "objects" else [self.lost_markers]
        if self._views.ids is not None:
            unserved.append(self._rows.take(self._rows.view != WHOLE_FRAME))
        frames = with_rows.union_with(self.searched.fully)
        frames = self._without_emptied(frames, unserved, served, frames.intersection(self.searched.partly))
        if self._views.ids is None or not len(apart := frames.take(~self._views.inherits[view_of(frames.first)])):
            return frames
        # These views take no row of the whole frame.
        left = self._without_emptied(apart, [self._rows.take(self._rows.view == WHOLE_FRAME)], served, _NO_FRAMES)
        return frames.without(apart.without(left))

    def reviewed(self, frames: Frames) -> Frames:
        """Less those that lost a prediction to `reviewed`, whatever else they hold."""
        if len(objects := self._unreviewed_objects):
            frames = frames.without(where_objects_show(frames, objects, self._views, self._min_visibility))
        if len(markers := self.unreviewed_markers):
            frames = frames.without(self._markers_shown(frames, markers))
        return frames

    def certain(self, annotated: Frames, served: Search) -> Frames:
        """Less the frames that `allowed_labels` has emptied of a class. They are samples still, as they always were."""
        barred = self._rows.take(np.any(~self._views.allowed, axis=0).take(self._rows.label))
        return self._without_emptied(annotated, [barred], served, _NO_FRAMES)

    def whole(self, frames: Frames, lost: Rows, ignored: Rows) -> Frames:
        """Those that have lost no object, so that any part of the picture is known too."""
        for rows in (self._objects_among(lost), ignored) if self.sort == "objects" else ():
            frames = frames.without(self._shown(frames, rows))
        return frames

    def _without_emptied(self, frames: Frames, unserved: list[Rows], served: Search, unsearched: Frames) -> Frames:
        suspect, unserved = unsearched, [rows for rows in unserved if len(rows)]
        for rows in unserved:
            suspect = suspect.union_with(where_rows_lie(frames, rows, self._views))
        if not len(suspect):
            return frames
        empty = suspect.without(where_served(suspect, self._rows, served))
        frames = frames.without(empty.intersection(unsearched))
        for rows in unserved:
            frames = frames.without(self._shown(empty, rows))
        return frames

    def _objects_among(self, rows: Rows) -> Rows:
        return rows.take((rows.kind != MARKER) & (self._is_target[rows.label] | rows.is_ignored))

    def _shown(self, frames: Frames, rows: Rows) -> Frames:
        if self.sort == "objects":
            return where_objects_show(frames, rows, self._views, self._min_visibility)
        return self._markers_shown(frames, rows)

    def _markers_shown(self, frames: Frames, rows: Rows) -> Frames:
        views = self._views
        # A marker has no place. One of another view, such as the next arena, says nothing of this one's region.
        shown = where_rows_lie(frames, rows.take(rows.view == WHOLE_FRAME), views)
        shown = shown.union_with(where_rows_lie(frames.take(~views.has_region[view_of(frames.first)]), rows, views))
        return shown.union_with(frames.intersection(where_tagged(rows, views)))


def _has_notes(choice: Choice, views: ViewTable) -> bool:
    return bool(views.is_fully_labelled.any() or (choice.stored and choice.stored.has_marks))
