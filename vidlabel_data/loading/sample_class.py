"""The one class of a sample: its `label`, and what balance and weights go by."""

import numpy as np

from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.intervals import Intervals, Ints, frame_key, frame_of, group_starts, owner_of
from vidlabel_data.selection.selection import Selection

_FRAMES_AT_ONCE = 1 << 18


def marker_class(selection: Selection, samples: Samples, index: Ints, keys: Ints) -> Ints:
    """Each sample's class by `label_rule`, given its (n, length) frame keys.

    Markers count from the sample's first frame to its last, so that a stride misses no brief event.
    A sample placed at a marker has that marker's class.
    """
    result = np.full(len(index), selection.classes.background)
    sample, first, last, classes = selection.marker_spans(keys[:, 0], keys[:, -1])
    if len(sample):
        # One entry for each class in each sample: the frames it covers, and whether the centre is one.
        pairs, pair = np.unique(frame_key(sample, classes), return_inverse=True)
        covered = Intervals.union(frame_key(pair, frame_of(first)), frame_key(pair, frame_of(last)))
        frames = np.bincount(owner_of(covered.first), covered.sizes, len(pairs))
        sample, classes = owner_of(pairs), frame_of(pairs)
        centre = frame_of(keys[sample, 0] + (keys[sample, -1] - keys[sample, 0] + 1) // 2)
        at_centre = covered.contains(frame_key(np.arange(len(pairs)), centre))

        rule = selection.options.label_rule
        eligible = {"most": frames > 0, "centre": at_centre, "only": np.bincount(sample)[sample] == 1}[rule]
        ranked = np.lexsort((classes, ~at_centre, -frames, sample))
        ranked = ranked[eligible[ranked]]
        best = ranked[group_starts(sample[ranked])]
        result[sample[best]] = classes[best]
    if samples.marker_class is None:
        return result
    return np.where(samples.marker_class[index] >= 0, samples.marker_class[index], result)


def weighting_class(selection: Selection, samples: Samples) -> Ints:
    """Every sample's `label` if the selection has markers, else its rarest object class; -1 for neither."""
    has_markers = len(selection.labels.markers) > 0
    classes = selection.classes.of_label[selection.labels.objects.label]
    by_rarity = np.argsort(np.bincount(classes[classes >= 0], minlength=len(selection.classes.names)), kind="stable")
    rarity = np.append(np.argsort(by_rarity), len(by_rarity))
    parts = []
    for index in chunks(samples):
        keys = samples.frames(index, samples.start[index])[0]
        if has_markers:
            parts.append(marker_class(selection, samples, index, keys))
        else:
            query, row, _ = selection.streams.objects_at(keys.ravel())
            rarest = np.full(len(index), len(by_rarity))
            np.minimum.at(rarest, query // samples.length, rarity[classes[row]])
            parts.append(np.append(by_rarity, selection.classes.background)[rarest])
    return np.concatenate(parts)


def chunks(samples: Samples) -> list[Ints]:
    """All indices, in pieces small enough to look up every frame of one at once."""
    pieces = -(-len(samples) * samples.length // _FRAMES_AT_ONCE)
    return np.array_split(np.arange(len(samples)), min(pieces, len(samples)))
