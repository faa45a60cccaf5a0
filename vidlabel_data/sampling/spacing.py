"""Which frames a clip takes, given its first."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from vidlabel_data.frame_keys import CropKeys, crop_key, crop_of, frame_of
from vidlabel_data.intervals import Floats, Ints


class Spacing(Protocol):
    def ahead(self, starts: CropKeys, position: int | Ints) -> CropKeys:
        """The frame at `position` of the clips that begin at `starts`. It may lie outside the video.

        A negative position counts backwards, as from a key frame.
        """

    def last_start(self, frames: CropKeys, position: int) -> CropKeys:
        """The last start whose frame at `position` is not after `frames`. It may lie before frame 0."""


class Stride:
    def __init__(self, stride: int) -> None:
        self._stride = stride

    def ahead(self, starts: CropKeys, position: int | Ints) -> CropKeys:
        return starts + position * self._stride

    def last_start(self, frames: CropKeys, position: int) -> CropKeys:
        return frames - position * self._stride


class Rate:
    """The frames nearest in time to a fixed rate, which also holds where the video's own rate varies."""

    def __init__(self, fps: float, times_s: Sequence[Floats], crop_video: Ints) -> None:
        self._period_us, self._crop_video = 1e6 / fps, crop_video
        # Whole microseconds, each video in a stretch of its own: ties fall the same way in any selection.
        self._stretch = 2**62 // (len(times_s) + 1)
        times = [np.rint(video * 1e6).astype(np.int64) for video in times_s]
        self._offsets = np.cumsum([0, *map(len, times)])
        self._times = np.concatenate([video + code * self._stretch for code, video in enumerate(times)])
        # A frame is the nearest until halfway to the next; the last one for as long as its forerunner.
        gaps = [np.diff(video, append=2 * video[-1] - video[-min(2, len(video))]) for video in times]
        self._nearest_until = self._times + np.concatenate(gaps) // 2
        self._nearest_from = 2 * self._times[self._offsets[:-1]] - self._nearest_until[self._offsets[:-1]]

    def ahead(self, starts: CropKeys, position: int | Ints) -> CropKeys:
        video, frame = self._crop_video[crop_of(starts)], frame_of(starts)
        wanted = self._times[self._offsets[video] + frame] + self._delay(position)
        frames = np.searchsorted(self._nearest_until, wanted) - self._offsets[video]
        earlier = np.where(wanted > self._nearest_from[video], frames, -1)
        return crop_key(crop_of(starts), np.where(position < 0, earlier, np.maximum(frames, frame)))

    def last_start(self, frames: CropKeys, position: int) -> CropKeys:
        crop = crop_of(frames + 1)  # frame -1 belongs to the crop of frame 0
        frame = frames - crop_key(crop, 0)
        offset = self._offsets[self._crop_video[crop]]
        limit = self._nearest_until[offset + np.maximum(frame, 0)] - self._delay(position)
        start = np.searchsorted(self._times, limit, side="right") - 1 - offset
        return crop_key(crop, np.minimum(start, frame))

    def _delay(self, position: int | Ints) -> Ints:
        most = self._stretch / 2
        delay: Ints = np.rint(np.clip(position * self._period_us, -most, most)).astype(np.int64)
        return delay
