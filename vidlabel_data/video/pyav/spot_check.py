"""Look at those packets of an MP4 on a server that would give a misleading table away, without fetching it all."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.files.ranges import open_ranges
from vidlabel_data.files.remote import request
from vidlabel_data.video.pyav.audit import Audit
from vidlabel_data.video.pyav.bitstream import Bitstream
from vidlabel_data.video.pyav.demuxer import Demuxer, new_packet
from vidlabel_data.video.pyav.roles import Role

_HEAD = 4096  # bytes of a keyframe, in which its settings end and its first slice begins
_SMALL, _SMALLEST = 1024, 8  # bytes, and how many of such packets are looked at: they may hold no picture
_HEVC_ENDS = (b"\2\x48\1", b"\2\x4a\1")  # of a sequence and of a stream, each after its length
_THREADS = 8


def passes_spot_check(url: str, demuxer: Demuxer, bitstream: Bitstream, table: NDArray[np.void]) -> bool:
    """False if only all packets can tell. Raises `UnsoundTableError` if these few already do."""
    keys = np.flatnonzero(table["is_key"])[1:]
    if (np.maximum.accumulate(table["pts"])[keys] > table["pts"][keys]).any():
        return False
    has_units = demuxer.codec in ("h264", "hevc", "av1")
    smallest = np.argsort(table["size"], kind="stable")[:_SMALLEST]
    # In the other codecs a keyframe resets everything, and an encoder flags them all alike.
    chosen = np.union1d(keys if has_units else keys[:1], smallest[table["size"][smallest] < _SMALL])
    ends = table["position"] + table["size"]
    head_ends = np.minimum(ends, table["position"] + _HEAD) if has_units else ends
    ranges = [(int(table["position"][x]), int(head_ends[x])) for x in chosen]
    if demuxer.codec == "hevc":
        ranges += [(int(end) - 3, int(end)) for end in ends[keys - 1]]
    if any(end > demuxer.size for _, end in ranges):
        return False
    pieces = _fetch(url, ranges)
    for number, head in zip(chosen.tolist(), pieces, strict=False):
        pts, _, size, is_key, _ = table[number].item()
        packet = new_packet(head.ljust(size, b"\xff"), pts)  # no unit begins in the padding
        packet.is_keyframe = is_key
        role = bitstream.role(packet)
        Audit(demuxer, bitstream).follow(packet, role)
        is_led = role is Role.CLOSED_KEY and (table["pts"][number + 1 : number + 2] < pts).any()
        if role is Role.BROKEN or is_led or bitstream.changed_parameters:
            return False
    return not any(tail in _HEVC_ENDS for tail in pieces[len(chosen) :])


def _fetch(url: str, ranges: list[tuple[int, int]]) -> list[bytes]:
    def fetch_share(share: list[tuple[int, int]]) -> list[bytes]:
        def fetch(filesystem: Any, path: str) -> list[bytes]:
            _, read = open_ranges(filesystem, path)
            return [read(start, end) for start, end in share]

        return request(url, fetch)

    step = max(_SMALLEST, -(-len(ranges) // _THREADS))
    with ThreadPoolExecutor(_THREADS) as pool:
        shares = pool.map(fetch_share, (ranges[x : x + step] for x in range(0, len(ranges), step)))
        return [piece for share in shares for piece in share]
