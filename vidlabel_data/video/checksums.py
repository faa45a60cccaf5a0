"""Checksums that recognise a picture or a packet again."""

import av
import numpy as np
import xxhash

from vidlabel_data.video.demuxer import Packet
from vidlabel_data.video.picture import visible_planes


def picture_checksum(frame: av.VideoFrame) -> int:
    """Never 0, which marks a damaged frame."""
    digest = xxhash.xxh3_64()
    for plane in visible_planes(frame):
        digest.update(np.ascontiguousarray(plane).data)
    return digest.intdigest() | 1


def packet_checksum(packet: Packet) -> int:
    return xxhash.xxh3_64_intdigest(memoryview(packet))
