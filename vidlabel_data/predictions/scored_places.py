"""What `Scores` needs to know of a dataset, without the dataset: it travels between ranks."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from vidlabel_data.errors import ConfigError
from vidlabel_data.frame_keys import crop_of, frame_of
from vidlabel_data.intervals import Bools, Ints
from vidlabel_data.loading.datasets import VideoDataset

NONE = -1  # for a view, a track or a marker


class ScoredPlaces:
    def __init__(self, dataset: VideoDataset) -> None:
        selection, samples = dataset.selection, dataset.samples
        views, crops = selection.views, selection.crops
        self.class_names, self.background = selection.classes.names, selection.classes.background
        self.video_ids, self.lengths = list(selection.videos.ids), selection.videos.lengths.copy()
        self.view_ids, self.video_of_view = views.ids, views.video.copy()
        self.has_own_rows: Bools = ~views.inherits & (views.ids is not None)  # so a row must be tagged to be seen there
        self.follows, self.has_markers = crops.track is not None, selection.options.anchor == "marker"

        self._at, self._centres_on_a_frame = samples.at, samples.centres_on_a_frame
        self.has_key_frame = samples.at is not None or selection.options.label_rule == "centre"
        self.is_spread = samples.spread is not None
        self.identity = (selection.release_id, self.class_names, self.video_ids, views.ids, self.follows, samples.at)

        crop = crop_of(crops.windows.first)
        track = np.full(len(crop), NONE) if crops.track is None else crops.track[crop]
        self.windows = np.column_stack(
            [crops.view[crop], track, *map(frame_of, (crops.windows.first, crops.windows.last))]
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_view_numbers"}

    @cached_property
    def _view_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.view_ids or self.video_ids)}

    def views_of(self, batch: Mapping[str, Any]) -> Ints:
        """Where whole frames are used, each video is one view."""
        names = batch["view_id" if self.view_ids else "video_id"]
        is_ours = tuple(batch.get("class_names", self.class_names)) == self.class_names
        if not is_ours or not all(name in self._view_numbers for name in names):
            raise ConfigError("This batch is not from the dataset that Scores was given. Pass it `loader.dataset`.")
        return np.array([self._view_numbers[name] for name in names], np.int64)

    def spans_of(self, frames: Ints, is_valid: Bools) -> tuple[Ints, Ints]:
        """The first and last of the frames that each sample's class speaks of, given its (n, length) frames."""
        first, last = frames.min(axis=1), frames.max(axis=1)  # padding repeats a frame of the sample
        if not self.has_key_frame:
            return first, last
        if self._at is not None:
            key = frames[:, self._at]
        elif self._centres_on_a_frame:
            key = frames[np.arange(len(frames)), is_valid.sum(axis=1) // 2]
        else:
            key = first + (last - first + 1) // 2
        return key, key
