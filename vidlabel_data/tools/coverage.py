"""What a dataset's samples reach: labels, videos and footage."""

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.loading.costs import Costs
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.loading.renderer import Renderer
from vidlabel_data.loading.sample_class import chunks
from vidlabel_data.sampling.runs import Runs
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.intervals import Intervals, Ints, frame_of, owner_of
from vidlabel_data.selection.options import DatasetOptions
from vidlabel_data.selection.rows import MARKER, read_rows
from vidlabel_data.tools.in_workers import OnProgress, in_workers


def class_counts(dataset: VideoDataset) -> dict[str, dict[str, int]]:
    """By class: the `objects` and `markers` that some sample reaches, and the samples that have it as `label`."""
    selection, samples, labels = dataset.selection, dataset.samples, dataset.selection.labels
    objects, markers = np.zeros(len(labels.objects), bool), np.zeros(len(labels.markers), bool)
    for index in chunks(samples):
        objects[selection.streams.objects_at(samples.frames_used(index))[1]] = True
        markers[selection.streams.markers_over(*samples.extent(index))[1]] = True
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
    video = samples.footage.stream_video[owner_of(windows.first)]
    return _video_ids(dataset, np.setdiff1d(video, video[fits]))


def unused(dataset: VideoDataset) -> list[str]:
    """The videos that give no sample."""
    used = dataset.samples.footage.stream_video[np.unique(owner_of(dataset.samples.start))]
    return _video_ids(dataset, np.setdiff1d(np.arange(len(dataset.video_ids)), used))


def footage_used(dataset: VideoDataset) -> Intervals:
    """The frames that samples span in any epoch, as keys that videos own."""
    samples = dataset.samples
    return Intervals.union(*map(samples.footage.video_keys, samples.extent(np.arange(len(samples)))))


def labelled_twice(choice: Choice, options: DatasetOptions) -> int:
    """Frames with both human and model objects, plus those with both human and model markers."""
    if options.origins is not None and not {"human", "model"} <= set(options.origins):
        return 0
    spans = []
    for origin in ("model", "human"):
        rows = read_rows(choice, options.model_copy(update={"origins": [origin]})).rows
        parts = [rows.take(rows.kind == MARKER), rows.take(rows.kind != MARKER)]
        spans.append([Intervals.union(part.key, part.key + part.length - 1) for part in parts])
    return sum(int(model.intersection(human).sizes.sum()) for model, human in zip(*spans, strict=True))


class DamageSearch:
    """Decodes every frame that a dataset uses, from the videos themselves."""

    def __init__(self, dataset: VideoDataset) -> None:
        self._dataset, self._renderer = dataset, Renderer(dataset.selection)
        self._runs = Runs(dataset.samples, dataset.selection.lengths)

    def run(self, workers: int | None, progress: OnProgress) -> dict[str, list[tuple[int, int]]]:
        """By video id, the first and last frame of each stretch that cannot be read."""
        found = in_workers(self._failures, range(len(self._runs.starts)), workers, progress)
        keys = np.concatenate(list(found))
        stretches, damaged = Intervals.union(keys, keys), dict[str, list[tuple[int, int]]]()
        spans = zip(frame_of(stretches.first).tolist(), frame_of(stretches.last).tolist(), strict=True)
        for video_id, span in zip(_video_ids(self._dataset, owner_of(stretches.first)), spans, strict=True):
            damaged.setdefault(video_id, []).append(span)
        return damaged

    def _failures(self, run: int) -> Ints:
        keys, footage = self._runs.keys_in(run), self._dataset.samples.footage
        one_per_frame = keys[np.unique(frame_of(keys), return_index=True)[1]]
        results = self._renderer.render(one_per_frame, {}, Costs())
        return footage.video_keys(np.array([key for key, x in results if isinstance(x, VideoError)], np.int64))


def _video_ids(dataset: VideoDataset, codes: Ints) -> list[str]:
    return [dataset.selection.videos[code].metadata.video_id for code in codes.tolist()]
