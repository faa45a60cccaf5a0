"""From the clock of a BORIS observation to the frames of the videos that it plays in a row."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.interchange.footage.clock import Clock
from vidlabel_data.interchange.formats.events.boris_events import LENGTH, RATE, Event
from vidlabel_data.interchange.formats.events.boris_media import LENGTH_TOLERANCE_S
from vidlabel_data.interchange.parsing.text import plain
from vidlabel_data.interchange.reading import Reading

_ROUNDING_S = 0.000501  # BORIS writes milliseconds, so a frame's own time can be written just short of it
_INDEX_TOLERANCE = 2.5  # frames: an image index is only the player's estimate
_A_DATE_S = 1e8  # later times count from 1970: BORIS can add each video's date of creation


class _Medium:
    """A video on the player's clock."""

    def __init__(self, reading: Reading, video_id: str, is_timed_by_mpv: bool) -> None:
        from vidlabel_data.video.pyav.player_clock import PlayerTimes, player_times  # loads FFmpeg

        try:
            location = reading.videos.locate(video_id)
        except VideoError:  # labels can be imported where the footage is not
            location = None
        times = PlayerTimes() if location is None or Path(location).is_dir() else player_times(location)
        self.video_id = video_id
        self.clock = clock = Clock(reading, video_id, times.first_picture_s if is_timed_by_mpv else 0, _ROUNDING_S)
        self.end_s = max(clock.end_s, times.end_s)
        self.length_s = clock.end_s - clock.start_s
        self._lengths = (self.length_s, self.end_s, times.header_duration_s or self.end_s)
        if not is_timed_by_mpv and times.first_picture_s > clock.frame_s / 2 and reading.options.time_offset is None:
            reading.doubt(
                "pictures that start late",
                f"the pictures of {video_id!r} start {times.first_picture_s:g} s into its file. Times were counted "
                f"from the first; if the player counted that gap, pass --time-offset {-times.first_picture_s:g}.",
            )

    def may_last(self, seconds: float) -> bool:
        """BORIS states the pictures' length or the container's, whichever the file's header has."""
        return any(abs(seconds - length) <= LENGTH_TOLERANCE_S for length in self._lengths)


class Playlist:
    def __init__(self, reading: Reading, events: list[Event], video_ids: list[str | None]) -> None:
        self._reading, self._first = reading, events[0]
        self._name = f"the observation {self._first.observation!r}"
        is_timed_by_mpv = "total length" not in self._first.cells  # older versions played with VLC
        self._media = [None if x is None else _Medium(reading, x, is_timed_by_mpv) for x in video_ids]
        self._starts = np.cumsum([0, *self._durations()[:-1]])
        rates = self._first.numbers(*RATE)
        self._rates = rates if len(rates) == len(video_ids) else []
        for video_id, rate in zip(video_ids, self._rates, strict=False):
            if video_id:
                reading.cover(video_id, fps=rate)
        given = reading.options.time_offset
        self._offset_s = self._unstated_offset([x for x in events if x.is_usable]) if given is None else given

    def _durations(self) -> list[float]:
        media, stated = self._media, self._first.numbers(*LENGTH)
        known = [medium.length_s if medium else math.nan for medium in media]
        if len(stated) == len(media):
            for medium, seconds in zip(media, stated, strict=True):
                if medium and not medium.may_last(seconds) and not self._reading.options.time_offset:
                    self._reading.doubt(
                        "another length than the video's",
                        f"in {self._name}, {medium.video_id!r} lasts {seconds:g} s, but the dataset's lasts "
                        f"{medium.length_s:g} s. If its start was cut, the events are misplaced: pass --time-offset.",
                    )
            return stated
        rest = sum(stated) - np.nansum(known) if stated else math.nan
        if media.count(None) == 1 and stated:
            return [rest if math.isnan(length) else length for length in known]
        if len(media) > 1 and (None in media or abs(rest) > LENGTH_TOLERANCE_S * len(media)):
            raise self._reading.error(
                f"{self._name} lasts {sum(stated):g} s, but its videos in the dataset last {np.nansum(known):g} s, so "
                "it is not known where each starts. Register all its videos, or export it from a newer BORIS, "
                "which gives their lengths."
            )
        return known

    def _unstated_offset(self, events: list[Event]) -> float:
        """Up to 8.22 the times include an offset that no column gives. The image indexes do not, so they show it."""
        if plain(self._first.text("observation type")).startswith("live"):
            self._reading.doubt(
                "live observations",
                f"{self._name} was coded live, and is taken to start with the video. If not, pass --time-offset.",
            )
        if not self._rates or not min(self._rates) > 0:
            return 0
        ends = [(x.start_s, x.numbers("image index start")) for x in events]
        ends += [(x.stop_s, x.numbers("image index stop")) for x in events]
        if not (indexed := [(seconds, index[0]) for seconds, index in ends if index]):
            return 0
        times, indexes = np.array(indexed).T
        gaps = self._starts + indexes[:, None] / self._rates - times[:, None]  # if it were in each of the videos
        gap = gaps[np.arange(len(gaps)), np.abs(gaps).argmin(axis=1)]
        usual, tolerance = round(float(np.median(gap)), 3), _INDEX_TOLERANCE / min(self._rates)
        if abs(usual) <= tolerance:
            return 0
        is_steady = len(self._media) == 1 and np.mean(np.abs(gap - usual) <= tolerance) > 0.75
        is_applied = is_steady and ("time offset (s)" not in self._first.cells or -usual > _A_DATE_S)
        finding = f"the times of {self._name} are {abs(usual):.3f} s {'after' if usual < 0 else 'before'}"
        outcome = (
            "which was taken for an offset that the export does not state, and removed. To keep the times, pass "
            "--time-offset 0."
            if is_applied
            else "but were followed. If they include an offset that the export does not state, pass --time-offset."
        )
        self._reading.doubt("times that differ from the image indexes", f"{finding} its image indexes, {outcome}")
        return usual if is_applied else 0

    def place(self, event: Event) -> Iterator[tuple[str, int, int]]:
        """The video, first frame and last of each part: a state may run on into the next video."""
        start_s, stop_s = event.start_s + self._offset_s, event.stop_s + self._offset_s
        first = max(0, int(np.searchsorted(self._starts, start_s + _ROUNDING_S)) - 1)
        last = max(first, int(np.searchsorted(self._starts, stop_s - _ROUNDING_S)) - 1)
        for at in range(first, last + 1):
            if (medium := self._media[at]) is None:
                self._reading.leave_out("of another video", event.is_usable)  # the others are counted already
                continue
            clock, start = medium.clock, start_s - self._starts[at]
            stop = stop_s - self._starts[at] if at == last else clock.end_s
            # With an offset, the video may be a part of what was coded.
            # A player's clock can also run on a little past the length that BORIS states.
            is_late = (
                max(start, stop) > medium.end_s + max(clock.frame_s, LENGTH_TOLERANCE_S)
                and not self._reading.options.time_offset
            )
            if is_late and event.is_usable:
                raise self._reading.error(
                    f"it has an event at {max(start, stop):g} s of the video {medium.video_id!r}, which lasts "
                    f"{medium.end_s:g} s. Check the video, or move the times with --time-offset."
                )
            if stop < clock.start_s - _ROUNDING_S:
                self._reading.leave_out("before the video starts", event.is_usable)
            elif start > clock.end_s + clock.frame_s:
                self._reading.leave_out("after the last picture", event.is_usable)
            else:  # the last picture stays on screen when playback ends
                yield medium.video_id, clock.shown_at(start), clock.shown_at(stop)
