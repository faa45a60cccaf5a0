"""The one class of a sample: its `label`, and what balance and weights go by."""

from collections.abc import Callable

import numpy as np

from vidlabel_data.frame_keys import CropKeys, frame_of, pair, unpair
from vidlabel_data.intervals import Bools, Intervals, Ints, group_starts, slices
from vidlabel_data.sampling.draws import Pieces
from vidlabel_data.sampling.samples import FRAMES_AT_ONCE, Jitter, Samples
from vidlabel_data.selection.selection import Selection


def marker_class(selection: Selection, samples: Samples, index: Ints, frames: CropKeys, is_valid: Bools) -> Ints:
    """The class by `label_rule` of each sample, given its (n, length) frames.

    Markers count on all frames from the first to the last, so that a stride misses no brief event; or on the key
    frame alone. A sample that lies at a marker has that marker's class.
    """
    first, last = (
        frames[:, 0 if samples.at is None else samples.at],
        frames[:, -1 if samples.at is None else samples.at],
    )
    result = np.full(len(index), selection.classes.background)
    spans = selection.marker_spans(first, last)
    if len(spans.within):
        # One entry for each class in each sample: the frames it covers, and whether the centre is one.
        entries, entry = np.unique(pair(spans.within, spans.classes), return_inverse=True)
        covered = Intervals.union(pair(entry, frame_of(spans.first)), pair(entry, frame_of(spans.last)))
        sizes = np.bincount(unpair(covered.first)[0], covered.sizes, len(entries))
        sample, classes = unpair(entries)
        centre = frame_of(first[sample] + (last[sample] - first[sample] + 1) // 2)
        if samples.centres_on_a_frame:
            centre = frame_of(frames[sample, is_valid.sum(axis=1)[sample] // 2])
        at_centre = covered.contains(pair(np.arange(len(entries)), centre))

        rule = selection.options.label_rule
        eligible = {"most": sizes > 0, "centre": at_centre, "only": np.bincount(sample)[sample] == 1}[rule]
        ranked = np.lexsort((classes, ~at_centre, -sizes, sample))
        ranked = ranked[eligible[ranked]]
        best = ranked[group_starts(sample[ranked])]
        result[sample[best]] = classes[best]
    if samples.marker_class is None:
        return result
    return np.where(samples.marker_class[index] >= 0, samples.marker_class[index], result)


def weighting_classes(selection: Selection, samples: Samples) -> Ints:
    """Every sample's `label` if the selection has markers, else its rarest object class; -1 for neither."""
    classify = _classifier(selection, samples)
    return np.concatenate([classify(index, samples.start[index]) for index in samples.in_parts()])


def pieces_of_one_class(selection: Selection, samples: Samples, classes: Ints) -> Pieces | None:
    """Each sample's jitter range, cut where its class changes. None if jitter never changes one of `classes`."""
    if (jitter := samples.jitter) is None:
        return None
    sizes = jitter.high - jitter.low + 1
    tried = np.where(_may_change(selection, samples), sizes, 1)
    begins, classify, parts = np.cumsum(tried) - tried, _classifier(selection, samples), []
    for part in slices(int(tried.sum()), FRAMES_AT_ONCE // samples.length):
        trial = np.arange(part.start, part.stop)
        index = np.searchsorted(begins, trial, side="right") - 1
        rank = jitter.low[index] + trial - begins[index]
        found = classify(index, jitter.pool.at_rank(rank))
        parts.append(np.stack([index, rank, found])[:, group_starts(index, found)])
    index, low, found = np.concatenate(parts, axis=1)
    index, low, found = (column[group_starts(index, found)] for column in (index, low, found))
    if np.array_equal(found, classes):
        return None
    is_last = np.append(index[1:] != index[:-1], True)
    high = np.where(is_last, jitter.high[index], np.roll(low, -1) - 1)
    return Pieces(
        index,
        Jitter(jitter.pool, low, high, jitter.aim and jitter.aim.take(index)),
        (high - low + 1) / sizes[index],
        found,
    )


def _may_change(selection: Selection, samples: Samples) -> Bools:
    """False for the samples whose markers cover all that they can reach, as in a dataset of short, whole clips."""
    if not len(selection.labels.markers):
        return np.ones(len(samples), bool)
    may_change = np.zeros(len(samples), bool)
    for index in samples.in_parts():
        first, last = samples.extent(index) if samples.at is None else samples.start_range(index)
        spans = selection.marker_spans(first, last)
        may_change[index[spans.within[(spans.first > first[spans.within]) | (spans.last < last[spans.within])]]] = True
    return may_change if samples.marker_class is None else may_change & (samples.marker_class < 0)


def _classifier(selection: Selection, samples: Samples) -> Callable[[Ints, CropKeys], Ints]:
    """A function from samples and their starts to their classes."""
    if len(selection.labels.markers):
        needs_all = samples.at is not None or samples.centres_on_a_frame
        at = None if needs_all else np.array([0, samples.length - 1])
        return lambda index, start: marker_class(selection, samples, index, *samples.frames(index, start, positions=at))
    classes = selection.classes.of_label[selection.labels.objects.label]
    classes[selection.labels.objects.is_ignored] = -1
    by_rarity = np.argsort(np.bincount(classes[classes >= 0], minlength=len(selection.classes.names)), kind="stable")
    rarity = np.append(np.argsort(by_rarity), len(by_rarity))

    def rarest_class(index: Ints, start: CropKeys) -> Ints:
        frames = samples.with_objects(samples.frames(index, start)[0])
        query, row, _ = selection.crops.objects_at(frames.ravel())
        rarest = np.full(len(index), len(by_rarity))
        np.minimum.at(rarest, query // frames.shape[1], rarity[classes[row]])
        return np.append(by_rarity, selection.classes.background).take(rarest)

    return rarest_class
