"""Left out is not empty: the frames in which a view would serve nothing, although a row says that it shows something.

Such a row was filtered out, is ignored, or is not the view's to take.
"""

from collections.abc import Callable

import numpy as np

from vidlabel_data.frame_keys import ViewKeys, frame_of, video_key, video_of, view_key, view_of
from vidlabel_data.intervals import Floats, Intervals, Ints, expand, group_starts
from vidlabel_data.selection.geometry import cut_boxes
from vidlabel_data.selection.rows import Rows
from vidlabel_data.selection.views import ViewTable

Frames = Intervals[ViewKeys]
Search = Callable[[Ints, Ints, Ints], tuple[Ints, Ints] | tuple[Ints, Ints, Floats]]
_PAIRS_AT_ONCE = 1 << 16


def where_rows_lie(frames: Frames, rows: Rows, views: ViewTable) -> Frames:
    """Those of the frames in which the view's video has one of the rows, in any place."""
    view, spans = view_of(frames.first), Intervals.union(rows.key, rows.key + rows.length - 1)
    which, cut = spans.cut(*(video_key(views.video[view], frame_of(x)) for x in (frames.first, frames.last)))
    return Intervals(*(view_key(view[which], frame_of(x)) for x in (cut.first, cut.last)))


def where_tagged(rows: Rows, views: ViewTable) -> Frames:
    """The frames in which each view has one of the rows as its own."""
    own = (rows.view >= 0) & (rows.view < len(views.ids or ()))
    own[own] = views.video[rows.view[own]] == video_of(rows.key[own])
    first = view_key(rows.view[own], frame_of(rows.key[own]))
    return Intervals.union(first, ViewKeys(first + rows.length[own] - 1))


def where_objects_show(frames: Frames, rows: Rows, views: ViewTable, min_visibility: float) -> Frames:
    """Those of the frames in which the view's picture holds enough of one of these objects."""
    keys = where_rows_lie(frames, rows, views).members()
    in_video = video_key(views.video[view_of(keys)], frame_of(keys))
    begin, shows = np.searchsorted(rows.key, in_video), np.zeros(len(keys), bool)
    counts = np.searchsorted(rows.key, in_video, side="right") - begin
    for part in parts_of_like_sum(counts):
        query, row = expand(begin[part], counts[part])
        view = view_of(keys[part][query])
        is_enough = cut_boxes(rows.box[row], views.geometry.take(view), min_visibility)[0]
        shows[part.start + query[is_enough | ~views.cuts_inherited[view]]] = True
    return Intervals.union(keys[shows], keys[shows])


def where_served(frames: Frames, rows: Rows, over: Search) -> Frames:
    """The spans of the rows that `over`, a search of `Labels`, finds in these frames."""
    view = view_of(frames.first)
    query, row = over(view, frame_of(frames.first), frame_of(frames.last))[:2]
    first = view_key(view[query], frame_of(rows.key[row]))
    return Intervals.union(first, ViewKeys(first + rows.length[row] - 1))


def parts_of_like_sum(counts: Ints) -> list[slice]:
    """At least one."""
    starts = group_starts(np.cumsum(counts) // _PAIRS_AT_ONCE).tolist() or [0]
    return list(map(slice, starts, [*starts[1:], len(counts)]))
