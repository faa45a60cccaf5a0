"""What a packet is for, and how its first bytes tell that in the codecs that have no parameter sets."""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto

from vidlabel_data.video.faults import UnsoundTableError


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
NO_PICTURE = "some of its packets hold no picture"
SEVERAL_PICTURES = "some of its packets hold several pictures"
_HIDDEN_FRAMES = "some of its packets hold hidden frames"
_LARGEST_PLACEHOLDER = 19  # bytes of an MPEG-4 packet that stands in for a packed or dropped picture
_LARGEST_UNCODED = 4  # bytes of the header of an MPEG-4 picture that is not coded
_MPEG4_PICTURE = b"\0\0\1\xb6"
# A layer's header, and the encoders' names, by which FFmpeg chooses a transform and imitates flaws.
_MPEG4_SETTING = re.compile(
    rb"\0\0\x01(?:[\x20-\x2f]|\xb2(?:DivX|XviD|Lavc|FFmpe|ffmpeg)).*?(?=\0\0\x01|\Z)", re.DOTALL
)
_JPEG_SCAN, _JPEG_TABLES = 0xDA, {0xDB, 0xC4}  # markers; the tables are for quantising and for Huffman codes


def mpeg4_settings(data: bytes) -> list[bytes]:
    """What a decoder keeps of a packet or of the stream's header."""
    return _MPEG4_SETTING.findall(data.partition(_MPEG4_PICTURE)[0])


def jpeg_settings(data: memoryview) -> set[int]:
    """The markers of what a picture brings that a decoder keeps: two kinds of table, and a note of limited range."""
    found: set[int] = set()
    start = 2
    while data[start + 1] != _JPEG_SCAN:
        if data[start] != 0xFF:
            raise IndexError
        if data[start + 1] in _JPEG_TABLES or bytes(data[start + 4 : start + 13]) == b"CS=ITU601":
            found.add(data[start + 1])
        start += 1 if data[start + 1] == 0xFF else 2 + int.from_bytes(data[start + 2 : start + 4])
    return found


def _require_one(shown: int, none: str) -> None:
    if shown != 1:
        raise UnsoundTableError(SEVERAL_PICTURES if shown else none)


def _vp8(data: memoryview) -> Role:
    _require_one(data[0] >> 4 & 1, _HIDDEN_FRAMES)
    return Role.REFERENCE if data[0] & 1 else Role.CLOSED_KEY


def _vp9(data: memoryview) -> Role:
    firsts = [data[start] for start in _vp9_frame_starts(data)]
    if any(first >> 6 != 2 for first in firsts):
        return Role.BROKEN
    # Profile 3 has one more bit before the flags: 8 repeats a frame, 4 is an inter frame, 2 is shown.
    flags = [first << 1 if first & 0x30 == 0x30 else first for first in firsts]
    _require_one(sum(bool(x & 10) for x in flags), _HIDDEN_FRAMES)
    return Role.REFERENCE if flags[0] & 12 else Role.CLOSED_KEY


def _vp9_frame_starts(data: memoryview) -> Iterator[int]:
    """A superframe bundles hidden frames with a shown one, and ends with their sizes."""
    yield (start := 0)
    count, width = (data[-1] & 7) + 1, (data[-1] >> 3 & 3) + 1
    sizes = len(data) - 1 - count * width
    if data[-1] >> 5 == 0b110 and sizes > 0 and data[sizes - 1] == data[-1]:
        for place in range(sizes, sizes + (count - 1) * width, width):
            yield (start := start + int.from_bytes(data[place : place + width], "little"))


def _av1(data: memoryview) -> Role:
    has_sequence = is_still = is_key = False
    shown: list[int] = []  # the spatial layer of each shown frame; a decoder gives only the highest
    for kind, layer, content in _av1_units(data):
        if kind == 1:
            has_sequence, is_still = True, bool(content[0] & 8)
        elif kind in (3, 6) and (is_still or content[0] & 0x90):  # it repeats a frame, or is shown
            is_key |= has_sequence and (is_still or content[0] >> 4 == 1)
            shown.append(layer)
    _require_one(shown.count(max(shown, default=0)), NO_PICTURE)
    return Role.CLOSED_KEY if is_key else Role.REFERENCE


def av1_sequence_header(keyframe: memoryview) -> bytes:
    return next(bytes(content) for kind, _, content in _av1_units(keyframe) if kind == 1)


def _av1_units(data: memoryview) -> Iterator[tuple[int, int, memoryview]]:
    """The type, spatial layer and content of each."""
    start = 0
    while start < len(data):
        header = data[start]
        kind, layer = header >> 3, data[start + 1] >> 3 & 3 if header & 4 else 0
        start += 2 if header & 4 else 1
        size, start = _leb128(data, start) if header & 2 else (len(data) - start, start)
        if not 0 < kind < 16 or start + size > len(data):
            raise IndexError
        yield kind, layer, data[start : start + size]
        start += size


def _leb128(data: memoryview, start: int) -> tuple[int, int]:
    """A number, and where it ends."""
    value = 0
    for place in range(8):
        value |= (data[start + place] & 127) << 7 * place
        if data[start + place] < 128:
            break
    return value, start + place + 1


def _mpeg4(data: memoryview) -> Role:
    headers, *pictures = bytes(data).split(_MPEG4_PICTURE)
    if not pictures and headers.startswith(b"\0\0\1"):
        raise UnsoundTableError(NO_PICTURE)
    is_ordinary = len(data) > _LARGEST_PLACEHOLDER and len(pictures) < 2 and pictures[0][0] >> 6 != 2
    if not is_ordinary or len(pictures[0].partition(b"\0\0\1")[0].rstrip(b"\0\x7f\xff")) <= _LARGEST_UNCODED:
        raise UnsoundTableError("its MPEG-4 packets may hold no picture, or two")
    return Role.REFERENCE if pictures[0][0] >> 6 else Role.CLOSED_KEY


ROLES: dict[str, Callable[[memoryview], Role]] = {"av1": _av1, "vp8": _vp8, "vp9": _vp9, "mpeg4": _mpeg4}
"""They raise `UnsoundTableError` for a packet that is not one picture, and `IndexError` for one that is cut off."""
