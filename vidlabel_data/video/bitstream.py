"""What a packet is for, read from its first bytes, since a container's keyframe flag may lie."""

from enum import Enum, auto

from vidlabel_data.video.demuxer import MATROSKA, MP4, Demuxer, Packet
from vidlabel_data.video.faults import UnsoundTableError
from vidlabel_data.video.nal import length_size, promises_exact_recovery, units


class Role(Enum):
    CLOSED_KEY = auto()
    """Decoding can start here, and everything that comes before it is also shown before it."""
    OPEN_KEY = auto()
    """Decoding can start here, but the next packets may be shown earlier and need the run before."""
    REFERENCE = auto()
    """Later pictures may depend on it."""
    DISPOSABLE = auto()
    """Nothing depends on it."""
    BROKEN = auto()


KEYS = (Role.CLOSED_KEY, Role.OPEN_KEY)
_LARGEST_PLACEHOLDER = 19  # bytes of an MPEG-4 packet that stands in for a packed or dropped picture


class Bitstream:
    """Tells the roles of one stream's packets.

    Raises `UnsoundTableError` for a stream, or a packet, where one packet need not be one picture.
    """

    def __init__(self, demuxer: Demuxer) -> None:
        if demuxer.format not in (MP4, MATROSKA):
            raise UnsoundTableError(f"its container ({demuxer.format}) keeps no reliable table of pictures")
        self.changed_parameters = False
        """Whether a packet has brought parameter sets of its own, which stay in the decoder."""
        self._header = header = demuxer.decoder.extradata or b""
        self._length_size = length_size(demuxer)
        if demuxer.codec == "h264" and self._length_size:
            self._role = self._h264
        elif demuxer.codec == "hevc" and self._length_size:
            # Higher temporal layers may refer to "non-reference" pictures. 0 layers means unknown.
            self._top_layer = (header[21] >> 3 & 7) - 1
            self._role = self._hevc
        elif demuxer.codec in _SIMPLE_ROLES:
            self._role = _SIMPLE_ROLES[demuxer.codec]
        elif demuxer.decoder.codec.intra_only:
            self._role = lambda packet: Role.CLOSED_KEY
        else:
            raise UnsoundTableError(f"a packet of its codec ({demuxer.codec}) need not be one picture")

    def role(self, packet: Packet) -> Role:
        if packet.is_corrupt or not packet.size:
            return Role.BROKEN
        if packet.is_keyframe and packet.has_sidedata("new_extradata"):
            raise UnsoundTableError("its codec settings change along the way")
        try:
            return self._role(packet)
        except IndexError:
            return Role.BROKEN

    def _h264(self, packet: Packet) -> Role:
        recovers_at_once = must_be_seen = False
        for unit in units(packet, self._length_size):
            kind = unit[0] & 31
            if kind == 5:
                return Role.CLOSED_KEY
            if kind == 1:
                if recovers_at_once:
                    return Role.OPEN_KEY
                return Role.REFERENCE if unit[0] & 0x60 or must_be_seen else Role.DISPOSABLE
            if kind == 6 and packet.is_keyframe:
                recovers_at_once |= promises_exact_recovery(unit)
            elif kind in (7, 8):
                self.changed_parameters |= bytes(unit) not in self._header
                must_be_seen = True
        return self._without_slices(packet)

    def _hevc(self, packet: Packet) -> Role:
        must_be_seen = False
        for unit in units(packet, self._length_size):
            kind, layer = unit[0] >> 1 & 63, (unit[1] & 7) - 1
            if kind in (18, 20):  # BLA and IDR without leading pictures
                return Role.CLOSED_KEY
            if kind == 16:
                raise UnsoundTableError("it was spliced at an open GOP")
            if kind in (17, 19, 21):
                return Role.OPEN_KEY
            if kind < 16:
                is_disposable = kind % 2 == 0 and layer == self._top_layer and not must_be_seen
                return Role.DISPOSABLE if is_disposable else Role.REFERENCE
            if kind in (32, 33, 34):
                self.changed_parameters |= bytes(unit) not in self._header
                must_be_seen = True
        return self._without_slices(packet)

    def _without_slices(self, packet: Packet) -> Role:
        if sum(self._length_size + len(unit) for unit in units(packet, self._length_size)) == packet.size:
            raise UnsoundTableError("some of its packets hold no picture")
        return Role.BROKEN


def _as_flagged(packet: Packet) -> Role:
    return Role.CLOSED_KEY if packet.is_keyframe else Role.REFERENCE


def _vp8(packet: Packet) -> Role:
    tag = memoryview(packet)[0]
    if not tag & 0x10:
        raise UnsoundTableError("some of its packets hold hidden frames")
    return Role.REFERENCE if tag & 1 else Role.CLOSED_KEY


def _vp9(packet: Packet) -> Role:
    data = memoryview(packet)
    if data[0] >> 6 != 2:
        return Role.BROKEN
    flags = data[0] << 1 if data[0] & 0x30 == 0x30 else data[0]  # profile 3 has one more bit before them
    repeats, is_inter, is_shown = flags & 8, flags & 4, flags & 2
    is_superframe = data[-1] >> 5 == 0b110  # hidden frames, bundled with a shown one
    if not (repeats or is_shown or is_superframe):
        raise UnsoundTableError("some of its packets hold hidden frames")
    return Role.REFERENCE if repeats or is_inter else Role.CLOSED_KEY


def _mpeg4(packet: Packet) -> Role:
    data = bytes(packet)
    _, *pictures = data.split(b"\0\0\1\xb6")
    if len(data) <= _LARGEST_PLACEHOLDER or len(pictures) > 1 or pictures[0][0] >> 6 == 2:
        raise UnsoundTableError("its MPEG-4 packets may hold no picture, or two")
    return Role.REFERENCE if pictures[0][0] >> 6 else Role.CLOSED_KEY


# MP4 and Matroska hold exactly one shown AV1 picture in a packet.
_SIMPLE_ROLES = {"av1": _as_flagged, "vp8": _vp8, "vp9": _vp9, "mpeg4": _mpeg4}
