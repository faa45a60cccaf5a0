"""What a dataset's samples reach: labels, videos and footage."""

from functools import cached_property

import numpy as np

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import CropKeys, VideoKeys, crop_of, frame_of, video_of
from vidlabel_data.frames.chunks import Chunks
from vidlabel_data.frames.costs import Costs
from vidlabel_data.frames.drawing import Videos
from vidlabel_data.intervals import Intervals, group_starts
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.sampling.surprises import without_samples
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.rows import MARKER, read_rows
from vidlabel_data.tools.in_workers import OnProgress, in_workers


def class_counts(dataset: VideoDataset) -> dict[str, dict[str, int]]:
    """By class: the `objects` and `markers` that some sample reaches, and the samples that have it as `label`."""
    selection, samples, labels = dataset.selection, dataset.samples, dataset.selection.labels
    objects, markers = np.zeros(len(labels.objects), bool), np.zeros(len(labels.markers), bool)
    for index in samples.in_parts():
        frames = samples.members.frames_used(samples, index)
        if samples.at is not None and samples.members.count == 1:  # only key frames give objects
            frames = samples.windows.intersection(Intervals.union(*samples.start_range(index))).members()
        objects[selection.crops.objects_at(frames)[1]] = True
        markers[selection.crops.markers_over(*samples.members.extent(samples, index))[1]] = True
    of_label = selection.classes.of_label
    classes = {
        "objects": of_label[labels.objects.label[objects]],
        "markers": of_label[labels.markers.label[markers]],
        "samples": dataset.sample_classes if len(labels.markers) else np.zeros(0, np.int64),
    }
    counts = {key: np.bincount(x[x >= 0], minlength=len(dataset.class_names)) for key, x in classes.items()}
    return {name: {key: int(x[at]) for key, x in counts.items()} for at, name in enumerate(dataset.class_names)}


def too_short(dataset: VideoDataset) -> list[str]:
    """The videos in which no time window holds a whole clip."""
    samples, windows = dataset.samples, dataset.samples.windows
    fits = samples.spacing.last_start(windows.last, samples.length - 1) >= windows.first
    video = samples.footage.crop_video[crop_of(windows.first)]
    return dataset.selection.videos.ids_of(np.setdiff1d(video, video[fits]))


def unused(dataset: VideoDataset) -> list[str]:
    """The videos that give no sample."""
    return dataset.selection.videos.ids_of(without_samples(dataset.selection, dataset.samples))


def footage_used(dataset: VideoDataset) -> Intervals[VideoKeys]:
    """The frames that samples span in any epoch."""
    samples = dataset.samples
    return Intervals.union(*map(samples.footage.video_keys, samples.members.extent(samples, np.arange(len(samples)))))


def labelled_twice(choice: Choice, options: DatasetOptions) -> int:
    """Frames with both human and model objects, plus those with both human and model markers.

    Where all of them are approved, a review has kept some predictions and replaced others, which doubles nothing.
    """
    if options.origins is not None and not {"human", "model"} <= set(options.origins):
        return 0

    def spans(**filters: object) -> list[Intervals[VideoKeys]]:
        rows = read_rows(choice, options.model_copy(update=filters)).rows
        parts = [rows.take(rows.kind == MARKER), rows.take(rows.kind != MARKER)]
        return [Intervals.union(part.key, part.key + part.length - 1) for part in parts]

    if not (statuses := [status for status in options.statuses if status != "approved"]):
        return 0
    found = spans(origins=["model"]), spans(origins=["human"]), spans(origins=["model", "human"], statuses=statuses)
    return sum(int(x.intersection(y).intersection(z).sizes.sum()) for x, y, z in zip(*found, strict=True))


class DamageSearch:
    """Decodes every frame that a dataset uses, from the videos themselves."""

    def __init__(self, dataset: VideoDataset) -> None:
        self._dataset, self._chunks = dataset, Chunks(dataset.samples, dataset.selection.videos.lengths)

    def run(self, workers: int | None, progress: OnProgress) -> dict[str, list[tuple[int, int]]]:
        """By video id, the first and last frame of each stretch that cannot be read."""
        keys = VideoKeys(np.concatenate(list(in_workers(self._failures, range(len(self._chunks)), workers, progress))))
        stretches, damaged = Intervals.union(keys, keys), dict[str, list[tuple[int, int]]]()
        spans = zip(frame_of(stretches.first).tolist(), frame_of(stretches.last).tolist(), strict=True)
        for video_id, span in zip(self._dataset.selection.videos.ids_of(video_of(stretches.first)), spans, strict=True):
            damaged.setdefault(video_id, []).append(span)
        return damaged

    @cached_property
    def _videos(self) -> Videos:
        return Videos(self._dataset.selection, Costs())

    def _failures(self, chunk: int) -> VideoKeys:
        keys = self._chunks.keys_in(chunk)
        results = self._videos.images(keys[group_starts(frame_of(keys))])
        failed = np.array([key for key, image in results if isinstance(image, VideoError)], np.int64)
        return self._dataset.selection.crops.video_keys(CropKeys(failed))
