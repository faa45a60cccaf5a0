"""The facts that a dataset records about a video, measured on the file."""

import os
from fractions import Fraction
from typing import Any

import av
import numpy as np

from vidlabel_data.errors import warn
from vidlabel_data.files.locations import as_location
from vidlabel_data.spec.documents import FrameIndex, Rational, VideoMetadata
from vidlabel_data.video.clock import frame_rate
from vidlabel_data.video.faults import UnreadableError, as_video_error, name_video
from vidlabel_data.video.pyav.demuxer import Demuxer
from vidlabel_data.video.pyav.display import surprises, unsupported_rotation
from vidlabel_data.video.resolve import NOTES_KEY, notes_on, resolve_timeline
from vidlabel_data.video.timeline import Timeline


def probe_video(location: str, video_id: str, *, every_packet: bool = False) -> tuple[VideoMetadata, FrameIndex | None]:
    """A video's metadata with its true frame count, and its index if it has true timestamps.

    The caller adds the content hash, the sources and the time. A still image is a video of one frame.
    With `every_packet`, a large MP4 on a server is read through, as any other file is, and not only sampled.
    The store caches the result: a change to it needs a new version in `store/ingest/findings.py`.
    """
    name = name_video(location, video_id)
    timeline = resolve_timeline(location, every_packet=every_packet)
    with as_video_error(name), Demuxer(location) as demuxer:
        picture = _first_picture(demuxer)
        ticks = np.unique(np.rint(timeline.times_s / float(demuxer.timebase)).astype(np.int64))
        rate = frame_rate(*demuxer.rates(), ticks, demuxer.timebase)
        for surprise in surprises(picture, demuxer):
            warn(f"The {name} {surprise}")
        extra: dict[str, Any] = {NOTES_KEY: notes_on(timeline)}
        if degrees := unsupported_rotation(picture):
            extra["unsupported_rotation_degrees"] = degrees
        steps = np.diff(timeline.times_s)
        metadata = VideoMetadata(
            video_id=video_id,
            duration_s=round(float(timeline.times_s[-1] + 1 / rate), 6),
            frame_count=len(timeline),
            fps=_rational(rate),
            timebase=_rational(demuxer.timebase),
            is_vfr=timeline.first_pts is not None and len(steps) > 0 and _varies(steps, demuxer.timebase),
            width=timeline.stored_size[0],
            height=timeline.stored_size[1],
            rotation=timeline.rotation,
            codec=demuxer.codec,
            pix_fmt=picture.format.name,
            bit_rate=demuxer.decoder.bit_rate or demuxer.container.bit_rate or None,
            extra=extra,
        )
    return metadata, _frame_index(timeline)


def probe_frame_index(path: str | os.PathLike[str]) -> FrameIndex | None:
    """Each frame's timestamp and the keyframes, or None if the pictures have no true, rising timestamps."""
    return _frame_index(resolve_timeline(as_location(path)))


def _frame_index(timeline: Timeline) -> FrameIndex | None:
    pts = timeline.pts()
    if pts is None:
        return None
    return FrameIndex(timebase=_rational(timeline.timebase), pts=pts.tolist(), keyframes=timeline.run_starts.tolist())


def _first_picture(demuxer: Demuxer) -> av.VideoFrame:
    while True:
        packet = demuxer.take()
        try:
            if pictures := demuxer.decoder.decode(packet):
                return pictures[0]
        except av.FFmpegError:
            pass  # a stream that was cut begins with packets that cannot be decoded
        if packet is None:
            raise UnreadableError("no picture in it can be decoded. Check that the file plays.")


def _varies(steps: np.ndarray[Any, Any], timebase: Fraction) -> bool:
    """Whether steps differ by more than rounding to ticks explains."""
    return bool(np.ptp(steps) > min(1.5 * float(timebase), 0.5 * steps.min()))


def _rational(value: Fraction) -> Rational:
    return Rational(num=value.numerator, den=value.denominator)
