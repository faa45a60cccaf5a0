"""Index a file from its packets' timestamps, where those are known to equal the decoder's output."""

from collections.abc import Iterable, Iterator

import av
import numpy as np
from numpy.typing import NDArray

from vidlabel_data.files.locations import is_url
from vidlabel_data.intervals import Ints
from vidlabel_data.video.faults import UnsoundTableError
from vidlabel_data.video.pyav.audit import INTERLACED, MADE_UP_TIMESTAMPS, Audit
from vidlabel_data.video.pyav.bitstream import Bitstream, refuse_lasting_side_data
from vidlabel_data.video.pyav.checksums import colouring
from vidlabel_data.video.pyav.demuxer import MP4, Demuxer, Packet, new_packet
from vidlabel_data.video.pyav.display import rotation_of
from vidlabel_data.video.pyav.roles import KEYS
from vidlabel_data.video.pyav.spot_check import passes_spot_check
from vidlabel_data.video.timeline import NO_VALUE, Timeline, seconds_from_first

_ROW = np.dtype([("pts", "i8"), ("position", "i8"), ("size", "i8"), ("is_key", "?"), ("is_discarded", "?")])
_QUICKLY_FETCHED = 1 << 20  # bytes: a few requests fetch them all
_DEEPEST_REORDERING = 32  # packets
_NO_MATRIX, _NO_RANGE = 2, 0


def may_be_a_field(picture: av.VideoFrame, codec: str) -> bool:
    return codec == "h264" and picture.interlaced_frame


def read_packet_table(location: str, *, every_packet: bool = False) -> Timeline:
    """The timeline of an ordinary MP4 or Matroska file, for the price of reading it and decoding its first picture.

    Of a large MP4 on a server, only a few packets are read, unless they raise a doubt or `every_packet` is set.
    Raises `UnsoundTableError` for any other file.
    """
    with Demuxer(location, quick=True) as demuxer:
        bitstream = Bitstream(demuxer)
        first, audit = first_picture(demuxer, bitstream), Audit(demuxer, bitstream)
        # MPEG-4 packets have to be looked at.
        has_table = demuxer.format == MP4 and demuxer.codec != "mpeg4"
        is_sampled = has_table and not every_packet and is_url(location) and demuxer.size > _QUICKLY_FETCHED
        packets = demuxer.samples(blank=is_sampled) if has_table else iter(demuxer)
        table = _table(_without_side_data(packets) if is_sampled else _audited(packets, bitstream, audit))
        # Closed runs of two have nothing to reorder.
        may_reorder = demuxer.decoder.reorder_depth and len(table) > 2 * table["is_key"].sum()
        depth = _reordering(table["pts"])
        is_order_in_doubt = may_reorder and not depth and not audit.knows_order
        if is_sampled and (is_order_in_doubt or not passes_spot_check(location, demuxer, bitstream, table)):
            return read_packet_table(location, every_packet=True)
        if is_order_in_doubt:
            raise UnsoundTableError("its codec may reorder pictures, but its timestamps do not")
        _check_colours(location, demuxer, bitstream, audit, first)
        _check_depth(location, demuxer, depth)
        is_cut_off = has_table and len(table) < sum(sample.size > 0 for sample in demuxer.stream.index_entries)
        timebase = demuxer.timebase
    if is_cut_off:  # the frames that its header lists keep their numbers
        with Demuxer(location, quick=True) as demuxer:
            table = _table(demuxer.samples(blank=True))
    pts, starts = _frames_and_runs(table)
    return Timeline(
        seconds_from_first(pts, timebase),
        starts,
        stored_size=(first.width, first.height),
        rotation=rotation_of(first),
        timebase=timebase,
        first_pts=int(pts[0]),
        checked="keyframes" if is_sampled else "packets",
        has_hidden_state=bool(bitstream.preamble) or bitstream.changed_parameters or audit.has_leading_references,
    )


def first_picture(demuxer: Demuxer, bitstream: Bitstream) -> av.VideoFrame:
    packet = demuxer.peek()
    if packet is None or not packet.is_keyframe or bitstream.role(packet) not in KEYS:
        raise UnsoundTableError("it does not begin with a keyframe")
    return _lone_picture(demuxer, new_packet(bytes(packet)))


def _lone_picture(demuxer: Demuxer, keyframe: Packet) -> av.VideoFrame:
    demuxer.decoder.flush_buffers()
    try:
        pictures = demuxer.decoder.decode(keyframe) + demuxer.decoder.decode(None)
    except av.FFmpegError:
        pictures = []
    if len(pictures) != 1:
        raise UnsoundTableError("a keyframe's packet is not one picture")
    if may_be_a_field(pictures[0], demuxer.codec):
        raise UnsoundTableError(INTERLACED)
    return pictures[0]


def _audited(packets: Iterable[Packet], bitstream: Bitstream, audit: Audit) -> Iterator[Packet]:
    for packet in packets:
        audit.follow(packet, bitstream.role(packet))
        yield packet


def _without_side_data(packets: Iterable[Packet]) -> Iterator[Packet]:
    for packet in packets:
        refuse_lasting_side_data(packet)
        yield packet


def _table(packets: Iterable[Packet]) -> NDArray[np.void]:
    rows = ((NO_VALUE if x.pts is None else x.pts, x.pos or 0, x.size, x.is_keyframe, x.is_discard) for x in packets)
    table: NDArray[np.void] = np.fromiter(rows, _ROW)
    if (table["pts"] == NO_VALUE).any():
        raise UnsoundTableError("some of its packets have no timestamp")
    return table


def _reordering(pts: Ints) -> int:
    """The most pictures that come before one in the file, and are stamped after it."""
    overtaken = np.zeros(len(pts), np.int64)
    for distance in range(1, min(len(pts), _DEEPEST_REORDERING)):
        overtaken[distance:] += pts[:-distance] > pts[distance:]
    return int(overtaken.max(initial=0))


def _check_colours(location: str, demuxer: Demuxer, bitstream: Bitstream, audit: Audit, before: av.VideoFrame) -> None:
    """Where a sequence has no colour tags, a decoder fills in the last that it saw before the picture leaves it."""
    fresh: dict[bytes, tuple[object, ...]] = {}
    for header, keyframe in audit.new_sequences:
        if header not in fresh:
            with Demuxer(location, quick=True) as other:
                fresh[header] = colouring(_lone_picture(other, bitstream.as_first(new_packet(keyframe))))
        holds_pictures = demuxer.decoder.reorder_depth
        after = _lone_picture(demuxer, new_packet(keyframe))
        gains_tags = (
            before.colorspace == _NO_MATRIX != after.colorspace or before.color_range == _NO_RANGE != after.color_range
        )
        if colouring(after) != fresh[header] or (gains_tags and holds_pictures):
            raise UnsoundTableError("some of its pictures take their colour tags from another part of it")
        before = after


def _check_depth(location: str, demuxer: Demuxer, depth: int) -> None:
    """A decoder that holds back fewer pictures than the timestamps ask for gives another order, or drops some."""
    if depth > demuxer.decoder.reorder_depth:
        with Demuxer(location) as probed:  # a stream need not say it; then a plain decode goes by a trial
            if depth > probed.decoder.reorder_depth:
                raise UnsoundTableError(MADE_UP_TIMESTAMPS)


def _frames_and_runs(table: NDArray[np.void]) -> tuple[Ints, Ints]:
    """Each frame's timestamp, and the frames at which runs start."""
    discarded, keys = table["pts"][table["is_discarded"]], table["pts"][table["is_key"]]
    pts = np.sort(table["pts"][~table["is_discarded"]])
    if not len(pts) or (np.diff(pts) == 0).any():
        raise UnsoundTableError("its timestamps repeat")
    if ((pts[0] <= discarded) & (discarded <= pts[-1])).any():
        raise UnsoundTableError("its edit list has several parts")
    if not len(keys) or pts[0] < keys[0]:
        raise UnsoundTableError("it was cut at an open GOP")
    return pts, np.union1d([0], pts.searchsorted(keys[keys <= pts[-1]])).astype(np.int64)
