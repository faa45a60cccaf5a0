"""A picture's one channel of brightness: the values that its file stores, or those stretched to 0 to 255."""

import re
from functools import cache
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

_OWN_PLANE = re.compile(r"(gray|yuv[aj]?4\d\dp|nv\d\d)(\d+[lb]e)?")
_WEIGHTS = {"red": 19595, "green": 38470, "blue": 7471}  # BT.601, in 65,536ths. Equal channels keep their value
_PLANAR_DEPTHS = (8, 10, 12, 14, 16)


class Luma:
    def __init__(self, frame: av.VideoFrame, converter: VideoReformatter) -> None:
        format = frame.format
        is_yuv = len(format.components) > 2 and not format.is_rgb
        self._is_limited = is_yuv and not format.name.startswith("yuvj") and frame.color_range != ColorRange.JPEG
        self._bits = format.components[0].bits
        if _OWN_PLANE.fullmatch(format.name):
            self.values = _plane(frame, 0)
            return
        # Packed, paletted or RGB. Unpacking at the same depth changes no value.
        self._bits = next((bits for bits in _PLANAR_DEPTHS if bits >= self._bits), 16)
        suffix = f"{self._bits}le" if self._bits > 8 else ""
        if is_yuv:
            self.values = _plane(converter.reformat(frame, format=f"yuv444p{suffix}", threads=1), 0)
        elif format.name.startswith(("ya", "gray")):
            self.values = _plane(converter.reformat(frame, format=f"gray{suffix}", threads=1), 0)
        else:
            planar = converter.reformat(frame, format=f"gbrp{suffix}", threads=1)
            colours = enumerate(("green", "blue", "red"))
            total = sum(_plane(planar, at) * np.uint32(_WEIGHTS[colour]) for at, colour in colours)
            self.values = ((np.asarray(total) + (1 << 15)) >> 16).astype(np.uint16 if suffix else np.uint8)

    def as_bytes(self, values: NDArray[Any]) -> NDArray[Any]:
        """Some of these values, perhaps resampled, with black at 0 and white at 255."""
        if self._bits == 8 and not self._is_limited:
            return values
        return _levels(self._bits, self._is_limited).take(values, mode="clip")


@cache
def _levels(bits: int, is_limited: bool) -> NDArray[np.uint8]:
    black, white = (16 << bits - 8, 235 << bits - 8) if is_limited else (0, 2**bits - 1)
    levels: NDArray[np.float64] = np.rint((np.arange(2**bits) - black) * 255 / (white - black))
    return levels.clip(0, 255).astype(np.uint8)


def _plane(frame: av.VideoFrame, number: int) -> NDArray[Any]:
    format, plane = frame.format, frame.planes[number]
    kind = np.dtype(f"{'>' if format.is_big_endian else '<'}u{(format.components[0].bits + 7) // 8}")
    rows = np.frombuffer(memoryview(plane), kind).reshape(plane.height, -1)
    return rows[:: -1 if plane.line_size < 0 else 1, : plane.width]
