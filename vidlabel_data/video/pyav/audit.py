"""Show, without decoding, that a seek to a keyframe gives the pictures of a sequential decode.

That holds if each packet is one picture, timestamps are in the order shown, and no picture needs anything that was
sent before its keyframe, but for the stream's header and first packet.
"""

from collections import deque
from contextlib import suppress

from vidlabel_data.video.faults import UnsoundTableError
from vidlabel_data.video.pyav.bitstream import SPLICED, Bitstream, is_setting
from vidlabel_data.video.pyav.demuxer import Demuxer, Packet
from vidlabel_data.video.pyav.nal import sei_messages
from vidlabel_data.video.pyav.parameter_sets import Slice, is_base_layer
from vidlabel_data.video.pyav.roles import KEYS, NO_PICTURE, SEVERAL_PICTURES, Role, av1_sequence_header

FALSE_KEYFRAMES = "decoding cannot start at every keyframe that it flags, as with intra refresh"
MADE_UP_TIMESTAMPS = "its timestamps are not in the order in which its pictures are shown"
INTERLACED = "it is interlaced, so a packet may hold half a picture"
EARLY_REFERENCE = "a picture that others refer to is stamped before its keyframe"
_SENT_ONCE = "its keyframes do not repeat the codec settings that they need"
_FILM_GRAIN = 19
_NEIGHBOURS = 34  # packets: those of two pictures that are shown in a row lie no further apart


class Audit:
    """Follows packets in decoding order from a keyframe on. Raises `UnsoundTableError` at the first that fails."""

    def __init__(self, demuxer: Demuxer, bitstream: Bitstream) -> None:
        self.knows_order = False
        """Whether the pictures themselves say in which order they are shown."""
        self.has_leading_references = False
        self.new_sequences: list[tuple[bytes, bytes]] = []
        """Each sequence header that follows another, and so may bring other colour tags, with its keyframe."""
        self._decoder, self._bitstream = demuxer.decoder, bitstream
        self._is_hevc = bitstream.codec == "hevc"
        # The decoder of a sequential decode, and one that began at the last keyframe. One object while they agree.
        self._sequential = self._sought = bitstream.opening.copy()
        self._sps = b""
        self._key: tuple[int, Role] | None = None
        self._has_ended = False  # an end-of-sequence unit has come since the last picture
        self._is_lost = False  # damage has come since the last keyframe
        self._sequence = self._anchor = 0
        self._recent: deque[tuple[int, tuple[int, int]]] = deque(maxlen=_NEIGHBOURS)
        self._latest = (-(1 << 63), (0, 0))

    def follow(self, packet: Packet, role: Role) -> None:
        if packet.pts is None:
            raise UnsoundTableError("some of its packets have no timestamp")
        if role is Role.BROKEN:
            self._is_lost = True
            return
        if packet.is_keyframe and role not in KEYS:
            raise UnsoundTableError(FALSE_KEYFRAMES)
        if packet.is_keyframe:
            self._key = packet.pts, role
            self._sequence += self._is_lost
            self._is_lost = False
            if self._bitstream.changed_parameters:
                self._sought = self._bitstream.opening.copy()
        elif self._key and packet.pts < self._key[0] and role is Role.REFERENCE and not self._is_hevc:
            if self._key[1] is Role.CLOSED_KEY:
                raise UnsoundTableError(EARLY_REFERENCE)
            self.has_leading_references = True
        if self._bitstream.codec == "av1" and packet.is_keyframe:
            self._note_sequence(av1_sequence_header(memoryview(packet)), packet)
        try:
            self._follow_units(packet, packet.pts)
        except LookupError:
            self._is_lost = True  # damage, which the decoder reports

    def _follow_units(self, packet: Packet, pts: int) -> None:
        slices = pictures = 0
        for unit in self._bitstream.units(packet):
            kind = unit[0] >> 1 & 63 if self._is_hevc else unit[0] & 31
            if self._is_hevc and not is_base_layer(unit):
                continue
            if (kind < 10 or 16 <= kind < 22) if self._is_hevc else kind in (1, 5):
                header = self._slice(unit)
                slices += 1
                pictures += header.begins_picture
                if pictures > 1:
                    raise UnsoundTableError(SEVERAL_PICTURES)
                if header.begins_picture:
                    self._check_picture(packet, header, kind)
                    self._check_order(pts, self._place(header, unit, kind), packet.is_discard)
            elif is_setting(self._bitstream.codec, unit):
                # All sets of the first packet count as known from the start, so there none is seen to be new.
                if (self._take(unit) or pts == self._bitstream.first_pts) and slices:  # reads do not look there
                    raise UnsoundTableError(_SENT_ONCE)
            elif kind in ((36, 37) if self._is_hevc else (10, 11)):
                self._has_ended = True
            elif kind == (39 if self._is_hevc else 6) and _FILM_GRAIN in dict(sei_messages(unit[1 + self._is_hevc :])):
                raise UnsoundTableError("its film grain depends on where decoding began")
        if slices and not pictures:
            raise UnsoundTableError(NO_PICTURE)

    def _take(self, unit: memoryview) -> bool:
        """Whether the setting is new to a sequential decode."""
        is_new = self._sequential.take(unit)
        if self._sought is not self._sequential:
            with suppress(LookupError):
                self._sought.take(unit)
        return is_new

    def _slice(self, unit: memoryview) -> Slice:
        header = self._sequential.slice(unit)
        if self._sought is not self._sequential:
            is_same = False
            with suppress(LookupError):
                is_same = self._sought.slice(unit).pps == header.pps
            if not is_same or self._sought.flawed_x264_build() != self._sequential.flawed_x264_build():
                raise UnsoundTableError(_SENT_ONCE)
        return header

    def _check_picture(self, packet: Packet, header: Slice, kind: int) -> None:
        if not header.is_shown_whole:
            raise UnsoundTableError(NO_PICTURE if self._is_hevc else INTERLACED)
        # There the decoder drops the pictures that it still holds, and those that lead the keyframe.
        is_splice = header.drops_earlier_pictures or (self._has_ended and kind == 21)
        if is_splice and self._decoder.reorder_depth and packet.pts != self._bitstream.first_pts:
            raise UnsoundTableError(SPLICED)
        self._note_sequence(header.pps.sps.data, packet)

    def _note_sequence(self, header: bytes, packet: Packet) -> None:
        if self._sps and header != self._sps:
            if not packet.is_keyframe:
                raise UnsoundTableError(_SENT_ONCE)
            self.new_sequences.append((header, bytes(packet)))
        self._sps = header

    def _place(self, header: Slice, unit: memoryview, kind: int) -> tuple[int, int]:
        """Where the picture is shown: its sequence, and its order count there (H.264 8.2.1.1, H.265 8.3.1)."""
        period = 1 << header.pps.sps.order_bits
        if (16 <= kind < 21 or self._has_ended) if self._is_hevc else (kind == 5 or period == 1):
            self._sequence, self._anchor = self._sequence + 1, header.order
        self._has_ended = False
        self.knows_order = period > 1
        order = self._anchor + period // 2 - (self._anchor + period // 2 - header.order) % period
        if (unit[1] & 7 == 1 and (kind in (1, 3, 5) or kind >= 16)) if self._is_hevc else unit[0] & 0x60:
            self._anchor = order
        return self._sequence, order

    def _check_order(self, pts: int, place: tuple[int, int], is_discarded: bool) -> None:
        if self._is_lost or is_discarded:
            return
        is_last = pts > self._latest[0] and place > self._latest[1]
        if not is_last and any((pts > other) != (place > its_place) for other, its_place in self._recent):
            raise UnsoundTableError(MADE_UP_TIMESTAMPS)
        self._latest = max(pts, self._latest[0]), max(place, self._latest[1])
        self._recent.append((pts, place))
