"""Rising times and a frame rate, from timestamps that may be shuffled, repeated, absent or restarted."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.intervals import Ints
from vidlabel_data.video.timeline import NO_VALUE, seconds_from_first

_FALLBACK_RATE = 25
_CLOCK_RATE = 1000  # with few timestamps to go by, FFmpeg's guess at the rate is that of the clock: this or more
_LONGEST_GAP_S = 10  # as ffmpeg's -dts_delta_threshold
_DEEPEST_REORDERING = 18  # frames


def frame_rate(stated: Fraction, guessed: Fraction, pts: Ints | None, timebase: Fraction) -> Fraction:
    """The container's rate, or FFmpeg's guess, unless the timestamps contradict that. 0 stands for none."""
    rate = stated or (guessed if 0 < guessed < _CLOCK_RATE else Fraction(_FALLBACK_RATE))
    if stated or pts is None or len(pts) < 2:
        return rate
    usual = 1 / (Fraction(np.median(np.diff(pts))) * timebase)
    if 2 / 3 < usual / rate < 3 / 2:
        return rate
    return ((len(pts) - 1) / (int(pts[-1] - pts[0]) * timebase)).limit_denominator(1001)


def are_rising(pts: Ints) -> bool:
    return bool((pts != NO_VALUE).all() and (np.diff(pts) > 0).all())


def restarts(pts: Ints, timebase: Fraction, may_jump_ahead: bool) -> Ints:
    """The frames at which the clock was set anew, as where recordings were joined."""
    if len(pts) < 2 or (pts == NO_VALUE).any():
        return np.empty(0, np.int64)
    steps = np.diff(pts)
    reach = _DEEPEST_REORDERING * np.median(np.abs(steps))
    # FFmpeg takes a transport stream's step back for the clock's overflow, and so makes it a step of 26 hours.
    is_ahead = may_jump_ahead & (steps > max(reach, float(_LONGEST_GAP_S / timebase)))
    return np.flatnonzero(is_ahead | (steps < -reach)) + 1


def plausible_times(parts: list[Ints], timebase: Fraction, rate: Fraction) -> NDArray[np.float64]:
    """Seconds from the first frame. Each part has a clock of its own, and follows the last after one frame."""
    times, start = [], 0.0
    for pts in parts:
        times.append(start + _rising(pts, timebase, rate))
        start = times[-1][-1] + 1 / float(rate)
    return np.concatenate(times)


def _rising(pts: Ints, timebase: Fraction, rate: Fraction) -> NDArray[np.float64]:
    """From timestamps that are shuffled or partly repeated, or else from the frame rate."""
    numbers = np.arange(len(pts), dtype=np.float64)
    distinct, firsts = np.unique(np.sort(pts), return_index=True)
    if distinct[0] == NO_VALUE or len(distinct) < max(2, 0.9 * len(pts)):
        return numbers / float(rate)
    times = seconds_from_first(distinct, timebase)
    past_the_end = np.maximum(numbers - firsts[-1], 0) / float(rate)
    return np.asarray(np.interp(numbers, firsts, times) + past_the_end, np.float64)
