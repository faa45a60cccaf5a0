"""Which samples a preview may show. The label arrays decide it, so nothing is decoded."""

from collections.abc import Iterator, Sequence

import numpy as np

from vidlabel_data.config.names import matching
from vidlabel_data.errors import ConfigError
from vidlabel_data.frame_keys import crop_of
from vidlabel_data.intervals import Bools, Ints
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.sampling.sample_class import marker_class


def classes_named(dataset: VideoDataset, patterns: Sequence[str]) -> set[int]:
    names = matching(patterns, dataset.class_names, "label", "class")
    return {label for label, name in enumerate(dataset.class_names) if name in names}


def candidates(
    dataset: VideoDataset, classes: set[int], views: Sequence[str], videos: Sequence[str], seed: int
) -> Iterator[int]:
    """The indices that pass the filters, shuffled. An empty filter passes all. Labels are looked up as needed."""
    samples = dataset.samples
    crops, crop = np.unique(crop_of(samples.start), return_inverse=True)
    is_wanted = np.asarray(_crops(dataset, views, videos)[samples.members.crops(crops)].any(axis=1))
    order = np.flatnonzero(is_wanted[crop])
    np.random.default_rng(seed % 2**64).shuffle(order)
    for index in samples.in_parts(order):
        yield from (index[_have_a_class(dataset, index, list(classes))] if classes else index).tolist()


def _crops(dataset: VideoDataset, views: Sequence[str], videos: Sequence[str]) -> Bools:
    selection = dataset.selection
    wanted = np.ones(len(selection.crops.video), bool)
    if videos:
        wanted &= _named(videos, dataset.video_ids, "video")[selection.crops.video]
    if views:
        if selection.views.ids is None:
            raise ConfigError("view: this dataset has whole frames, not views. Choose views with its option `views`.")
        wanted &= _named(views, selection.views.ids, "view")[selection.crops.view]
    return wanted


def _named(patterns: Sequence[str], known: Sequence[str], what: str) -> Bools:
    names = matching(patterns, known, what, f"{what} of this dataset")
    return np.array([name in names for name in known])


def _have_a_class(dataset: VideoDataset, index: Ints, classes: list[int]) -> Bools:
    """Whether each sample, or a member of it, has one of the classes: as an object, a marker or its `label`."""
    selection, samples = dataset.selection, dataset.samples
    keys, is_valid = samples.members.frames(samples, index, samples.start[index], index.astype(np.uint64))
    found = np.isin(marker_class(selection, samples, index.repeat(samples.members.count), keys, is_valid), classes)
    markers = selection.marker_spans(keys.ravel(), keys.ravel())
    found[markers.within[np.isin(markers.classes, classes)] // samples.length] = True
    keys = samples.with_objects(keys)
    frame, row, _ = selection.crops.objects_at(keys.ravel())
    objects = selection.classes.of_label[selection.labels.objects.label[row]]
    found[frame[np.isin(objects, classes)] // keys.shape[1]] = True
    return np.asarray(found.reshape(len(index), -1).any(axis=1))
