"""Streams: what samples are cut from. A stream is a source seen through a fixed crop or a moving one.

Both kinds answer the same questions about frame keys that streams own.
"""

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.selection.intervals import (
    Bools,
    Intervals,
    Ints,
    expand,
    frame_key,
    frame_of,
    group_starts,
    owner_of,
)
from vidlabel_data.selection.labels import Labels
from vidlabel_data.selection.options import Follow
from vidlabel_data.selection.placement import REGION, place_around
from vidlabel_data.selection.sources import Sources

SMOOTHING_ROWS = 7  # a followed crop's size is the mean over this many boxes before and after


class FixedCrops:
    """One stream for each source."""

    def __init__(self, sources: Sources, labels: Labels) -> None:
        self._sources, self._labels = sources, labels
        self.source = np.arange(len(sources))
        self.track: Ints | None = None
        self.tag = np.zeros(len(sources), np.int64)  # tells a source's streams apart, in any selection
        self.windows, self.annotated = sources.windows, labels.annotated

    def placements(self, keys: Ints) -> Ints:
        return self._sources.placement[owner_of(keys)]

    def objects_at(self, keys: Ints) -> tuple[Ints, Ints, NDArray[np.float64]]:
        """Triples of a key's position, an object seen there, and its box in source pixels."""
        source = owner_of(keys)
        query, row = self._labels.objects_at(source, frame_of(keys))
        seen, boxes = self._labels.seen_boxes(source[query], row)
        return query[seen], row[seen], boxes[seen]

    def markers_over(self, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """Pairs of a range's position and a marker that touches it."""
        return self._labels.markers_over(owner_of(first), frame_of(first), frame_of(last))


class FollowedCrops:
    """One stream for each track that a source sees. An object without a track is a stream of one frame."""

    def __init__(
        self, sources: Sources, labels: Labels, follow: Follow, followed: Bools, image: tuple[int, int]
    ) -> None:
        """`followed` says for each vocabulary label whether its objects are followed."""
        self._sources, self._labels, self._image = sources, labels, image
        objects = labels.objects
        begin = np.searchsorted(objects.key, frame_key(sources.video, 0))
        source, row = expand(begin, np.searchsorted(objects.key, frame_key(sources.video + 1, 0)) - begin)
        keep = followed[objects.label[row]] & labels.seen_boxes(source, row)[0]
        source, row = source[keep], row[keep]

        identity = np.where(objects.track[row] >= 0, objects.track[row], 2**31 + row)
        order = np.lexsort((row, identity, objects.view[row], source))
        source, self._row = source[order], row[order]
        firsts = group_starts(source, objects.view[self._row], identity[order])
        stream = expand(firsts, np.diff(firsts, append=len(order)))[0]
        self._keys = frame_key(stream, frame_of(objects.key[self._row]))
        self._view = objects.view[self._row[firsts]]
        self.source: Ints = source[firsts]
        self.track: Ints | None = objects.track[self._row[firsts]].astype(np.int64)
        self.tag: Ints = objects.id[self._row[firsts]]

        self.annotated = Intervals.union(self._keys, self._keys)
        present = Intervals.union(self._keys, self._keys, bridge=min(follow.max_gap, 2**30))
        owner = owner_of(present.first)
        shift = frame_key(self.source[owner] - owner, 0)
        which, first, last = sources.windows.cut(present.first + shift, present.last + shift)
        self.windows = Intervals(first - shift[which], last - shift[which])

        boxes = objects.box[self._row].astype(np.float64)
        snug = np.maximum(boxes[:, 2] - boxes[:, 0], (boxes[:, 3] - boxes[:, 1]) * image[0] / image[1])
        widths = np.maximum(_moving_mean(snug, present.index_of(self._keys)) * follow.scale, snug)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        self._crops = np.column_stack([centres, np.full_like(snug, follow.size) if follow.size else widths])

    def placements(self, keys: Ints) -> Ints:
        before = np.searchsorted(self._keys, keys, side="right") - 1
        after = np.searchsorted(self._keys, keys)
        progress = (keys - self._keys[before]) / np.maximum(self._keys[after] - self._keys[before], 1)
        crops = self._crops[before] + (self._crops[after] - self._crops[before]) * progress[:, None]
        bounds = self._sources.placement[self.source[owner_of(keys)], REGION]
        return place_around(crops[:, :2], crops[:, 2], bounds, self._image)

    def objects_at(self, keys: Ints) -> tuple[Ints, Ints, NDArray[np.float64]]:
        """The followed object alone, in the frames where it has a box."""
        query = np.flatnonzero(self.annotated.contains(keys))
        row = self._row[np.searchsorted(self._keys, keys[query])]
        return query, row, self._labels.seen_boxes(self.source[owner_of(keys[query])], row)[1]

    def markers_over(self, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """The scene's markers and the followed track's own."""
        assert self.track is not None
        stream, markers = owner_of(first), self._labels.markers
        query, row = self._labels.markers_over(self.source[stream], frame_of(first), frame_of(last))
        stream = stream[query]
        is_own = (markers.track[row] == self.track[stream]) & (markers.view[row] == self._view[stream])
        keep = is_own | (markers.track[row] < 0)
        return query[keep], row[keep]


Streams = FixedCrops | FollowedCrops


def _moving_mean(values: NDArray[np.float64], stretch: Ints) -> NDArray[np.float64]:
    # Summed neighbour by neighbour: a running total would make a crop depend on the rounding of other tracks.
    total, count = values.copy(), np.ones_like(values)
    for distance in range(1, SMOOTHING_ROWS + 1):
        same = stretch[distance:] == stretch[:-distance]
        total[distance:] += values[:-distance] * same
        total[:-distance] += values[distance:] * same
        count[distance:] += same
        count[:-distance] += same
    return total / count
