"""Members from other videos or views, at the same time."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vidlabel_data.frame_keys import CropKeys, crop_key, crop_of, frame_of, video_key
from vidlabel_data.intervals import Bools, Intervals, Ints
from vidlabel_data.sampling.groups.members import Members
from vidlabel_data.selection.video_table import VideoTable


@dataclass(frozen=True, kw_only=True)
class Cameras(Members):
    rigs: Ints  # (groups of cameras, count): their crops
    rig_of_crop: Ints
    windows: Intervals[CropKeys]  # of all cameras. Those of one rig have equally many
    crop_video: Ints
    videos: VideoTable
    share_frames: ClassVar[bool] = False

    def crops(self, crop: Ints) -> Ints:
        return self.rigs[self.rig_of_crop[crop]]

    def of_frames(self, keys: CropKeys) -> tuple[CropKeys, Bools]:
        """A camera that has stopped repeats its last frame."""
        windows, crop = self.windows, crop_of(keys[:, 0])
        window = windows.index_of(keys[:, 0])
        number = window - np.searchsorted(windows.first, crop_key(crop, 0))
        own = np.searchsorted(windows.first, crop_key(self.crops(crop), 0)) + number[:, None]
        first, last = windows.first[own][..., None], windows.last[own][..., None]
        elapsed = self._time_us(keys) - self._time_us(windows.first[window])[:, None]
        wanted = self._time_us(first) + elapsed[:, None]

        found = self._nearest(wanted, first, last, guess=first + (keys - windows.first[window, None])[:, None])
        found[:, 0] = keys  # even if it shares its time with another frame
        end = 2 * self._time_us(last) - self._time_us(last - (frame_of(last) > 0))
        is_shown = (wanted < end) | (wanted <= self._time_us(last))
        return CropKeys(found.reshape(-1, keys.shape[1])), is_shown.reshape(-1, keys.shape[1])

    def _nearest(self, wanted: Ints, first: CropKeys, last: CropKeys, guess: CropKeys) -> CropKeys:
        """Of two that are equally near, the earlier. The guess spares cameras of one rate the search."""
        guess = CropKeys(np.minimum(guess, last))
        is_right = self._time_us(guess) == wanted
        low, high = (CropKeys(np.where(is_right, guess, x)) for x in (first, last))
        while (high - low > 1).any():
            middle = low + (high - low) // 2
            is_before = self._time_us(middle) <= wanted
            low, high = CropKeys(np.where(is_before, middle, low)), CropKeys(np.where(is_before, high, middle))
        return CropKeys(np.where(self._time_us(high) - wanted < wanted - self._time_us(low), high, low))

    def _time_us(self, keys: CropKeys) -> Ints:
        """Whole microseconds, so that ties fall the same way at any time."""
        times_s = self.videos.times_at(video_key(self.crop_video[crop_of(keys)], frame_of(keys)))
        return np.rint(times_s * 1e6).astype(np.int64)
