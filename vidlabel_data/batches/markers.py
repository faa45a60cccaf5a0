"""Which markers belong to a batch's samples, frames and objects."""

from typing import NamedTuple

import numpy as np

from vidlabel_data.frame_keys import CropKeys, pair
from vidlabel_data.intervals import Bools, Floats, Ints, group_starts
from vidlabel_data.selection.extras.column import ExtraColumn
from vidlabel_data.selection.selection import Selection


class Segments(NamedTuple):
    """The markers that touch some samples, in the order of sample, start and end."""

    sample: Ints
    row: Ints


def segments_of(selection: Selection, frames: CropKeys) -> Segments:
    """`frames` is (samples, length). A marker between two frames of a strided clip touches it too."""
    sample, row = selection.crops.markers_over(frames[:, 0], frames[:, -1])
    markers = selection.labels.markers
    order = np.lexsort((row, markers.label[row], markers.length[row], markers.key[row], sample))
    return Segments(sample[order], row[order])


def segment_times(selection: Selection, frames: CropKeys, segments: Segments) -> Floats:
    """(segments, 2): seconds from each one's sample to its first frame's start and its last frame's end."""
    markers, videos = selection.labels.markers, selection.videos
    first = markers.key[segments.row]
    origin = videos.times_at(selection.crops.video_keys(frames[segments.sample, 0]))
    bounds = videos.times_at(first), videos.ends_at(first + markers.length[segments.row] - 1)
    return np.asarray(np.column_stack(bounds) - origin[:, None])


def marker_with(column: ExtraColumn, selection: Selection, keys: CropKeys) -> Ints:
    """For each frame, the shortest of its markers that have a value, then the latest; -1 if there is none."""
    frame, row = selection.crops.markers_over(keys, keys)
    has_value, markers = column.has(row), selection.labels.markers
    frame, row = frame[has_value], row[has_value]
    order = np.lexsort((-row, markers.length[row], frame))
    best, found = order[group_starts(frame[order])], np.full(len(keys), -1)
    found[frame[best]] = row[best]
    return found


def classes_on_tracks(selection: Selection, keys: CropKeys, rows: Ints) -> Bools:
    """(objects, classes): which have a marker on each object's track, at the frame in `keys`."""
    objects, markers = selection.labels.objects, selection.labels.markers
    # Each frame is asked once, since each of its objects would otherwise meet the markers of all the others.
    frames, frame = np.unique(keys, return_inverse=True)
    at, marker = selection.crops.markers_over(CropKeys(frames), CropKeys(frames))
    at, marker = at[markers.track[marker] >= 0], marker[markers.track[marker] >= 0]
    # Each view numbers its tracks on its own.
    tracks = np.append(pair(markers.view[marker], markers.track[marker]), pair(objects.view[rows], objects.track[rows]))
    places, place = np.unique(
        pair(np.append(at, frame), np.unique(tracks, return_inverse=True)[1]), return_inverse=True
    )
    found = np.zeros((len(places), len(selection.classes.names)), bool)
    found[place[: len(marker)], selection.classes.of_label[markers.label[marker]]] = True
    return np.asarray(found[place[len(marker) :]])
