"""Objects and markers, and which of them a view sees."""

from dataclasses import replace

import numpy as np

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.frame_keys import (
    LAST_FRAME,
    ViewKeys,
    frame_of,
    pair,
    video_key,
    video_of,
    view_key,
    view_of,
)
from vidlabel_data.intervals import Bools, Floats, Intervals, Ints, expand
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.classes import Classes
from vidlabel_data.selection.geometry import Geometry, cut_boxes
from vidlabel_data.selection.negatives.doubts import Frames, parts_of_like_sum, where_tagged
from vidlabel_data.selection.negatives.negatives import Negatives
from vidlabel_data.selection.row_search import RowSearch
from vidlabel_data.selection.rows import MARKER, MASK, WHOLE_FRAME, ReleaseRows, Rows
from vidlabel_data.selection.tracks.subjects import with_subjects
from vidlabel_data.selection.views import ViewTable
from vidlabel_data.spec.objects import side_by_side, touch


class Labels:
    """The selection's rows. Views share them: a row is matched to a view only when a sample asks.

    `as_released` leaves out the corrections of the first releases' rules, and `is_corrected` says if one applied.
    """

    annotated: Frames  # those that `frames: annotated` admits
    certain: Frames  # those whose `annotated` is true: the same, unless a view has `allowed_labels`

    def __init__(
        self,
        choice: Choice,
        read: ReleaseRows,
        views: ViewTable,
        classes: Classes,
        options: DatasetOptions,
        *,
        as_released: bool = False,
    ) -> None:
        self._views, self._min_visibility = views, options.min_visibility
        rows, (copy, original, copy_view) = read.rows, read.copies.T
        if views.ids is None and len(copy):
            rows = rows.take(~np.isin(rows.id, copy[np.isin(original, rows.id)]))
        is_marker = rows.kind == MARKER
        markers, shapes = rows.take(is_marker), rows.take(~is_marker)

        objects, aliases, self.is_corrected = _one_row_per_object(shapes, as_released)
        hidden = objects.take(objects.is_ignored & (not options.ignored))
        if not options.ignored:
            objects = objects.take(~objects.is_ignored)
        # An object need not be a class if its track's markers are what is learnt, or if it is to be ignored.
        is_class = classes.of_label >= 0
        is_target = is_class | bool(options.follow or options.track_labels)
        self.objects = objects.take(is_target[objects.label] | objects.is_ignored)
        self.markers = markers.take(is_class[markers.label])
        self.subjects = None
        if options.follow and not as_released:
            names = options.follow.labels or choice.release.vocab.names
            self.subjects = with_subjects(choice, self.markers, objects, np.isin(choice.release.vocab.names, names))
            self.is_corrected |= self.subjects is not None
            self.markers = self.subjects.markers if self.subjects else self.markers
        is_of_a_track = (self.markers.track >= 0) & (options.follow is not None)
        self._marker_search = self._search(self.markers, np.flatnonzero(~is_of_a_track))
        own = self.markers.take(is_of_a_track)
        self._track_search = RowSearch(
            self.markers, np.flatnonzero(is_of_a_track), [video_of(own.key), own.view, own.track]
        )
        self._object_search = None  # without tags, the objects' own order serves
        if views.ids is not None and (self.objects.view != WHOLE_FRAME).any():
            self._object_search = self._search(self.objects, np.arange(len(self.objects)))

        original = _replaced(original, *aliases)
        self._originals = np.unique(original)
        copied = np.unique(pair(np.searchsorted(self._originals, original), copy_view))
        self._copied = Intervals(copied, copied)

        only_markers = not len(shapes) or (options.classes == "markers" and not options.track_labels)
        with_rows = self._frames_with(markers if only_markers else objects)
        self.annotated = with_rows.union_with(views.windows.take(views.is_fully_labelled[view_of(views.windows.first)]))
        self.certain, self.negatives = self.annotated, None
        if as_released:
            return
        self.negatives = negatives = Negatives(choice, views, is_class, options, self.objects, self.markers, read)
        if options.follow:
            return
        if negatives.sort == "markers" and not only_markers:  # other boxes must not hide the markers
            with_rows = with_rows.union_with(self._frames_with(self.markers))
        elif negatives.sort == "objects" and only_markers:
            with_rows = self._frames_with(objects)
        served = self.objects_over if negatives.sort == "objects" else self.markers_over
        released, self.annotated = self.annotated, negatives.annotated(with_rows, read.lost, hidden, served)
        self.annotated = negatives.reviewed(self.annotated)
        self.certain = negatives.certain(self.annotated, served)
        if options.together and options.together.by == "crop":  # each member shows only a part of the view
            self.certain = negatives.whole(self.certain, read.lost, hidden)
        self.is_corrected |= not self.annotated.equals(released)

    def objects_over(self, view: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints, Floats]:
        """Triples of a query's position, an object that its view sees in these frames, and its box. In that order."""
        views, keys = self._views, self.objects.key
        begin = np.searchsorted(keys, video_key(views.video[view], first))
        counts = np.searchsorted(keys, video_key(views.video[view], last), side="right") - begin
        found = []
        # A view may inherit few of its video's objects, so only so many are paired with it at once.
        for part in parts_of_like_sum(counts if self._object_search is None else counts * views.inherits[view]):
            if self._object_search is None:
                query, row = expand(begin[part], counts[part])
            else:
                query, row = self._candidates(self._object_search, view[part], first[part], last[part])
                order = np.lexsort((row, query))
                query, row = query[order], row[order]
            seen, boxes = self.seen_boxes(view[part][query], row)
            found.append((query[seen] + part.start, row[seen], boxes[seen]))
        query, row, boxes = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        return query, row, boxes

    def seen_boxes(self, view: Ints, row: Ints) -> tuple[Bools, Floats]:
        """Whether each view sees its object, and the object's box in the picture's pixels, cut if need be."""
        views, boxes = self._views, self.objects.box[row].astype(np.float64)
        seen = self._takes(self.objects, view, row)
        inherited = self.objects.view[row] == WHOLE_FRAME
        cuts = np.where(inherited, views.cuts_inherited[view], views.cuts_own[view])
        if cuts.any():
            is_left, cut = self.cut_to(views.geometry.take(view), row)
            seen &= ~cuts | is_left
            boxes = np.where(cuts[:, None], cut, boxes)
        return seen, boxes

    def cut_to(self, shown: Geometry, row: Ints) -> tuple[Bools, Floats]:
        """Whether enough of each object lies in its region, and that part of its box."""
        return cut_boxes(self.objects.box[row], shown, self._min_visibility)

    def markers_over(self, view: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """Pairs of a query's position and a marker that its view sees in frames `first` to `last`.

        If crops follow tracks, these are only the scene's markers, which have no track.
        """
        return self._taken_markers(view, *self._candidates(self._marker_search, view, first, last))

    def track_markers_over(self, view: Ints, tag: Ints, track: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """`markers_over`, for the markers of a followed track. `tag` is the view that its rows are tagged with."""
        return self._taken_markers(view, *self._track_search.over([self._views.video[view], tag, track], first, last))

    def _taken_markers(self, view: Ints, query: Ints, row: Ints) -> tuple[Ints, Ints]:
        keep = self._takes(self.markers, view[query], row)
        return query[keep], row[keep]

    def _search(self, rows: Rows, members: Ints) -> RowSearch:
        video = video_of(rows.key[members])
        return RowSearch(rows, members, [video] if self._views.ids is None else [video, rows.view[members]])

    def _candidates(self, search: RowSearch, view: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """Each view's own rows, and those that it may inherit."""
        video = self._views.video[view]
        if self._views.ids is None:
            return search.over([video], first, last)
        query, row = search.over([video, view], first, last)
        heirs = np.flatnonzero(self._views.inherits[view])
        heir, inherited = search.over([video[heirs], np.full(len(heirs), WHOLE_FRAME)], first[heirs], last[heirs])
        return np.append(query, heirs[heir]), np.append(row, inherited)

    def _takes(self, rows: Rows, view: Ints, row: Ints) -> Bools:
        views = self._views
        if views.ids is None:
            return np.ones(len(row), bool)
        tagged_with = rows.view[row]
        inherited = (tagged_with == WHOLE_FRAME) & views.inherits[view]
        inherited &= views.allowed[views.allowed_rule[view], rows.label[row]]
        if len(self._originals):
            ids = rows.id[row]
            original = np.minimum(np.searchsorted(self._originals, ids), len(self._originals) - 1)
            inherited &= (self._originals[original] != ids) | ~self._copied.contains(pair(original, view))
        taken: Bools = inherited | (tagged_with == view)
        return taken

    def _frames_with(self, rows: Rows) -> Frames:
        """The frames in which each view takes a row, whatever its label or place."""
        views, last = self._views, rows.key + rows.length - 1
        if views.ids is None:  # each has the number of its video
            return Intervals.union(ViewKeys(rows.key), ViewKeys(last))
        whole = Intervals.union(rows.key[rows.view == WHOLE_FRAME], last[rows.view == WHOLE_FRAME])
        heirs = np.flatnonzero(views.inherits)
        heir, cut = whole.cut(video_key(views.video[heirs], 0), video_key(views.video[heirs], LAST_FRAME))
        inherited = Intervals(*(view_key(heirs[heir], frame_of(x)) for x in (cut.first, cut.last)))
        return inherited.union_with(where_tagged(rows, views))


def _one_row_per_object(shapes: Rows, as_released: bool) -> tuple[Rows, tuple[Ints, Ints], bool]:
    """Give each box row the mask of its track's mask row, if that has its label and touches it.

    Also returns the ids of those masks and of the boxes, and whether any others were kept apart.
    """
    masked_frames = shapes.key[shapes.kind == MASK]
    tracked = np.flatnonzero((shapes.track >= 0) & Intervals(masked_frames, masked_frames).contains(shapes.key))
    box, mask = side_by_side(tracked, shapes.kind == MASK, [shapes.track, shapes.view, shapes.key])
    is_one = as_released | ((shapes.label[box] == shapes.label[mask]) & touch(shapes.box[box], shapes.box[mask]))
    box, mask = box[is_one], mask[is_one]
    if len(box):  # the rows are matched again for an old state
        shapes = replace(shapes, mask_row=shapes.mask_row.copy(), is_ignored=shapes.is_ignored.copy())
    shapes.mask_row[box] = shapes.mask_row[mask]
    shapes.is_ignored[box] |= shapes.is_ignored[mask]
    keep = np.ones(len(shapes), bool)
    keep[mask] = False
    return shapes.take(keep), (shapes.id[mask], shapes.id[box]), not is_one.all()


def _replaced(values: Ints, old: Ints, new: Ints) -> Ints:
    if not len(old):
        return values
    order = np.argsort(old)
    nearest = order[np.minimum(np.searchsorted(old, values, sorter=order), len(old) - 1)]
    return np.where(old[nearest] == values, new[nearest], values)
