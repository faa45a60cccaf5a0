"""The units into which H.264 and HEVC packets are divided, and the bits in them."""

import re
from collections.abc import Iterator

_LENGTH_SIZE_AT = {"h264": 4, "hevc": 21}  # a byte of the stream's header
_HOLE = bytes(12)
_START_CODE = re.compile(b"\0\0\1")


class Bits:
    """Reads the fields of a unit. Raises `IndexError` past its end."""

    def __init__(self, data: bytes | memoryview) -> None:
        plain = _unescaped(data)
        self._value, self._left = int.from_bytes(plain), 8 * len(plain)

    def read(self, count: int) -> int:
        self._left -= count
        if self._left < 0:
            raise IndexError
        field = self._value >> self._left
        self._value ^= field << self._left
        return field

    def golomb(self) -> int:
        return self.read(2 * (self._left - self._value.bit_length()) + 1) - 1

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()


def _unescaped(data: bytes | memoryview) -> bytes:
    return bytes(data).replace(b"\0\0\3", b"\0\0")


def length_size(codec: str, header: bytes) -> int:
    """The bytes of the length before each unit. 0 if start codes divide the units, or there are none."""
    place = _LENGTH_SIZE_AT.get(codec)
    return (header[place] & 3) + 1 if place and len(header) > place and header[0] == 1 else 0


def units(data: memoryview, length_size: int) -> Iterator[memoryview]:
    """A packet's units, up to the first one whose length is impossible."""
    if not length_size:
        starts = [code.end() for code in _START_CODE.finditer(data)]
        yield from (data[a : b - 3] for a, b in zip(starts, [*starts[1:], len(data) + 3], strict=False) if b - 3 > a)
        return
    start = 0
    while start + length_size < len(data):
        length = int.from_bytes(data[start : start + length_size])
        start += length_size
        if not length or start + length > len(data):
            return
        yield data[start : start + length]
        start += length


def header_units(codec: str, header: bytes) -> Iterator[memoryview]:
    """The parameter sets in the header of an MP4 or Matroska stream. Raises `IndexError` if it is cut off."""
    data, is_hevc = memoryview(header), codec == "hevc"
    start = 23 if is_hevc else 5
    for array in range(data[22] if is_hevc else 2):
        count = int.from_bytes(data[start + 1 : start + 3]) if is_hevc else data[start] & (31, 255)[array]
        start += 3 if is_hevc else 1
        for _ in range(count):
            end = start + 2 + (data[start] << 8 | data[start + 1])
            yield data[start + 2 : end]
            start = end


def has_hole(data: bytes, codec: str, header: bytes) -> bool:
    """Whether zeros stand where data should, as after a broken download. The decoder may not notice.

    These codecs escape every third zero, so a longer row can only be padding, at the end or before a start code.
    """
    if codec not in _LENGTH_SIZE_AT or _HOLE not in data:
        return False
    return any(
        after_zeros.lstrip(b"\0")[:1] > b"\1"
        for unit in units(memoryview(data), length_size(codec, header))
        for after_zeros in bytes(unit).split(_HOLE)[1:]
    )


def has_only_headers(data: bytes, codec: str, header: bytes) -> bool:
    """Whether it is a sound H.264 packet without a slice. The decoder answers that with an error."""
    if codec != "h264" or _HOLE in data:
        return False
    size = length_size(codec, header)
    found = list(units(memoryview(data), size))
    is_whole = sum((size or 3) + len(unit) for unit in found) >= len(data) - (not size)
    return is_whole and all(6 <= unit[0] & 0x9F <= 12 for unit in found)


def sei_messages(payload: memoryview) -> Iterator[tuple[int, bytes]]:
    """The type and content of each message in an SEI unit, given without the unit's own header."""
    data, start = _unescaped(payload), 0
    while start + 2 < len(data):
        fields = [0, 0]
        for field in range(2):
            while data[start : start + 1] == b"\xff":
                fields[field] += 255
                start += 1
            fields[field] += int.from_bytes(data[start : start + 1])
            start += 1
        yield fields[0], data[start : start + fields[1]]
        start += fields[1]
