"""One track id need not be one object: many tools number the tracks of each label from 0."""

import numpy as np

from vidlabel_data.frame_keys import frame_of, pair
from vidlabel_data.intervals import Floats, Ints, group_starts
from vidlabel_data.selection.geometry import area
from vidlabel_data.selection.rows import Rows
from vidlabel_data.spec.boxes import shared_area

_SAME_OBJECT_IOU = 0.3


def overlap(one: Floats, other: Floats) -> Floats:
    """Intersection over union, box by box."""
    shared = shared_area(one, other)
    return np.asarray(shared / np.maximum(area(one) + area(other) - shared, 1e-9))


def objects_within_tracks(objects: Rows, row: Ints, starts: Ints, max_gap: int) -> Ints | None:
    """For rows by track and time, a number that tells each track's objects apart. None if each track is one.

    A change of label is another object, unless the box goes on where it was: then a detector changed its mind.
    """
    label, kind, is_start = objects.label[row], objects.kind[row], np.zeros(len(row), bool)
    is_start[starts] = True
    at = np.flatnonzero(((label[1:] != label[:-1]) | (kind[1:] != kind[:-1])) & ~is_start[1:]) + 1
    gap = frame_of(objects.key[row[at]]) - frame_of(objects.key[row[at - 1]])
    is_near = overlap(*(objects.box[row[x]].astype(np.float64) for x in (at - 1, at))) >= _SAME_OBJECT_IOU
    breaks = at[(gap == 0) | ((label[at] != label[at - 1]) & ~(is_near & (gap <= max_gap + 1)))]
    if not len(breaks):
        return None
    track = np.cumsum(is_start) - 1
    is_start[breaks] = True
    first_label = label[is_start][np.cumsum(is_start) - 1]
    # Where a track has two objects at once, the row before says nothing of the next.
    twins, is_double = at[gap == 0], np.zeros((2, len(starts)), bool)
    is_double[0, track[twins]] = True
    is_double[1, track[twins[label[twins] == label[twins - 1]]]] = True
    return pair(np.where(is_double[0, track], label, first_label), kind * is_double[1, track])


def first_of_each_track(objects: Rows) -> Ints:
    columns = objects.track, objects.view, objects.key >> 32
    order = np.lexsort(columns)
    firsts = order[group_starts(*(column[order] for column in columns))]
    return np.asarray(firsts[objects.track[firsts] >= 0])
