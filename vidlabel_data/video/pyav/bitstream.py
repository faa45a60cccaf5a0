"""What a packet is for, read from its first bytes, since a container's keyframe flag may lie."""

from collections.abc import Iterator
from contextlib import suppress

from vidlabel_data.video.faults import UnsoundTableError
from vidlabel_data.video.pyav.demuxer import MATROSKA, MP4, Demuxer, Packet, new_packet
from vidlabel_data.video.pyav.nal import header_units, length_size, sei_messages, units
from vidlabel_data.video.pyav.parameter_sets import ParameterSets, is_base_layer
from vidlabel_data.video.pyav.roles import NO_PICTURE, ROLES, Role, av1_sequence_header, jpeg_settings, mpeg4_settings

CHANGING_SETTINGS = "its codec settings change along the way"
SPLICED = "it was spliced at an open GOP"
_RECOVERY_POINT = 6


def has_lasting_side_data(packet: Packet) -> bool:
    """Whether the demuxer has attached something that the decoder keeps for later packets."""
    return packet.has_sidedata("palette") or packet.has_sidedata("new_extradata") or packet.has_sidedata("param_change")


def refuse_lasting_side_data(packet: Packet) -> None:
    if has_lasting_side_data(packet):
        raise UnsoundTableError("it has a palette" if packet.has_sidedata("palette") else CHANGING_SETTINGS)


def settings_in(packet: Packet, demuxer: Demuxer) -> list[bytes]:
    """The parts of a packet that a decoder keeps for later ones, as far as its codec is known here."""
    if demuxer.codec not in ("h264", "hevc"):
        return mpeg4_settings(bytes(packet)) if demuxer.codec == "mpeg4" else []
    found = units(memoryview(packet), length_size(demuxer.codec, demuxer.header))
    return [bytes(unit) for unit in found if is_setting(demuxer.codec, unit)]


class Bitstream:
    """Tells the roles of one stream's packets. The demuxer must be at the first of them.

    Raises `UnsoundTableError` for a stream, or a packet, where one packet need not be one picture.
    """

    def __init__(self, demuxer: Demuxer) -> None:
        if demuxer.format not in (MP4, MATROSKA):
            raise UnsoundTableError(f"its container ({demuxer.format}) keeps no reliable table of pictures")
        self.codec, first = demuxer.codec, demuxer.peek()
        self.first_pts = None if first is None else first.pts
        self.changed_parameters = False
        """Whether a packet has brought other settings than the stream begins with. They stay in the decoder."""
        self.opening = ParameterSets(self.codec)
        """Those in force after the first packet."""
        self.preamble = b""
        """What the first packet tells a decoder, and the stream's header does not."""
        self._first_settings: object = None
        self._header = header = demuxer.header
        self._length_size = length_size(self.codec, header)
        if self._length_size:
            # Higher temporal layers may refer to "non-reference" pictures. 0 layers means unknown.
            self._top_layer = (header[21] >> 3 & 7) - 1 if self.codec == "hevc" else 0
            self._role = self._hevc if self.codec == "hevc" else self._h264
            self._read_opening([] if first is None else settings_in(first, demuxer))
        elif self.codec in ROLES:
            self._role = self._simple
            if self.codec == "mpeg4" and first is not None:
                self.preamble = b"".join(x for x in settings_in(first, demuxer) if x not in header)
        elif demuxer.decoder.codec.intra_only:
            self._role = self._intra
        else:
            raise UnsoundTableError(f"a packet of its codec ({self.codec}) need not be one picture")
        if first is not None:
            self.role(first)

    def _read_opening(self, settings: list[bytes]) -> None:
        with suppress(LookupError):
            for unit in header_units(self.codec, self._header):
                self.opening.take(unit)
        is_news = False
        for setting in settings:
            with suppress(LookupError):
                is_news |= self.opening.take(memoryview(setting)) and b"x264 - core" not in setting
        if is_news or self.opening.flawed_x264_build():
            self.preamble = b"".join(len(unit).to_bytes(self._length_size) + unit for unit in settings)

    def units(self, packet: Packet) -> Iterator[memoryview]:
        """None, unless it is H.264 or HEVC."""
        return units(memoryview(packet), self._length_size) if self._length_size else iter(())

    def as_first(self, packet: Packet) -> Packet:
        """The keyframe, fit for a decoder that has not seen the file's first packet."""
        return new_packet(self.preamble + bytes(packet), packet.pts) if self.preamble else packet

    def role(self, packet: Packet) -> Role:
        if packet.is_corrupt or not packet.size:
            return Role.BROKEN
        refuse_lasting_side_data(packet)
        try:
            return self._role(packet)
        except IndexError:
            return Role.BROKEN

    def _simple(self, packet: Packet) -> Role:
        data = memoryview(packet)
        role = ROLES[self.codec](data)
        if self.codec == "mpeg4" and any(x not in self._header + self.preamble for x in mpeg4_settings(bytes(data))):
            raise UnsoundTableError(CHANGING_SETTINGS)
        if self.codec == "av1" and role is Role.CLOSED_KEY:
            self.changed_parameters |= self._differs_from_first(av1_sequence_header(data))
        return role

    def _intra(self, packet: Packet) -> Role:
        with suppress(IndexError):  # the decoder is more lenient
            if self.codec == "mjpeg" and self._differs_from_first(jpeg_settings(memoryview(packet))):
                raise UnsoundTableError(CHANGING_SETTINGS)
        return Role.CLOSED_KEY

    def _differs_from_first(self, settings: object) -> bool:
        if self._first_settings is None:
            self._first_settings = settings
        return settings != self._first_settings

    def _h264(self, packet: Packet) -> Role:
        recovers_at_once = must_be_seen = False
        for unit in self.units(packet):
            kind = unit[0] & 31
            if kind == 5:
                return Role.CLOSED_KEY
            if kind == 1:
                if recovers_at_once:
                    return Role.OPEN_KEY
                return Role.REFERENCE if unit[0] & 0x60 or must_be_seen else Role.DISPOSABLE
            if kind == 6 and packet.is_keyframe:
                # The first bits say that the count of frames to recovery is 0, and that the match is exact.
                recovers_at_once |= any(x == _RECOVERY_POINT and y >= b"\xc0" for x, y in sei_messages(unit[1:]))
            must_be_seen |= self._note_setting(unit)
        return self._without_slices(packet)

    def _hevc(self, packet: Packet) -> Role:
        must_be_seen = False
        for unit in filter(is_base_layer, self.units(packet)):
            kind, layer = unit[0] >> 1 & 63, (unit[1] & 7) - 1
            if kind in (18, 20):  # BLA and IDR without leading pictures
                return Role.CLOSED_KEY
            if kind == 16:
                raise UnsoundTableError(SPLICED)
            if kind in (17, 19, 21):
                return Role.OPEN_KEY
            if kind < 10:
                is_disposable = kind % 2 == 0 and layer == self._top_layer and not must_be_seen
                return Role.DISPOSABLE if is_disposable else Role.REFERENCE
            must_be_seen |= self._note_setting(unit)
        return self._without_slices(packet)

    def _note_setting(self, unit: memoryview) -> bool:
        """Whether it is one."""
        if not is_setting(self.codec, unit):
            return False
        with suppress(LookupError):
            self.changed_parameters |= self.opening.copy().take(unit)
        return True

    def _without_slices(self, packet: Packet) -> Role:
        if sum(self._length_size + len(unit) for unit in self.units(packet)) == packet.size:
            raise UnsoundTableError(NO_PICTURE)
        return Role.BROKEN


def is_setting(codec: str, unit: memoryview) -> bool:
    """Whether a decoder keeps this H.264 or HEVC unit for later pictures."""
    if codec == "hevc":
        return unit[0] >> 1 & 63 in (32, 33, 34)
    return unit[0] & 31 in (7, 8) or (unit[0] & 31 == 6 and b"x264 - core" in bytes(unit))
