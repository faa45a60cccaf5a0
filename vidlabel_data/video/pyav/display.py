"""How a picture asks to be shown: its rotation, and the requests that are not followed."""

import math
from typing import Literal

import av
import av.filter
import numpy as np
from av.stream import Disposition

from vidlabel_data.video.pyav.demuxer import Demuxer

_HDR_TRANSFERS = {16: "PQ", 18: "HLG"}


def _matrix(frame: av.VideoFrame) -> tuple[int, int, int, int]:
    """The linear part of the display matrix, row by row."""
    data = (frame if frame.format.name.startswith("yuv") else _without_profile(frame)).side_data.get("DISPLAYMATRIX")
    if data is None:
        return 1, 0, 0, 1
    a, b, _, c, d = np.frombuffer(data, np.int32)[:5].tolist()
    return a, b, c, d


def _without_profile(frame: av.VideoFrame) -> av.VideoFrame:
    """PyAV 18 frees the name of a PNG's colour profile twice, once the picture's side data has been listed."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add("buffer", f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1")
    graph.link_nodes(source, graph.add("sidedata", "mode=delete:type=ICC_PROFILE"), graph.add("buffersink"))
    graph.configure()
    graph.vpush(frame)
    return graph.vpull()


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


def surprises(frame: av.VideoFrame, demuxer: Demuxer) -> list[str]:
    """Where the picture that we give differs from a player's. Each completes "The video ..."."""
    found, stream = _left_out(demuxer), demuxer.stream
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


def _left_out(demuxer: Demuxer) -> list[str]:
    if demuxer.format == "tiff_pipe" and _has_second_page(demuxer):
        return ["is a TIFF of several pages, of which only the first is read. Convert a stack to a video."]
    ours, default = demuxer.stream, Disposition.default
    others = [
        x for x in demuxer.container.streams.video if x is not ours and not x.disposition & Disposition.attached_pic
    ]
    is_passed_over = not ours.disposition & default and any(x.disposition & default for x in others)
    is_thumbnail = ours.frames == 1 or (demuxer.codec in ("mjpeg", "png") and not ours.frames)
    if others and (is_passed_over or is_thumbnail):
        return [
            "has several video tracks. The first is read, and players may show another: check it with "
            "`vidlabel-data preview`, and copy the right track into a file of its own if need be."
        ]
    return []


def _has_second_page(tiff: Demuxer) -> bool:
    """Each page's table is a count, 12 bytes for each entry, and the place of the next table or 0."""
    order: Literal["little", "big"] = "little" if tiff.read(0, 2) == b"II" else "big"
    table = int.from_bytes(tiff.read(4, 4), order)
    return any(tiff.read(table + 2 + 12 * int.from_bytes(tiff.read(table, 2), order), 4))
