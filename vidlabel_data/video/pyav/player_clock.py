"""Where a file's pictures lie on the clock that the mpv player shows, and by which BORIS times its events."""

from typing import NamedTuple

import av

from vidlabel_data.video.faults import as_video_error, name_video
from vidlabel_data.video.pyav.demuxer import Demuxer


class PlayerTimes(NamedTuple):
    first_picture_s: float = 0.0
    end_s: float = 0.0  # of the longest stream, which may be the sound
    header_duration_s: float = 0.0


def player_times(location: str) -> PlayerTimes:
    """In MP4 and MOV the clock is the timestamp itself. In other containers it starts with the earliest stream."""
    with as_video_error(name_video(location, None)), Demuxer(location) as file:
        container, picture = file.container, file.stream
        origin = 0 if "mp4" in container.format.name.split(",") else (container.start_time or 0) / av.time_base
        duration = (container.duration or 0) / av.time_base
        ends = [float(((x.start_time or 0) + x.duration) * (x.time_base or 0)) for x in container.streams if x.duration]
        first = origin if picture.start_time is None else float(picture.start_time * (picture.time_base or 0))
        return PlayerTimes(max(0.0, first - origin), max(ends, default=duration) - origin, duration)
