"""Index a file from its packets' timestamps, where those are known to equal the decoder's output."""

import av
import numpy as np

from vidlabel_data.video.bitstream import KEYS, Bitstream, Role
from vidlabel_data.video.demuxer import MP4, Demuxer, new_packet
from vidlabel_data.video.display import rotation_of
from vidlabel_data.video.faults import UnsoundTableError
from vidlabel_data.video.timeline import Timeline, seconds_from_first

FALSE_KEYFRAMES = "decoding cannot start at every keyframe that it flags, as with intra refresh"
MADE_UP_TIMESTAMPS = "its timestamps are not in the order in which its pictures are shown"
INTERLACED = "it is interlaced, so a packet may hold half a picture"
_SMALL_SAMPLE = 128  # bytes: enough for headers without a picture


def may_be_a_field(picture: av.VideoFrame, codec: str) -> bool:
    return codec == "h264" and picture.interlaced_frame


def read_packet_table(location: str) -> Timeline:
    """The timeline of an ordinary MP4 or Matroska file, for the price of decoding its first picture.

    Raises `UnsoundTableError` for any other file.
    """
    with Demuxer(location, quick=True) as demuxer:
        bitstream = Bitstream(demuxer)
        first = _first_picture(demuxer, bitstream)
        shown, discarded, keys, reorders = _list_packets(demuxer, bitstream)
        # Closed runs of two have nothing to reorder.
        if demuxer.decoder.reorder_depth and not reorders and len(shown) > 2 * len(keys):
            raise UnsoundTableError("its codec may reorder pictures, but its timestamps do not")
        timebase = demuxer.timebase
    pts = np.sort(np.array(shown, np.int64))
    if not len(pts) or (np.diff(pts) == 0).any():
        raise UnsoundTableError("its timestamps repeat")
    if any(pts[0] <= hidden <= pts[-1] for hidden in discarded):
        raise UnsoundTableError("its edit list has several parts")
    if not keys or pts[0] < keys[0]:
        raise UnsoundTableError("it was cut at an open GOP")
    starts = np.union1d([0], pts.searchsorted([key for key in keys if key <= pts[-1]])).astype(np.int64)
    return Timeline(
        seconds_from_first(pts, timebase),
        starts,
        stored_size=(first.width, first.height),
        rotation=rotation_of(first),
        timebase=timebase,
        first_pts=int(pts[0]),
    )


def _first_picture(demuxer: Demuxer, bitstream: Bitstream) -> av.VideoFrame:
    packet = demuxer.peek()
    if packet is None or not packet.is_keyframe or bitstream.role(packet) not in KEYS:
        raise UnsoundTableError("it does not begin with a keyframe")
    try:
        pictures = demuxer.decoder.decode(new_packet(bytes(packet))) + demuxer.decoder.decode(None)
    except av.FFmpegError:
        pictures = []
    if len(pictures) != 1:
        raise UnsoundTableError("its first packet is not one picture")
    if may_be_a_field(pictures[0], demuxer.codec):
        raise UnsoundTableError(INTERLACED)
    return pictures[0]


def _list_packets(demuxer: Demuxer, bitstream: Bitstream) -> tuple[list[int], list[int], list[int], bool]:
    """The pts of shown packets, of discarded ones and of keyframes, and whether pts ever step back."""
    shown: list[int] = []
    discarded: list[int] = []
    keys: list[int] = []
    reorders, previous = False, None
    # MPEG-4 packets have to be looked at. Otherwise an MP4's header is enough, and its samples stay unread.
    headers_only = demuxer.format == MP4 and demuxer.codec != "mpeg4"
    if headers_only:
        _check_samples(demuxer, bitstream)
    for packet in demuxer.headers() if headers_only else demuxer:
        if packet.pts is None:
            raise UnsoundTableError("some of its packets have no timestamp")
        if not headers_only:
            role = bitstream.role(packet)
            if packet.is_keyframe and role not in (*KEYS, Role.BROKEN):
                raise UnsoundTableError(FALSE_KEYFRAMES)
        if packet.is_keyframe:
            keys.append(packet.pts)
        (discarded if packet.is_discard else shown).append(packet.pts)
        reorders |= previous is not None and packet.pts < previous
        previous = packet.pts
    return shown, discarded, keys, reorders


def _check_samples(demuxer: Demuxer, bitstream: Bitstream) -> None:
    """Look at the two samples of an MP4 that would give a misleading table away. Reads check all others."""
    samples = list(demuxer.stream.index_entries)
    # An encoder flags all keyframes but the first alike, so the second stands for them.
    for second in [sample for sample in samples if sample.is_keyframe][1:2]:
        packet = demuxer.sample(second.pos, second.size)
        packet.is_keyframe = True
        if bitstream.role(packet) not in (*KEYS, Role.BROKEN):
            raise UnsoundTableError(FALSE_KEYFRAMES)
    smallest = min(samples, key=lambda sample: sample.size or _SMALL_SAMPLE, default=None)
    if smallest is not None and 0 < smallest.size < _SMALL_SAMPLE:
        bitstream.role(demuxer.sample(smallest.pos, smallest.size))  # raises if it holds no picture
