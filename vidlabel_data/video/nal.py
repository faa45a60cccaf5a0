"""The units into which H.264 and HEVC packets are divided."""

from collections.abc import Iterator

from vidlabel_data.video.demuxer import Demuxer, Packet

_LENGTH_SIZE_AT = {"h264": 4, "hevc": 21}  # a byte of the stream's header
_HOLE = bytes(12)


def length_size(demuxer: Demuxer) -> int:
    """The bytes of the length before each unit. 0 if start codes divide the units, or there are none."""
    header, place = demuxer.decoder.extradata or b"", _LENGTH_SIZE_AT.get(demuxer.codec)
    return (header[place] & 3) + 1 if place and len(header) > place and header[0] == 1 else 0


def units(packet: Packet, length_size: int) -> Iterator[memoryview]:
    """A packet's units, up to the first one whose length is impossible."""
    data, start = memoryview(packet), 0
    while start + length_size < len(data):
        length = int.from_bytes(data[start : start + length_size])
        start += length_size
        if not length or start + length > len(data):
            return
        yield data[start : start + length]
        start += length


def has_hole(packet: Packet, demuxer: Demuxer) -> bool:
    """Whether zeros stand where data should, as after a broken download. The decoder may not notice.

    These codecs escape every third zero, so a longer row can only be padding, at the end or before a start code.
    """
    if demuxer.codec not in _LENGTH_SIZE_AT or _HOLE not in bytes(packet):
        return False
    size = length_size(demuxer)
    return any(
        after_zeros.lstrip(b"\0")[:1] > b"\1"
        for unit in (units(packet, size) if size else [memoryview(packet)])
        for after_zeros in bytes(unit).split(_HOLE)[1:]
    )


def promises_exact_recovery(sei: memoryview) -> bool:
    """Whether an H.264 SEI unit has a recovery point with a count of 0. Intra refresh has a higher one."""
    data, start = bytes(sei).replace(b"\0\0\3", b"\0\0"), 1
    while start + 2 < len(data):
        kind, size = data[start], data[start + 1]
        if kind == 6:
            return data[start + 2] >= 0b1100_0000  # recovery_frame_cnt = 0, exact_match_flag = 1
        while data[start + 1] == 255:
            start += 1
            size += data[start + 1]
        start += 2 + size
    return False
