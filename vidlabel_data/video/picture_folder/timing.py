"""When each picture of a folder is shown. Every frame is a run of its own."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from vidlabel_data.files.picture_lists import PictureList, pictures_of
from vidlabel_data.files.picture_names import numbers_in, require_even_steps, usual_step
from vidlabel_data.files.stamps import Stamped
from vidlabel_data.spec.documents import FrameIndex, Rational, VideoMetadata
from vidlabel_data.video.faults import UnreadableError
from vidlabel_data.video.pyav.stills import probe_still
from vidlabel_data.video.timeline import Timeline, seconds_from_first

USUAL_RATE = Fraction(30)
"""For a folder of which nobody gave the rate."""
_MOST_TICKS = 1 << 50


def ticks_of(numbers: Sequence[int]) -> tuple[list[int], int]:
    """Each picture's timestamp, and the ticks in a usual step. Uneven numbers give uneven times."""
    step, ticks = usual_step(numbers), [number - numbers[0] for number in numbers]
    if ticks == list(range(0, step * len(ticks), step)):
        return list(range(len(ticks))), 1
    if ticks[-1] >= _MOST_TICKS:
        raise UnreadableError(f"its numbers run from {numbers[0]} to {numbers[-1]}. Number the pictures from 0.")
    return ticks, step


def timed(metadata: VideoMetadata, numbers: Sequence[int], rate: Fraction) -> tuple[VideoMetadata, FrameIndex]:
    """The documents of pictures with these numbers, of which `rate` are shown in a second."""
    pts, step = ticks_of(numbers)
    tick = 1 / (rate * step)
    timebase = Rational(num=tick.numerator, den=tick.denominator)
    timing = {
        "fps": Rational(num=rate.numerator, den=rate.denominator),
        "timebase": timebase,
        "duration_s": round(float((pts[-1] + step) * tick), 6),
        "is_vfr": pts[-1] >= len(pts),
    }
    index = FrameIndex(content_hash=metadata.content_hash, timebase=timebase, pts=pts, keyframes=list(range(len(pts))))
    return metadata.model_copy(update=timing), index


def counted_pictures(folder: Stamped, count: int) -> PictureList:
    """Even where hashes go unchecked, a picture that came or went would move all later labels."""
    if len(pictures := pictures_of(folder)) != count:
        raise UnreadableError(
            f"it has {len(pictures)} pictures, but {count} are recorded, so its labels could land on the wrong frames. "
            "Restore the folder that was labelled."
        )
    return pictures


def recorded_timeline(folder: Stamped, metadata: VideoMetadata, index: FrameIndex | None) -> Timeline:
    """The rate is the metadata's, which a lock keeps. Only uneven steps need the index, or else the names."""
    rate = Fraction(metadata.fps.num, metadata.fps.den)
    if rate <= 0:
        raise UnreadableError("its metadata gives no frame rate. Add it again, with --fps.")
    pictures = counted_pictures(folder, metadata.frame_count)
    pts, step = list(range(len(pictures))), 1
    if metadata.is_vfr:
        pts, step = ticks_of(index.pts if index else numbers_in(pictures.names))
    return _timeline(pts, 1 / (rate * step), (metadata.width, metadata.height), metadata.rotation)


def found_timeline(folder: Stamped) -> Timeline:
    """Of a folder that no dataset describes."""
    names = (pictures := pictures_of(folder)).names
    require_even_steps(names, numbers_in(names))
    first = probe_still(names[0], pictures[0])
    return _timeline(range(len(names)), 1 / USUAL_RATE, first.size, first.rotation)


def _timeline(pts: Sequence[int], tick: Fraction, size: tuple[int, int], rotation: int) -> Timeline:
    return Timeline(
        seconds_from_first(np.array(pts, np.int64), tick),
        np.arange(len(pts), dtype=np.int64),
        stored_size=size,
        rotation=rotation,
        timebase=tick,
        first_pts=0,
        checked="packets",
    )
