"""Checksums that recognise a picture or a packet again."""

import av
import numpy as np
import xxhash

from vidlabel_data.video.pyav.demuxer import Packet
from vidlabel_data.video.pyav.picture import Picture, visible_planes


def colouring(frame: av.VideoFrame) -> tuple[object, ...]:
    """All but the planes and a palette that decides a picture's RGB values."""
    tags = int(frame.colorspace), int(frame.color_range), frame.interlaced_frame  # fields are converted one by one
    return frame.format.name, frame.width, frame.height, *tags


def picture_checksum(frame: av.VideoFrame) -> int:
    """Equal for pictures with equal RGB values only. Never 0, which marks a damaged frame."""
    digest = xxhash.xxh3_64(repr(colouring(frame)).encode())
    # Other layouts have a palette, bits that mean nothing, or rows of no simple length.
    is_plain = frame.format.is_planar and len(frame.planes) == len(frame.format.components)
    for plane in visible_planes(frame) if is_plain else [Picture(frame).interleaved()]:
        digest.update(np.ascontiguousarray(plane).data)
    return digest.intdigest() | 1


def packet_checksum(packet: Packet) -> int:
    return xxhash.xxh3_64_intdigest(memoryview(packet))
