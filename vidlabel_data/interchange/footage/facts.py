"""What a file says of its video, held against the video."""

import math

from vidlabel_data.interchange.geometry.inset import Inset, Size
from vidlabel_data.spec.documents import VideoMetadata

_FRAMES_APART = 2  # tools count a video's frames from its header or its duration, and miss by one or two
_RATES_APART = 0.002  # 29.97 is often written as 30


def size_problem(video: VideoMetadata, picture: Size, inset: Inset) -> str | None:
    actual = video.display_size
    if inset.fits(picture, actual):
        return None
    finding = (
        f"it labels a picture of {picture[0]}x{picture[1]}, but the video {video.video_id!r} is {actual[0]}x{actual[1]}"
    )
    if inset != Inset():
        x, y = inset.offset or (0, 0)
        return f"{finding}, which a scale of {inset.scale[0]:g} and an offset of {x:g},{y:g} do not explain."
    advice = "Register the video that was labelled."
    if picture == actual[::-1]:
        advice += " The tool may have ignored the rotation or EXIF orientation by which it is shown."
    elif min(picture) > 0 and Inset(None, (scale := actual[0] / picture[0], scale)).fits(picture, actual):
        advice += f" If that was a scaled copy, pass --scale {scale:.6g}."
    elif picture[0] <= actual[0] and picture[1] <= actual[1]:
        advice += " If that was a crop, give its corner with --offset X,Y."
    return f"{finding}. {advice}"


def length_problem(video: VideoMetadata, frame_count: int, frame_offset: int) -> str | None:
    """With an offset, the file is about a part of the video, or the video is a part of what was labelled."""
    if not video.frame_count or frame_count <= 0 or frame_offset:
        return None
    if abs(frame_count - video.frame_count) <= _FRAMES_APART:
        return None
    return (
        f"it is about a video of {frame_count:,} frames, but {video.video_id!r} has {video.frame_count:,}. That is "
        "harmless if one only ends sooner. Otherwise the labels are on other pictures: check the video, or pass "
        "--frame-offset."
    )


def rate_problem(video: VideoMetadata, fps: float) -> str | None:
    """Tools disagree about the rate of a video whose rate varies."""
    if video.is_vfr or video.fps.num <= 0 or not fps > 0 or math.isclose(fps, float(video.fps), rel_tol=_RATES_APART):
        return None
    return (
        f"it is about a video at {fps:g} frames a second, but {video.video_id!r} has {float(video.fps):g}. "
        "If frames were dropped or repeated in one of them, the labels are on other pictures."
    )
