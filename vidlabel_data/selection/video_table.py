"""The chosen videos, by number."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.frame_keys import VideoKeys, frame_of, video_key, video_of
from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.video.source import Video


class VideoTable:
    """Columns with one entry for each video, in the order of their ids. `table[number]` is the video's file.

    All but the ids is in a few arrays, since workers share those, while each would have its own copy of objects.
    """

    def __init__(self, videos: list[Video]) -> None:
        self.ids = [video.metadata.video_id for video in videos]
        self.slow_ids = [video.metadata.video_id for video in videos if video.timeline.slow_reason]
        self.lengths = np.array([len(video.timeline) for video in videos], np.int64)
        self.display_sizes = np.array([video.metadata.display_size for video in videos], np.int64)
        self.times_s = _Ragged([video.timeline.times_s for video in videos])
        self.run_starts = _Ragged([video.timeline.run_starts for video in videos])
        rest = (
            replace(x, timeline=replace(x.timeline, times_s=np.zeros(0), run_starts=np.zeros(0, int))) for x in videos
        )
        self._rest = _Ragged([np.frombuffer(pickle.dumps(video), np.uint8) for video in rest])

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, number: int) -> Video:
        video: Video = pickle.loads(self._rest[number].data)
        timeline = replace(video.timeline, times_s=self.times_s[number], run_starts=self.run_starts[number])
        return replace(video, timeline=timeline)

    def __iter__(self) -> Iterator[Video]:
        return map(self.__getitem__, range(len(self)))

    def ids_of(self, numbers: Ints) -> list[str]:
        return [self.ids[number] for number in numbers.tolist()]

    def run_keys(self) -> VideoKeys:
        return video_key(np.repeat(np.arange(len(self)), np.diff(self.run_starts.bounds)), self.run_starts.values)

    def times_at(self, keys: VideoKeys) -> Floats:
        return np.asarray(self.times_s.values[self.times_s.bounds[video_of(keys)] + frame_of(keys)])


class _Ragged:
    """Arrays of any lengths, end to end."""

    def __init__(self, parts: Sequence[NDArray[Any]]) -> None:
        self.values, self.bounds = np.concatenate(parts), np.cumsum([0, *map(len, parts)])

    def __getitem__(self, number: int) -> NDArray[Any]:
        return self.values[self.bounds[number] : self.bounds[number + 1]]
