"""Objects and markers, and which of them a source sees."""

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.selection.classes import Classes
from vidlabel_data.selection.intervals import Bools, Intervals, Ints, expand, frame_key, frame_of, owner_of
from vidlabel_data.selection.options import DatasetOptions
from vidlabel_data.selection.placement import REGION
from vidlabel_data.selection.rows import BOX, MARKER, MASK, WHOLE_FRAME, Reading, Rows
from vidlabel_data.selection.sources import Sources


class Labels:
    """The selection's rows. Views share them: a row is matched to a source only when a sample asks."""

    def __init__(self, reading: Reading, sources: Sources, classes: Classes, options: DatasetOptions) -> None:
        self._sources, self._min_visibility = sources, options.min_visibility
        rows, (copy, original, copy_view) = reading.rows, reading.copies.T
        if sources.view_ids is None and len(copy):
            rows = rows.take(~np.isin(rows.id, copy[np.isin(original, rows.id)]))
        is_marker = rows.kind == MARKER
        markers, shapes = rows.take(is_marker), rows.take(~is_marker)

        only_markers = not len(shapes) or options.classes == "markers"
        self.annotated = self._frames_with(markers if only_markers else shapes)

        objects, aliases = _one_row_per_object(shapes)
        # A followed object need not be a class: a behaviour classifier follows animals.
        self.objects = objects if options.follow else objects.take((classes.of_label >= 0)[objects.label])
        self.markers = markers.take((classes.of_label >= 0)[markers.label])
        self._markers_by_length = _by_length(self.markers)

        original = _replaced(original, *aliases)
        self._originals = np.unique(original)
        copied = np.unique(frame_key(np.searchsorted(self._originals, original), copy_view))
        self._copied = Intervals(copied, copied)

    def objects_at(self, source: Ints, frame: Ints) -> tuple[Ints, Ints]:
        """Pairs of a query's position and an object in that frame of that source's video."""
        keys = frame_key(self._sources.video[source], frame)
        begin = np.searchsorted(self.objects.key, keys)
        return expand(begin, np.searchsorted(self.objects.key, keys, side="right") - begin)

    def seen_boxes(self, source: Ints, row: Ints) -> tuple[Bools, NDArray[np.float64]]:
        """Whether each source sees its object, and the object's box in source pixels, cut if need be."""
        sources, boxes = self._sources, self.objects.box[row].astype(np.float64)
        seen = self._takes(self.objects, source, row)
        inherited = self.objects.view[row] == WHOLE_FRAME
        cuts = np.where(inherited, sources.cuts_inherited[source], sources.cuts_own[source])
        if cuts.any():
            region = sources.placement[source, REGION]
            low, high = region[:, [0, 1, 0, 1]], (region[:, :2] + region[:, 2:])[:, [0, 1, 0, 1]]
            cut = np.clip(boxes, low, high)
            area = _area(cut)
            seen &= ~cuts | ((area > 0) & (area >= self._min_visibility * _area(boxes)))
            boxes = np.where(cuts[:, None], cut, boxes)
        return seen, boxes

    def markers_over(self, source: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """Pairs of a query's position and a marker that its source sees in frames `first` to `last`."""
        video = self._sources.video[source]
        low, high = frame_key(video, first), frame_key(video, last)
        queries, rows = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for members, keys, longest in self._markers_by_length:
            begin = np.searchsorted(keys, low - longest + 1)
            query, member = expand(begin, np.searchsorted(keys, high, side="right") - begin)
            row = members[member]
            keep = (keys[member] + self.markers.length[row] > low[query]) & self._takes(
                self.markers, source[query], row
            )
            queries.append(query[keep])
            rows.append(row[keep])
        return np.concatenate(queries), np.concatenate(rows)

    def _takes(self, rows: Rows, source: Ints, row: Ints) -> Bools:
        sources = self._sources
        if sources.view_ids is None:
            return np.ones(len(row), bool)
        view = rows.view[row]
        inherited = (view == WHOLE_FRAME) & sources.inherits[source]
        inherited &= sources.allowed[sources.allowed_rule[source], rows.label[row]]
        if len(self._originals):
            ids = rows.id[row]
            original = np.minimum(np.searchsorted(self._originals, ids), len(self._originals) - 1)
            inherited &= (self._originals[original] != ids) | ~self._copied.contains(frame_key(original, source))
        taken: Bools = inherited | (view == source)
        return taken

    def _frames_with(self, rows: Rows) -> Intervals:
        """The frames in which each source takes a row, whatever its label or place, or is fully labelled."""
        sources, last = self._sources, rows.key + rows.length - 1
        if sources.view_ids is None:
            return Intervals.union(rows.key, last)
        whole = Intervals.union(rows.key[rows.view == WHOLE_FRAME], last[rows.view == WHOLE_FRAME])
        heirs = np.flatnonzero(sources.inherits)
        video = sources.video[heirs]
        heir, first_key, last_key = whole.cut(frame_key(video, 0), frame_key(video, 2**31))
        own = (rows.view >= 0) & (rows.view < len(sources))
        own[own] = sources.video[rows.view[own]] == owner_of(rows.key[own])
        owner = np.append(heirs[heir], rows.view[own])
        vouched = sources.windows.take(sources.is_fully_labelled[owner_of(sources.windows.first)])
        return Intervals.union(
            np.append(frame_key(owner, frame_of(np.append(first_key, rows.key[own]))), vouched.first),
            np.append(frame_key(owner, frame_of(np.append(last_key, last[own]))), vouched.last),
        )


def _one_row_per_object(shapes: Rows) -> tuple[Rows, tuple[Ints, Ints]]:
    """Give each box row the mask of its track's mask row. Also returns the ids: of those masks, of the boxes."""
    masked_frames = shapes.key[shapes.kind == MASK]
    tracked = np.flatnonzero((shapes.track >= 0) & Intervals(masked_frames, masked_frames).contains(shapes.key))
    columns = [column[tracked] for column in (shapes.kind, shapes.track, shapes.view, shapes.key)]
    order = tracked[np.lexsort(columns)]
    box, mask = order[:-1], order[1:]
    pair = (shapes.kind[box] == BOX) & (shapes.kind[mask] == MASK)
    for column in (shapes.key, shapes.view, shapes.track):
        pair &= column[box] == column[mask]
    box, mask = box[pair], mask[pair]
    shapes.mask_row[box] = shapes.mask_row[mask]
    keep = np.ones(len(shapes), bool)
    keep[mask] = False
    return shapes.take(keep), (shapes.id[mask], shapes.id[box])


def _replaced(values: Ints, old: Ints, new: Ints) -> Ints:
    if not len(old):
        return values
    order = np.argsort(old)
    nearest = order[np.minimum(np.searchsorted(old, values, sorter=order), len(old) - 1)]
    return np.where(old[nearest] == values, new[nearest], values)


def _by_length(markers: Rows) -> list[tuple[Ints, Ints, int]]:
    """Group markers of like length, so that a long one does not widen the search among short ones."""
    magnitude = np.log2(np.maximum(markers.length, 1)).astype(int) // 4
    groups = [np.flatnonzero(magnitude == value) for value in np.unique(magnitude)]
    return [(members, markers.key[members], int(markers.length[members].max())) for members in groups]


def _area(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
