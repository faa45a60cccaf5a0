"""Label Studio counts frames from 1 at the project's rate, whatever the video's, and shows what is on screen then."""

import math
import re
from collections.abc import Sequence

import numpy as np

from vidlabel_data.interchange.formats.editors.label_studio.records import Task, Value
from vidlabel_data.interchange.reading import Reading

DEFAULT_RATE = 24.0
_TICK_S = 0.002  # the editor rounds the time of a frame to this, and seeks one tick further
_OVERHANG_S = 0.25  # the editor's length is the file's, whose sound may outlast its pictures


class Clock:
    def __init__(
        self, reading: Reading, video_id: str, task: Task, values: Sequence[Value], is_predicted: bool
    ) -> None:
        self._reading, self._video_id, self._video = reading, video_id, reading.videos.metadata(video_id)
        self._fps = float(self._video.fps) if self._video.fps.num > 0 else DEFAULT_RATE
        self.frames = reading.frames_of(video_id)
        self._rate: float | None = None  # None where frame n is simply the n-th
        if (duration := max((value.duration or 0 for value in values), default=0)) and not self._video.is_vfr:
            is_alike = abs(duration - self._video.frame_count / self._fps) <= _OVERHANG_S
            reading.cover(video_id, frame_count=None if is_alike else round(duration * self._fps))
        # A model's backend decodes the frames and counts them.
        is_counted = is_predicted and any(value.frames_count == self._video.frame_count for value in values)
        if not is_counted and any(value.sequence or value.ranges for value in values):
            rate = self._project_rate(task, values)
            if self._video.is_vfr or not math.isclose(rate, self._fps, rel_tol=1e-5):
                self._rate = rate
                reading.summary.note(f"Frames at the project's rate of {rate:.5g} were placed by their times.")

    def frame(self, number: int) -> int:
        """The video's frame that the editor shows under this number."""
        if self._rate is None:
            return number - 1
        return self.frame_at((math.floor((number - 1) / self._rate / _TICK_S + 0.5) + 1) * _TICK_S)

    def last_frame(self, number: int) -> int:
        """With the frames that the editor steps over on its way to the next number."""
        return max(self.frame(number), self.frame(number + 1) - 1)

    def frame_at(self, seconds: float) -> int:
        if self._video.is_vfr and 0 <= seconds < (edges := self._reading.videos.frame_edges_s(self._video_id))[-1]:
            return int(np.searchsorted(edges, seconds + 1e-9, side="right")) - 1
        if self._video.is_vfr and seconds > 0:
            return len(edges) - 1 + math.floor((seconds - float(edges[-1])) * self._fps)
        return math.floor(seconds * self._fps + 1e-6)

    def inside(self, first: int, last: int) -> range:
        """Those of these frames that the video has. More than a slight overhang is refused."""
        if last >= self.frames.stop + 1 + _OVERHANG_S * self._fps:
            raise self._reading.error(
                f"it has labels up to frame {last - self.frames.start} of the video {self._video_id!r}, which has "
                f"{len(self.frames)}. Check the video, and that the project's rate is {self._rate or self._fps:.5g}."
            )
        if first < self.frames.start - 1:
            self._reading.check_frames(self._video_id, [first])
        return range(max(first, self.frames.start), min(last + 1, self.frames.stop))

    def _project_rate(self, task: Task, values: Sequence[Value]) -> float:
        given, stated = self._reading.options.fps, self._rate_of_boxes(values) or _configured_rate(task)
        if stated and given and not math.isclose(stated, given, rel_tol=1e-3):
            self._reading.doubt("another rate than --fps", f"it states a rate of {stated:.5g}, so --fps is not used.")
        if rate := stated or given:
            return rate
        if name := next((x for x in task.data if re.fullmatch("(?i)fps|frame_?rate", x) and task.data[x]), None):
            self._reading.summary.note(f"Without --fps, each task's {name!r} was taken for the project's rate.")
            return _positive(task.data[name])
        if math.isclose(self._fps, DEFAULT_RATE, rel_tol=1e-5):
            return DEFAULT_RATE
        raise self._reading.ambiguous(
            f"its frames are at Label Studio's default of {DEFAULT_RATE:g} a second",
            f"at another rate, such as the {self._fps:.5g} of {self._video_id!r}",
            f"Pass --fps with the frameRate of the project's <Video> tag, or --fps {DEFAULT_RATE:g} if it has none.",
        )

    def _rate_of_boxes(self, values: Sequence[Value]) -> float | None:
        """The editor writes frame / rate as a key's time. Other programs write what they like there."""
        keys = [key for value in values for key in value.sequence if key.time and key.frame > 0 and not key.auto]
        lengths = [(x.frames_count, x.duration) for x in values if x.frames_count and x.duration and x.duration > 0]

        def fits(rate: float) -> bool:
            return rate > 0 and all(abs(rate * seconds - count) <= 1.5 for count, seconds in lengths)

        rates = [key.frame / (key.time or 1) for key in keys]
        if rates and np.ptp(rates) <= 1e-4 * rates[0] and fits(rates[0]):
            return rates[0]
        if not lengths:
            return None
        measured = lengths[0][0] / lengths[0][1]
        usual = (self._reading.options.fps or 0, self._fps, round(measured), measured)
        if (rate := next(filter(fits, usual), None)) is None:
            raise self._reading.error(f"the boxes of {self._video_id!r} disagree about its framesCount and duration.")
        return rate


def _configured_rate(task: Task) -> float | None:
    if not (tag := re.search(r"(?i)<Video\s[^<>]*>", task.label_config)):
        return None
    if not (found := re.search(r"""(?i)\bframerate\s*=\s*["']([^"']+)""", tag[0])):
        return DEFAULT_RATE
    rate = _positive(task.data[found[1][1:]] if found[1].startswith("$") else found[1])
    return 1 / rate if rate < 1 else rate  # the tag takes a frame's length too


def _positive(written: str | float) -> float:
    if not 0 < (rate := float(written)) < math.inf:
        raise ValueError(f"{written!r} is no frame rate")
    return rate
