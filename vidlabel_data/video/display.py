"""How a picture asks to be shown: its rotation, and the requests that are not followed."""

import math

import av
import numpy as np

_HDR_TRANSFERS = {16: "PQ", 18: "HLG"}


def _matrix(frame: av.VideoFrame) -> tuple[int, int, int, int]:
    """The linear part of the display matrix, row by row."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return 1, 0, 0, 1
    a, b, _, c, d = np.frombuffer(data, np.int32)[:5].tolist()
    return a, b, c, d


def _degrees_clockwise(frame: av.VideoFrame) -> float:
    a, b, c, d = _matrix(frame)
    return math.degrees(math.atan2(b / (math.hypot(b, d) or 1), a / (math.hypot(a, c) or 1)))


def unsupported_rotation(frame: av.VideoFrame) -> float | None:
    """The angle, if it is more than a degree from a quarter turn."""
    degrees = _degrees_clockwise(frame)
    return degrees if abs(degrees - 90 * round(degrees / 90)) > 1 else None


def rotation_of(frame: av.VideoFrame) -> int:
    """0, 90, 180 or 270 degrees clockwise."""
    return 0 if unsupported_rotation(frame) else 90 * round(_degrees_clockwise(frame) / 90) % 360


def surprises(frame: av.VideoFrame, stream: av.VideoStream) -> list[str]:
    """Where the picture that we give differs from a player's. Each completes "The video ..."."""
    found = []
    a, b, c, d = _matrix(frame)
    if a * d < b * c:
        found.append(
            "asks players to mirror it. It is only rotated here, so labels drawn in a player will not fit: "
            "check them with `vidlabel-data preview`."
        )
    if degrees := unsupported_rotation(frame):
        found.append(
            f"asks players to turn it by {degrees:.0f} degrees. Only quarter turns are applied, so labels "
            "drawn in a player will not fit: check them with `vidlabel-data preview`."
        )
    aspect = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio
    if aspect and abs(aspect - 1) > 0.01:
        found.append(
            f"has non-square pixels ({aspect.numerator}:{aspect.denominator}), which are not stretched here. "
            "Labels drawn on a player's stretched picture must be scaled to the stored size."
        )
    if transfer := _HDR_TRANSFERS.get(frame.color_trc):
        found.append(
            f"is HDR ({transfer}). It is brought to 8 bits without tone mapping, so it looks flat. "
            "Labels are not affected; convert it to SDR to match other footage."
        )
    return found
