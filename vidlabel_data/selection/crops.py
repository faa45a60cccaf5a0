"""What cuts images out of a video's frames: a view's fixed region, or a region that follows a track."""

from abc import ABC, abstractmethod

import numpy as np

from vidlabel_data.config.options import Follow
from vidlabel_data.frame_keys import (
    LAST_FRAME,
    CropKeys,
    VideoKeys,
    crop_key,
    crop_of,
    frame_of,
    pair,
    video_key,
    video_of,
    view_key,
    view_of,
)
from vidlabel_data.intervals import Bools, Floats, Intervals, Ints, expand, group_starts
from vidlabel_data.selection.geometry import Geometry, around
from vidlabel_data.selection.labels import Labels
from vidlabel_data.selection.negatives.negatives import Negatives
from vidlabel_data.selection.row_search import RowSearch
from vidlabel_data.selection.rows import Rows
from vidlabel_data.selection.tracks.identity import objects_within_tracks
from vidlabel_data.selection.views import ViewTable

SMOOTHING_ROWS = 7  # a followed crop's size is the mean over this many boxes before and after


class Crops(ABC):
    """Columns with one entry for each crop, and what a crop shows at a frame."""

    tag: Ints  # tells the crops of one view apart, in any selection
    track: Ints | None = None
    windows: Intervals[CropKeys]
    annotated: Intervals[CropKeys]
    certain: Intervals[CropKeys]  # as in `Labels`
    is_corrected = False  # whether the first releases made other crops of the same labels

    def __init__(self, views: ViewTable, labels: Labels, view: Ints) -> None:
        self._views, self._labels = views, labels
        self.view, self.video, self.image_size = view, views.video[view], views.geometry.image_size[view]

    def __len__(self) -> int:
        return len(self.view)

    def video_keys(self, keys: CropKeys) -> VideoKeys:
        return video_key(self.video[crop_of(keys)], frame_of(keys))

    def view_ids(self, crops: Ints) -> list[str | None]:
        ids = self._views.ids
        return [ids[view] if ids else None for view in self.view[crops].tolist()]

    def geometry(self, keys: CropKeys) -> Geometry:
        return self._views.geometry.take(self.view[crop_of(keys)])

    def markers_over(self, first: CropKeys, last: CropKeys) -> tuple[Ints, Ints]:
        """Pairs of a range's position and a marker that touches it."""
        return self._labels.markers_over(self.view[crop_of(first)], frame_of(first), frame_of(last))

    def unfit_for_background(self) -> Intervals[CropKeys]:
        """Where a filter removed a marker, and in a view whose gaps someone searched, the frames that they did not."""
        windows, negatives = self.windows, self._labels.negatives
        if negatives is None:
            return windows.take(np.zeros(0, np.int64))
        lost, crop = negatives.lost_markers, crop_of(windows.first)
        spans = Intervals.union(lost.key, lost.key + lost.length - 1)
        which, cut = spans.cut(self.video_keys(windows.first), self.video_keys(windows.last))
        unfit = Intervals(*(crop_key(crop[which], frame_of(x)) for x in (cut.first, cut.last)))
        return unfit.union_with(self._unsearched(windows, negatives)) if negatives.sort == "markers" else unfit

    def _unsearched(self, frames: Intervals[CropKeys], negatives: Negatives) -> Intervals[CropKeys]:
        """Once someone has said which frames of a view were searched, its other frames were not."""
        fully, partly = negatives.searched
        frames = frames.take(np.isin(self.view[crop_of(frames.first)], view_of(fully.followed_by(partly).first)))
        crop = crop_of(frames.first)
        which, cut = fully.cut(*(view_key(self.view[crop], frame_of(x)) for x in (frames.first, frames.last)))
        return frames.without(Intervals(*(crop_key(crop[which], frame_of(x)) for x in (cut.first, cut.last))))

    @abstractmethod
    def objects_at(self, keys: CropKeys) -> tuple[Ints, Ints, Floats]:
        """Triples of a key's position, an object seen there, and its box in the picture's pixels."""


class FixedCrops(Crops):
    """One crop for each view, under the view's number."""

    def __init__(self, views: ViewTable, labels: Labels) -> None:
        super().__init__(views, labels, np.arange(len(views)))
        self.tag = np.zeros(len(views), np.int64)
        self.windows, self.annotated, self.certain = (
            Intervals(CropKeys(x.first), CropKeys(x.last)) for x in (views.windows, labels.annotated, labels.certain)
        )

    def objects_at(self, keys: CropKeys) -> tuple[Ints, Ints, Floats]:
        return self._labels.objects_over(crop_of(keys), frame_of(keys), frame_of(keys))


class FollowedCrops(Crops):
    """One crop for each track that a view sees. An object without a track has a crop of one frame."""

    track: Ints

    def __init__(
        self, views: ViewTable, labels: Labels, follow: Follow, followed: Bools, *, as_released: bool = False
    ) -> None:
        """`followed` says for each vocabulary label whether its objects are followed."""
        objects = labels.objects
        every = np.arange(len(views))
        view, row, _ = labels.objects_over(every, np.zeros_like(every), np.full_like(every, LAST_FRAME))
        keep = followed[objects.label[row]]
        view, row = view[keep], row[keep]

        identity = np.where(objects.track[row] >= 0, objects.track[row], 2**31 + row)
        order = np.lexsort((row, identity, objects.view[row], view))
        view, self._row = view[order], row[order]
        firsts = group_starts(view, objects.view[self._row], identity[order])
        within = None if as_released else objects_within_tracks(objects, self._row, firsts, follow.max_gap)
        if within is not None:
            track = expand(firsts, np.diff(firsts, append=len(order)))[0]
            order, self.is_corrected = np.lexsort((within, track)), True
            self._row, firsts = self._row[order], group_starts(track, within[order])
        super().__init__(views, labels, view[firsts])
        crop = expand(firsts, np.diff(firsts, append=len(order)))[0]
        self._keys = crop_key(crop, frame_of(objects.key[self._row]))
        self._tagged_with = objects.view[self._row[firsts]]
        self.track = objects.track[self._row[firsts]].astype(np.int64)
        self.tag = objects.id[self._row[firsts]]

        self.annotated = self._boxed = Intervals.union(self._keys, self._keys)
        if labels.negatives and labels.negatives.sort == "markers":
            self.annotated = self._boxed.without(self._of_unknown_behaviour(labels.negatives))
            self.is_corrected |= not self.annotated.equals(self._boxed)
        if labels.negatives and len(unreviewed := labels.negatives.unreviewed_markers):
            self.annotated = self.annotated.without(self._under(unreviewed))
        self.certain = self.annotated
        present = Intervals.union(self._keys, self._keys, bridge=min(follow.max_gap, 2**30))
        owner = crop_of(present.first)
        which, cut = views.windows.cut(
            *(view_key(self.view[owner], frame_of(x)) for x in (present.first, present.last))
        )
        self.windows = Intervals(*(crop_key(owner[which], frame_of(x)) for x in (cut.first, cut.last)))

        (x0, y0, x1, y1), (width, height) = objects.box[self._row].astype(np.float64).T, views.geometry.image_size[0]
        snug = np.maximum(x1 - x0, (y1 - y0) * width / height)
        widths = np.maximum(_moving_mean(snug, present.index_of(self._keys)) * follow.scale, snug)
        self._centres = np.column_stack([x0 + x1, y0 + y1]) / 2
        self._widths = np.full_like(snug, follow.size) if follow.size else widths

    def geometry(self, keys: CropKeys) -> Geometry:
        """Between two boxes, the crop glides."""
        before = np.searchsorted(self._keys, keys, side="right") - 1
        after = np.searchsorted(self._keys, keys)
        share = (keys - self._keys[before]) / np.maximum(self._keys[after] - self._keys[before], 1)
        centres = self._centres[before] + (self._centres[after] - self._centres[before]) * share[:, None]
        widths = self._widths[before] + (self._widths[after] - self._widths[before]) * share
        return around(centres, widths, super().geometry(keys))

    def objects_at(self, keys: CropKeys) -> tuple[Ints, Ints, Floats]:
        """The followed object alone, in the frames where it has a box."""
        query = np.flatnonzero(self._boxed.contains(keys))
        row = self._row[np.searchsorted(self._keys, keys[query])]
        return query, row, self._labels.seen_boxes(self.view[crop_of(keys[query])], row)[1]

    def markers_over(self, first: CropKeys, last: CropKeys) -> tuple[Ints, Ints]:
        """The scene's markers and the followed track's own."""
        query, row = super().markers_over(first, last)
        crop = crop_of(first)
        whose = self.view[crop], self._tagged_with[crop].astype(np.int64), self.track[crop]
        own_query, own = self._labels.track_markers_over(*whose, frame_of(first), frame_of(last))
        return np.append(query, own_query), np.append(row, own)

    def _of_unknown_behaviour(self, negatives: Negatives) -> Intervals[CropKeys]:
        """The frames without a marker where one of the track's may be missing."""
        boxed, spans = self._boxed, self._spans
        (video, track, first, last), unknown = self._stretches(), self._under(negatives.lost_markers)
        if subjects := self._labels.subjects:
            strays, is_another = subjects.strays, np.isin(pair(video, track), subjects.known_tracks)
            query, row = RowSearch(strays, np.arange(len(strays)), [video_of(strays.key)]).over([video], first, last)
            unknown = unknown.union_with(spans(strays, query[~is_another[query]], row[~is_another[query]]))
        unknown = unknown.union_with(self._unsearched(boxed, negatives))
        if not len(unknown):
            return unknown
        return unknown.without(spans(self._labels.markers, *self.markers_over(boxed.first, boxed.last)))

    def _under(self, markers: Rows) -> Intervals[CropKeys]:
        """The frames of each crop that these markers cover, if they are its track's or the scene's."""
        video, track, first, last = self._stretches()
        search = RowSearch(markers, np.arange(len(markers)), [video_of(markers.key), markers.track])
        own, scene = (
            self._spans(markers, *search.over([video, x], first, last)) for x in (track, np.full_like(track, -1))
        )
        return own.union_with(scene)

    def _stretches(self) -> tuple[Ints, Ints, Ints, Ints]:
        """The video, track, first and last frame of each stretch of frames with a box."""
        crop = crop_of(self._boxed.first)
        return self.video[crop], self.track[crop], frame_of(self._boxed.first), frame_of(self._boxed.last)

    def _spans(self, markers: Rows, stretch: Ints, row: Ints) -> Intervals[CropKeys]:
        begin = crop_key(crop_of(self._boxed.first)[stretch], frame_of(markers.key[row]))
        return Intervals.union(begin, CropKeys(begin + markers.length[row] - 1))


def _moving_mean(values: Floats, stretch: Ints) -> Floats:
    # Summed neighbour by neighbour: a running total would make a crop depend on the rounding of other tracks.
    total, count = values.copy(), np.ones_like(values)
    for distance in range(1, SMOOTHING_ROWS + 1):
        same = stretch[distance:] == stretch[:-distance]
        total[distance:] += values[:-distance] * same
        total[:-distance] += values[distance:] * same
        count[distance:] += same
        count[:-distance] += same
    return total / count
