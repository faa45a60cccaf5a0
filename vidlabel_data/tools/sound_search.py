"""Decodes the sound of every video that a dataset uses."""

from contextlib import closing
from functools import cached_property

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import VideoKeys, video_key, video_of
from vidlabel_data.intervals import Intervals
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.tools.coverage import footage_used
from vidlabel_data.tools.in_workers import OnProgress, in_workers
from vidlabel_data.video.sound.track import SoundTrack


class SoundSearch:
    def __init__(self, dataset: VideoDataset) -> None:
        self._dataset = dataset

    def run(self, progress: OnProgress) -> tuple[list[str], list[str]]:
        """The faults that samples would meet, and the ids of the videos without sound."""
        numbers = np.unique(video_of(self._used.first)).tolist()
        results = sorted(in_workers(self._examine, numbers, None, progress))
        return [fault for _, _, fault in results if fault], [name for name, is_mute, _ in results if is_mute]

    @cached_property
    def _used(self) -> Intervals[VideoKeys]:
        return footage_used(self._dataset)

    def _examine(self, number: int) -> tuple[str, bool, str]:
        videos, audio, used = self._dataset.selection.videos, self._dataset.selection.options.audio, self._used
        assert audio is not None
        name = videos.ids[number]
        try:
            with closing(SoundTrack(videos[number], audio.rate, audio.channels)) as track:
                damaged = track.damaged_s()
        except VideoError as error:
            return name, False, str(error)
        own = slice(*np.searchsorted(used.first, video_key([number, number + 1], 0)))
        starts, ends = videos.times_at(used.first[own]), videos.ends_at(used.last[own])
        spans = ", ".join(
            f"{max(begin, 0):.2f}-{min(end, ends[-1]):.2f} s"
            for begin, end in damaged or []
            if ((starts < end) & (ends > begin)).any()
        )
        return name, damaged is None, spans and f"The sound of video {name!r} is damaged: {spans} cannot be read."
