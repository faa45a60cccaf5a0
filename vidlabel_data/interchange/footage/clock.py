"""From a label file's seconds to frames, by the video's own timestamps."""

import numpy as np

from vidlabel_data.interchange.reading import Reading

# Tools and containers round to milliseconds, so a frame's own time can be written up to a whole one off. The
# microsecond more keeps a time that is exactly so far off from being decided by the last bit of a float.
_SLACK_S = 0.001001


class Clock:
    """One video's frames on a file's clock, by which the first picture comes at `start_s`.

    A time outside the video gives its first or last frame: ask `start_s` and `end_s` first.
    """

    def __init__(self, reading: Reading, video_id: str, start_s: float = 0.0, slack_s: float = _SLACK_S) -> None:
        self._edges = reading.videos.frame_edges_s(video_id) + start_s
        self._starts = self._edges[:-1]
        self.start_s, self.end_s = float(self._edges[0]), float(self._edges[-1])
        self.frame_s = (self.end_s - self.start_s) / len(self._starts)  # the mean, if the rate varies
        self.slack_s = min(slack_s, max(float(np.diff(self._edges).min()), 0) / 4)

    def shown_at(self, seconds: float) -> int:
        """The frame on screen at that time."""
        return max(0, int(self._starts.searchsorted(seconds + self.slack_s, side="right")) - 1)

    def shown_until(self, seconds: float) -> int:
        """The last frame before that time: at 25 a second, 2.0 gives 49. This is how a row's `end_s` is read."""
        return max(0, int(self._starts.searchsorted(seconds - self.slack_s)) - 1)

    def nearest(self, seconds: float) -> int:
        """The frame whose timestamp is closest."""
        shown = self.shown_at(seconds)
        return shown + int(np.abs(self._starts[shown : shown + 2] - seconds).argmin())

    def has(self, seconds: float) -> bool:
        """Whether a frame is on screen then."""
        return self.start_s <= seconds + self.slack_s < self.end_s
