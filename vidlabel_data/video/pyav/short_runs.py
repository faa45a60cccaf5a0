"""A few images as one run of H.264, made to be read at random. There is no container.

    shown     I B B B ... B P      No frame refers to a B, so any frame costs at most three decodes,
    stored    I P B B B ... B      and each further frame of the run costs one.

The same images always give the same bytes. Colour is not subsampled: that alone would cost saturated footage more
than all the rest, and this way any size can be coded, and any region cut.
"""

import hashlib
import struct
from collections.abc import Collection, Iterator, Mapping
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple, Self, cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from vidlabel_data.errors import MissingExtraError
from vidlabel_data.video.pyav.picture import Picture, Pixels, frame_of_planes, visible_planes
from vidlabel_data.video.source import Rectangle, Size

LONGEST_RUN = 16
_X264 = {
    "crf": 20,
    "psy": 0,  # these two spend bits on what the eye prefers, and a model wants the least error
    "aq-mode": 0,
    "keyint": "infinite",
    "scenecut": 0,
    "bframes": LONGEST_RUN - 2,
    "b-adapt": 0,
    "b-pyramid": "none",
    "cpu-independent": 1,
}
_FORMAT, _BLACK = "yuv444p", (16, 128, 128)
_BT601 = 6  # as a stream names it
_EXACT = int(Interpolation.POINT | Interpolation.ACCURATE_RND | Interpolation.BITEXACT | Interpolation.FULL_CHR_H_INP)
_START_CODE, _SEI = b"\0\0\1", 6
_HEAD, _ROW = struct.Struct("<HHB"), struct.Struct("<B?I4H")


class _Packet(NamedTuple):
    position: int  # in the run, as shown
    is_reference: bool
    data: bytes | memoryview
    content: Rectangle  # the rest of the image is black


class ShortRun(NamedTuple):
    """Packets in the order of decoding. Positions may be missing."""

    size: Size
    packets: list[_Packet]

    @classmethod
    def encode(cls, size: Size, images: Mapping[int, tuple[Pixels, Rectangle]]) -> Self:
        """From RGB or gray images by rising position, each with its part that is not a black bar."""
        positions, packets = list(images), []
        for packet in _encoded(size, [np.broadcast_to(image, (3, *size[::-1])) for image, _ in images.values()]):
            assert packet.pts is not None
            units = [unit for unit in bytes(packet).split(_START_CODE)[1:] if unit[0] & 31 != _SEI]
            position, is_reference = positions[packet.pts], bool(units[-1][0] >> 5)
            packets.append(_Packet(position, is_reference, _START_CODE.join([b"", *units]), images[position][1]))
        return cls(size, packets)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        width, height, count = _HEAD.unpack_from(data)
        view, end, packets = memoryview(data), _HEAD.size + count * _ROW.size, []
        for row in _ROW.iter_unpack(view[_HEAD.size : end]):
            begin, end = end, end + row[2]
            packets.append(_Packet(row[0], row[1], view[begin:end], row[3:]))
        return cls((width, height), packets)

    def to_bytes(self) -> bytes:
        rows = [_ROW.pack(x.position, x.is_reference, len(x.data), *x.content) for x in self.packets]
        return b"".join([_HEAD.pack(*self.size, len(rows)), *rows, *(x.data for x in self.packets)])

    @property
    def nbytes(self) -> int:
        return sum(len(packet.data) for packet in self.packets)

    @property
    def positions(self) -> set[int]:
        return {packet.position for packet in self.packets}

    def needed_for(self, positions: Collection[int]) -> list[_Packet]:
        end = max((at + 1 for at, packet in enumerate(self.packets) if packet.position in positions), default=0)
        return [packet for packet in self.packets[:end] if packet.is_reference or packet.position in positions]


class ShortRunDecoder:
    """One decoder for any number of runs, for one thread."""

    def __init__(self) -> None:
        self._codec = av.CodecContext.create("h264", "r")
        self._codec.thread_count = 1

    def pictures(self, run: ShortRun, positions: Collection[int]) -> Iterator[tuple[int, Picture]]:
        """The picture at each of these positions that the run has."""
        needed = run.needed_for(positions)
        awaited = {packet.position: packet.content for packet in needed if packet.position in positions}
        self._codec.flush_buffers()
        for packet in [*map(_padded, needed), None]:
            for frame in self._codec.decode(packet):
                if frame.pts is not None and (content := awaited.pop(frame.pts, None)):
                    yield frame.pts, Picture(frame if content[2:] == run.size else _with_black_bars(frame, content))
        if awaited:
            raise RuntimeError(f"FFmpeg's H.264 decoder dropped {len(awaited)} frames of a sound run.")


@cache
def encoder_version() -> str:
    """Whatever may change the bytes. x264 writes its build and all its settings into the first packet."""
    (packet,) = _encoded((16, 16), [np.zeros((3, 16, 16), np.uint8)])
    return f"{av.__version__} {av.library_versions['libswscale']} {hashlib.sha256(bytes(packet)).hexdigest()}"


def _encoded(size: Size, images: list[Pixels]) -> list["av.Packet[Any]"]:
    if "libx264" not in av.codecs_available:
        raise MissingExtraError(
            "cache_format 'compact' needs the encoder libx264, and this build of PyAV has none. Install PyAV's own "
            "wheel with `pip install --force-reinstall --only-binary av av`, or use cache_format 'raw'."
        )
    if not images:
        return []
    codec, converter, packets = av.CodecContext.create("libx264", "w"), VideoReformatter(), []
    codec.width, codec.height = size
    codec.pix_fmt, codec.colorspace, codec.color_range = _FORMAT, _BT601, ColorRange.MPEG
    codec.framerate, codec.time_base = Fraction(30), Fraction(1, 30)  # x264's quality depends on the rate
    codec.thread_count = 1  # and its bytes on the number of threads
    settings = ":".join(f"{name}={value}" for name, value in _X264.items())
    codec.options = {"preset": "veryfast", "tune": "fastdecode", "x264-params": settings}
    for number, (red, green, blue) in enumerate(images):
        frame = converter.reformat(
            frame_of_planes([green, blue, red], "gbrp"),
            format=_FORMAT,
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=ColorRange.MPEG,
            interpolation=_EXACT,
            threads=1,
        )
        frame.pts = number
        packets += codec.encode(frame)
    return packets + codec.encode(None)


def _padded(stored: _Packet) -> "av.Packet[Any]":
    packet = av.Packet(len(stored.data))  # only memory of its own has the padding that FFmpeg reads into
    packet.update(cast(bytes, stored.data))
    packet.pts = stored.position
    return packet


def _with_black_bars(frame: av.VideoFrame, content: Rectangle) -> av.VideoFrame:
    """Coding smears the picture into its bars. This is a copy, since the decoder may still refer to the frame."""
    x, y, width, height = content
    copy = frame_of_planes(visible_planes(frame), _FORMAT)
    copy.colorspace, copy.color_range = frame.colorspace, frame.color_range
    for plane, black in zip(visible_planes(copy), _BLACK, strict=True):
        plane[:y] = plane[y + height :] = plane[:, :x] = plane[:, x + width :] = black
    return copy
