"""Index a file by decoding it once: the definition of its frames, written down.

Each packet's number travels through the decoder in place of its pts, so every picture names its packet.
"""

from bisect import bisect_left, bisect_right

import av
import numpy as np
from av.video.frame import PictureType
from numpy.typing import NDArray

from vidlabel_data.intervals import Ints
from vidlabel_data.limits import PICTURE_PIXELS
from vidlabel_data.video.clock import are_rising, frame_rate, plausible_times, restarts
from vidlabel_data.video.faults import UnreadableError
from vidlabel_data.video.pyav.bitstream import has_lasting_side_data, settings_in
from vidlabel_data.video.pyav.checksums import colouring, packet_checksum, picture_checksum
from vidlabel_data.video.pyav.demuxer import MATROSKA, MP4, Demuxer, Packet
from vidlabel_data.video.pyav.display import rotation_of
from vidlabel_data.video.pyav.nal import has_hole, has_only_headers
from vidlabel_data.video.timeline import (
    DAMAGED,
    ENTRY_RECORD,
    FRAME_RECORD,
    NO_VALUE,
    ChecksumIndex,
    Timeline,
    seconds_from_first,
)

_MOST_HELD = 32  # pictures inside a decoder
_FORMATS_WITH_PTS = (MP4, MATROSKA, "mpegts", "flv")  # for others, FFmpeg makes some up


def scan_video(location: str, reason: str) -> Timeline:
    """The timeline, with a checksum index, of any file that FFmpeg decodes. `reason` says why this was needed."""
    with Demuxer(location) as demuxer:
        scan = _Scan(demuxer)
        timebase, rates, may_jump = demuxer.timebase, demuxer.rates(), demuxer.has_restarting_clock
    if scan.first is None:
        raise UnreadableError(
            f"no picture in it can be decoded: it is damaged, or over the limit of {PICTURE_PIXELS.most:,} pixels. "
            "Check that the file plays."
        )
    frames = np.array(scan.frames(), FRAME_RECORD)
    starts, entries = scan.runs(frames)
    pts = np.array(scan.pts, np.int64)[frames["packet"]]
    parts = np.split(pts, restarts(pts, timebase, may_jump))
    are_true = len(parts) == 1 and are_rising(pts)
    rate = frame_rate(*rates, max(filter(are_rising, parts), key=len, default=None), timebase)
    return Timeline(
        seconds_from_first(pts, timebase) if are_true else plausible_times(parts, timebase, rate),
        starts,
        slow_reason=reason if len(frames) > 1 else None,
        stored_size=(scan.first.width, scan.first.height),
        rotation=rotation_of(scan.first),
        timebase=timebase,
        first_pts=int(pts[0]) if are_true else None,
        checksums=ChecksumIndex(frames, entries, np.array(sorted(scan.setups), np.int64)),
        has_hidden_state=len(frames) > 1,
    )


class _Scan:
    """One sequential decode. Packets are known by their number in the file."""

    def __init__(self, demuxer: Demuxer) -> None:
        self.first: av.VideoFrame | None = None
        self.pts: list[int] = []
        self.setups = {0}
        self._settings: set[bytes] = set()
        self._colouring: tuple[object, ...] = ()
        self._demuxer = demuxer
        self._pictures: list[tuple[int, int]] = []  # packet and checksum, in the order shown
        self._given_at: list[int] = []  # the packet that pushed each picture out
        self._stores_pts = demuxer.format in _FORMATS_WITH_PTS
        self._keys: dict[int, tuple[int, int, int, int, int]] = {}
        self._intra: set[int] = set()
        self._discarded: set[int] = set()  # and others that are not meant to give a picture
        self._faults: set[int] = set()
        self._incomplete: set[int] = set()
        self._was_cut = not _begins_with_keyframe(demuxer)
        for number, packet in enumerate(demuxer):
            self._note(number, packet)
            packet.pts = number
            self._decode(number, packet)
        self._decode(len(self.pts) - 1, None)
        # Where transport streams were joined, the demuxer suspects a loss just before the next keyframe.
        self._faults |= {x for x in self._incomplete if self._intra.isdisjoint(range(x + 1, x + 4))}

    def _note(self, number: int, packet: Packet) -> None:
        position, pts, dts = (NO_VALUE if x is None else x for x in (packet.pos, packet.pts, packet.dts))
        self.pts.append(pts)
        if packet.is_keyframe or number == 0:
            self._keys[number] = (number, packet_checksum(packet), position, pts, dts)
        if packet.is_discard:
            self._discarded.add(number)
        if packet.is_corrupt:
            self._incomplete.add(number)
        if has_hole(bytes(packet), self._demuxer.codec, self._demuxer.header):
            self._faults.add(number)
        settings = settings_in(packet, self._demuxer)
        if has_lasting_side_data(packet) or not self._settings.issuperset(settings):
            self.setups.add(number)
            self._settings = set(settings)

    def _decode(self, number: int, packet: "Packet | None") -> None:
        try:
            pictures = self._demuxer.decoder.decode(packet)
        except av.FFmpegError:
            if packet is not None and has_only_headers(bytes(packet), self._demuxer.codec, self._demuxer.header):
                self._discarded.add(number)
                return
            # A stream that was cut fails until its first picture. That is no damage.
            if self._pictures or not self._was_cut or (packet is not None and packet.is_keyframe):
                self._faults.add(number)
            return
        for picture in pictures:
            source = number if picture.pts is None else picture.pts
            self.first = self.first or picture
            self._pictures.append((source, picture_checksum(picture)))
            self._given_at.append(number)
            if colouring(picture) != self._colouring:
                self.setups.add(source)
                self._colouring = colouring(picture)
            if picture.is_corrupt:
                self._faults.add(source)
            elif picture.pict_type == PictureType.I:
                self._intra.add(source)
            elif picture.pict_type == PictureType.B and source:  # a packed B-frame, under a copied flag
                self._keys.pop(source, None)

    def frames(self) -> list[tuple[int, int]]:
        """(packet, checksum) of each frame. A packet lost to damage keeps its place."""
        if not self._faults:
            return self._pictures
        tainted = self._tainted()
        lost = tainted - self._discarded - {packet for packet, _ in self._pictures}
        frames = [(packet, DAMAGED if packet in tainted else checksum) for packet, checksum in self._pictures]
        if self._pts_order_pictures(frames):
            return sorted(frames + [(packet, DAMAGED) for packet in lost], key=lambda x: self.pts[x[0]])
        # A lost picture may have been due before any that the decoder still held, so those are given up too.
        for packet in sorted(lost, reverse=True):
            place = bisect_left(self._given_at, packet)
            for position, (held, _) in enumerate(frames[place : place + _MOST_HELD], place):
                if held < packet:
                    frames[position] = (held, DAMAGED)
            frames.insert(place, (packet, DAMAGED))
        return frames

    def _pts_order_pictures(self, frames: list[tuple[int, int]]) -> bool:
        """Whether timestamps may place the lost pictures: they must move no sound one past any that came out."""
        if not self._stores_pts or NO_VALUE in self.pts or len(set(self.pts)) < len(self.pts):
            return False
        in_order = sorted(frames, key=lambda x: self.pts[x[0]])
        return all(a == b or a[1] == DAMAGED for a, b in zip(frames, in_order, strict=True))

    def _tainted(self) -> set[int]:
        """The damaged packets, and all that may depend on them."""
        fresh_starts = sorted(self._intra & self._keys.keys() - self._faults)
        shown_at = {packet: position for position, (packet, _) in enumerate(self._pictures)}
        tainted: set[int] = set()
        for fault in sorted(self._faults):
            if fault in tainted:
                continue
            following = bisect_right(fresh_starts, fault)
            restart = fresh_starts[following] if following < len(fresh_starts) else len(self.pts)
            tainted.update(range(fault, restart))
            # An open GOP's leading pictures come after the keyframe, yet refer to the run before.
            leading = restart + 1
            while leading < len(self.pts) and shown_at.get(leading, -1) < shown_at[restart]:
                tainted.add(leading)
                leading += 1
        return tainted

    def runs(self, frames: NDArray[np.void]) -> tuple[Ints, NDArray[np.void]]:
        """The first frame and the first packet of each run. Run 0 starts with the file."""
        starts, entries, previous = [0], [self._keys[0]], 0
        for frame, packet in enumerate(frames["packet"].tolist()):
            if frame and packet in self._keys and packet > previous:
                starts.append(frame)
                # Intra refresh takes a whole run to rebuild the picture.
                entries.append(self._keys[packet if packet in self._intra else previous])
                previous = packet
        return np.array(starts, np.int64), np.array(entries, ENTRY_RECORD)


def _begins_with_keyframe(demuxer: Demuxer) -> bool:
    """FFmpeg clears the flag of a keyframe that is damaged, but an MP4's table still has it."""
    packet, samples = demuxer.peek(), demuxer.stream.index_entries
    is_listed = demuxer.format == MP4 and len(samples) > 0 and samples[0].is_keyframe
    return is_listed or (packet is not None and packet.is_keyframe)
