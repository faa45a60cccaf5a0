"""The chosen videos, by number."""

from collections.abc import Iterator

import numpy as np

from vidlabel_data.frame_keys import VideoKeys, video_key
from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.video.source import Video


class VideoTable:
    """Columns with one entry for each video, in the order of their ids. `table[number]` is the video's file."""

    def __init__(self, videos: list[Video]) -> None:
        self._videos = videos
        self.ids = [video.metadata.video_id for video in videos]
        self.lengths = np.array([len(video.timeline) for video in videos], np.int64)
        self.display_sizes = np.array([video.metadata.display_size for video in videos], np.int64)

    def __len__(self) -> int:
        return len(self._videos)

    def __getitem__(self, number: int) -> Video:
        return self._videos[number]

    def __iter__(self) -> Iterator[Video]:
        return iter(self._videos)

    def ids_of(self, numbers: Ints) -> list[str]:
        return [self.ids[number] for number in numbers.tolist()]

    def slow_ids(self) -> list[str]:
        return [video.metadata.video_id for video in self if video.timeline.slow_reason]

    def run_starts(self) -> VideoKeys:
        return VideoKeys(np.concatenate([video_key(number, x.timeline.run_starts) for number, x in enumerate(self)]))

    def times_s(self, numbers: Ints, frames: Ints) -> Floats:
        """The times of (n, T) frames, each row of which is in one video."""
        return np.array([self[x].timeline.times_s[row] for x, row in zip(numbers.tolist(), frames, strict=True)])
