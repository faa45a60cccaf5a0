"""What an H.264 or HEVC decoder remembers of the units that are no slices, and the slice headers that this explains.

Fields are read in the order of sections 7.3.2 and 7.3.3 of H.264, and 7.3.2 and 7.3.6 of H.265, as far as needed.
A unit that is cut off, or names a set that was never sent, raises `LookupError`.
"""

import re
from typing import NamedTuple, Self

from vidlabel_data.video.pyav.nal import Bits

_X264_BUILD = re.compile(rb"x264 - core (\d{1,9})")
_FLAWLESS_X264 = 151  # FFmpeg imitates the flaws of earlier builds: in 4:4:4 and lossless streams,
_FLAWLESS_X264_420 = 34  # and in the direct prediction of any stream
_HIGH_PROFILES = frozenset({44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 144, 244})
_SLICE_HEADER = 24  # bytes, up to the last field that is read


class Sps(NamedTuple):
    data: bytes
    has_separate_planes: bool
    order_bits: int
    """The width of a slice's order count, or 0 if it has none."""
    number_bits: int = 0
    may_hold_fields: bool = False


class Pps(NamedTuple):
    data: bytes
    sps: Sps
    """The one in force when this was sent."""
    has_output_flag: bool = False
    extra_bits: int = 0


class Slice(NamedTuple):
    pps: Pps
    begins_picture: bool
    order: int = 0
    """The low bits of the picture's place in the order shown."""
    is_shown_whole: bool = True
    drops_earlier_pictures: bool = False


class ParameterSets:
    def __init__(self, codec: str) -> None:
        self._is_hevc = codec == "hevc"
        self._sps: dict[int, Sps] = {}
        self._pps: dict[int, Pps] = {}
        self._x264_build = _FLAWLESS_X264

    def copy(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = self.__dict__ | {"_sps": self._sps.copy(), "_pps": self._pps.copy()}
        return other

    def flawed_x264_build(self) -> int | None:
        """The build that wrote the stream, if FFmpeg decodes it differently for that."""
        if self._x264_build >= _FLAWLESS_X264:
            return None
        is_444 = any(sps.data[1] in (44, 144, 244) for sps in self._sps.values())
        return self._x264_build if is_444 or self._x264_build < _FLAWLESS_X264_420 else None

    def take(self, unit: memoryview) -> bool:
        """Remember a unit that is no slice. Returns whether that changes anything."""
        kind = unit[0] >> 1 & 63 if self._is_hevc else unit[0] & 31
        if self._is_hevc and not is_base_layer(unit):
            return False
        if kind == (33 if self._is_hevc else 7):
            number, sps = (_hevc_sps if self._is_hevc else _h264_sps)(bytes(unit).rstrip(b"\0"))
            is_new, self._sps[number] = self._sps.get(number) != sps, sps
            return is_new
        if kind == (34 if self._is_hevc else 8):
            bits = Bits(unit[1 + self._is_hevc : _SLICE_HEADER])
            number, sps = bits.golomb(), self._sps[bits.golomb()]
            pps = Pps(bytes(unit).rstrip(b"\0"), sps)
            if self._is_hevc:
                pps = pps._replace(has_output_flag=bool(bits.read(2) & 1), extra_bits=bits.read(3))
            is_new, self._pps[number] = self._pps.get(number) != pps, pps
            return is_new
        if kind == 6 and not self._is_hevc and (found := _X264_BUILD.search(unit)):
            build = min(int(found[1]) or self._x264_build, _FLAWLESS_X264)
            is_new, self._x264_build = build != self._x264_build, build
            return is_new
        return False

    def slice(self, unit: memoryview) -> Slice:
        return (self._hevc_slice if self._is_hevc else self._h264_slice)(unit)

    def _h264_slice(self, unit: memoryview) -> Slice:
        bits = Bits(unit[1:_SLICE_HEADER])
        first_block, _, pps = bits.golomb(), bits.golomb(), self._pps[bits.golomb()]
        sps = pps.sps
        plane = bits.read(2 * sps.has_separate_planes)
        bits.read(sps.number_bits)
        if sps.may_hold_fields and bits.read(1):
            return Slice(pps, not first_block, is_shown_whole=False)
        if unit[0] & 31 == 5:
            bits.golomb()
        return Slice(pps, not first_block and not plane, bits.read(sps.order_bits))

    def _hevc_slice(self, unit: memoryview) -> Slice:
        bits, kind = Bits(unit[2:_SLICE_HEADER]), unit[0] >> 1 & 63
        is_first, drops_earlier = bits.read(1), bits.read(kind >= 16)
        pps = self._pps[bits.golomb()]
        if not is_first:
            return Slice(pps, begins_picture=False)
        bits.read(pps.extra_bits)
        bits.golomb()
        is_shown = not pps.has_output_flag or bits.read(1) == 1
        bits.read(2 * pps.sps.has_separate_planes)
        order = 0 if kind in (19, 20) else bits.read(pps.sps.order_bits)
        return Slice(pps, True, order, is_shown, drops_earlier == 1 and kind != 21)


def is_base_layer(hevc_unit: memoryview) -> bool:
    """Other layers hold alpha or a second eye's view, which a plain decode leaves out."""
    return not (hevc_unit[0] & 1 or hevc_unit[1] >> 3)


def _h264_sps(data: bytes) -> tuple[int, Sps]:
    bits, has_separate_planes = Bits(data[4:]), False
    number = bits.golomb()
    if data[1] in _HIGH_PROFILES:
        is_444 = bits.golomb() == 3
        has_separate_planes = bits.read(is_444) == 1
        bits.skip_golombs(2)
        if bits.read(2) & 1:
            for matrix in range(12 if is_444 else 8):
                if bits.read(1):
                    _skip_scaling_list(bits, 16 if matrix < 6 else 64)
    number_bits, order_type = bits.golomb() + 4, bits.golomb()
    order_bits = bits.golomb() + 4 if order_type == 0 else 0
    if order_type == 1:
        bits.read(1)
        bits.skip_golombs(2)
        bits.skip_golombs(bits.golomb())
    bits.golomb()
    bits.read(1)
    bits.skip_golombs(2)
    return number, Sps(data, has_separate_planes, order_bits, number_bits, may_hold_fields=not bits.read(1))


def _skip_scaling_list(bits: Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return


def _hevc_sps(data: bytes) -> tuple[int, Sps]:
    bits = Bits(data[2:])
    layers = bits.read(8) >> 1 & 7
    bits.read(96)  # the profile, tier and level, and then each further layer's
    present = [bits.read(2) for _ in range(8 if layers else 0)]
    bits.read(sum(88 * (flags >> 1) + 8 * (flags & 1) for flags in present[:layers]))
    number = bits.golomb()
    has_separate_planes = bits.read(bits.golomb() == 3) == 1
    bits.skip_golombs(2)
    bits.skip_golombs(4 * bits.read(1) + 2)
    return number, Sps(data, has_separate_planes, bits.golomb() + 4)
