"""A decoded picture, and the way from it to an image: crop, one resampling, colour, rotation."""

import re
import threading
from functools import cache
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

from vidlabel_data.errors import ConfigError
from vidlabel_data.video.pyav.luma import Luma
from vidlabel_data.video.source import Rectangle, Size

Pixels = NDArray[np.uint8]

_AREA = int(Interpolation.AREA | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND)
_BILINEAR = int(Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND)
_PLANAR_YUV = re.compile(r"yuvj?(420|422|444)p(\d+le)?")
_SUBSAMPLING = {"420": (2, 2), "422": (2, 1), "440": (1, 2), "444": (1, 1)}  # across and down
_SCHEMES = {steps: scheme for scheme, steps in _SUBSAMPLING.items()}
_FULL_RANGE = 2
_SHRUNK = 1.5  # times. From here on, colour that is one stored pixel off is less than one pixel off in the result
_WORTH_SLIPPING = 256 * 256  # pixels. A smaller region takes little time either way


class _Scalers(threading.local):
    """Shared by all readers of a thread. A scaler sets itself up anew when its job changes, in 0.1 ms."""

    def __init__(self) -> None:
        self.convert = VideoReformatter()
        self.resize = VideoReformatter()


_scalers = _Scalers()


class Picture:
    """One frame, still in the decoder's own format. `size` is its displayed (width, height)."""

    def __init__(self, frame: av.VideoFrame, rotation: int = 0) -> None:
        self._frame = frame
        self._turns = rotation // 90
        self._rgb: list[Pixels] | None = None
        self._luma: Luma | None = None
        self.size: Size = (frame.height, frame.width) if self._turns % 2 else (frame.width, frame.height)

    @classmethod
    def of_rgb(cls, pixels: Pixels) -> "Picture":
        """From (height, width, 3)."""
        return cls(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24"))

    @property
    def own_turns(self) -> int:
        """The quarter turns clockwise that the file itself asks for."""
        return round(-self._frame.rotation / 90) % 4

    def shown(self, stored_size: Size, rotation: int) -> "Picture":
        """This stored picture, scaled to `stored_size` if it has another, and turned."""
        frame = self._frame if self.size == stored_size else self._frame.reformat(*stored_size, threads=1)
        return Picture(frame, rotation)

    def render(self, region: Rectangle, size: Size, out: Pixels | None = None, is_folded: bool = False) -> Pixels:
        """uint8 RGB (3, height, width): `region` (x, y, width, height, in displayed pixels) at `size`.

        The result is written to `out` if given, which may be a slice of a larger array. With one channel it takes
        brightness: as uint8 from 0 to 255, and as uint16 the stored values.
        """
        check_geometry(region, size, self.size)
        if out is None:
            out = np.empty((3, size[1], size[0]), np.uint8)
        x, y, width, height = stored = _stored_region(region, self.size, self._turns)
        target = np.rot90(out, self._turns, axes=(1, 2)) if self._turns else out
        if len(out) == 1:
            self._render_luma(stored, target[0], is_folded)
            return out
        # Without subsampled chroma, a part converts alike on its own, and sooner.
        if target.shape[1:] == (height, width) and not (is_folded and self._frame.format.name == "yuv444p"):
            planes = [plane[y : y + height, x : x + width] for plane in self._rgb_planes()]
        else:
            _, down, across = target.shape
            may_slip = is_folded and width * height >= _WORTH_SLIPPING
            cropped = self._crop(stored, may_slip and width >= _SHRUNK * across, may_slip and height >= _SHRUNK * down)
            flags = _BILINEAR if is_folded else _AREA
            resized = _scalers.resize.reformat(cropped, across, down, "gbrp", interpolation=flags, threads=1)
            planes = _red_green_blue(resized)
        for channel, plane in zip(target, planes, strict=True):
            channel[...] = plane
        return out

    def interleaved(self) -> Pixels:
        """The whole picture as uint8 RGB (height, width, 3)."""
        converted = _scalers.convert.reformat(self._frame, format="rgb24", threads=1)
        return np.rot90(np.asarray(converted.to_ndarray(), np.uint8), -self._turns)

    def _render_luma(self, region: Rectangle, target: NDArray[Any], is_folded: bool) -> None:
        x, y, width, height = region
        luma = self._luma = self._luma or Luma(self._frame, _scalers.convert)
        values = luma.values[y : y + height, x : x + width]
        if values.shape != target.shape:
            is_deep = values.itemsize > 1
            cropped = (
                frame_of_planes([values.astype("<u2", copy=False)], "gray16le")
                if is_deep
                else frame_of_planes([values], "gray")
            )
            (down, across), flags = target.shape, _BILINEAR if is_folded else _AREA
            resized = _scalers.resize.reformat(cropped, across, down, interpolation=flags, threads=1)
            values = Luma(resized, _scalers.convert).values
        target[...] = values if target.itemsize > 1 else luma.as_bytes(values)

    def _rgb_planes(self) -> list[Pixels]:
        """The whole stored picture, converted once for all its tiles, exactly as a plain decode does."""
        if self._rgb is None:
            frame = self._frame
            if frame.format.name in ("yuv420p", "yuvj420p") and frame.width % 16 == frame.height % 2 == 0:
                # FFmpeg's planar route is much the faster, and for these pictures gives the same bytes.
                self._rgb = _red_green_blue(_scalers.convert.reformat(frame, format="gbrp", threads=1))
            else:
                packed = _scalers.convert.reformat(frame, format="rgb24", threads=1)
                self._rgb = _red_green_blue(_scalers.resize.reformat(packed, format="gbrp", threads=1))
        return self._rgb

    def _crop(self, region: Rectangle, may_slip_across: bool, may_slip_down: bool) -> av.VideoFrame:
        """A frame that shows `region` of the stored picture. Letting its colour slip saves a third of the time."""
        x, y, width, height = region
        frame = self._frame
        layout = _yuv_layout(frame.format.name)
        if layout is None:
            red, green, blue = (plane[y : y + height, x : x + width] for plane in self._rgb_planes())
            return frame_of_planes([green, blue, red], "gbrp")
        across, down, depth = layout
        luma, *chroma = visible_planes(frame)
        rows = slice(y // down, -(-(y + height) // down))
        columns = slice(x // across, -(-(x + width) // across))
        chroma = [plane[rows, columns] for plane in chroma]
        # An edge that splits a chroma sample would shift colour by a pixel, so that axis is spelt out.
        if (x % across or width % across) and not may_slip_across:
            chroma, across = [_doubled_across(plane)[:, x % 2 : x % 2 + width] for plane in chroma], 1
        # FFmpeg lacks 4:4:0 at most depths.
        if ((y % down or height % down) and not may_slip_down) or (depth and across < down):
            chroma, down = [plane.repeat(2, axis=0)[y % 2 : y % 2 + height] for plane in chroma], 1
        luma = luma[y : y + height, x : x + width]
        cropped = frame_of_planes([luma, *chroma], f"yuv{_SCHEMES[across, down]}p{depth}")
        cropped.colorspace = frame.colorspace
        cropped.color_range = _FULL_RANGE if frame.format.name.startswith("yuvj") else frame.color_range
        return cropped


def _stored_region(region: Rectangle, displayed_size: Size, turns: int) -> Rectangle:
    x, y, width, height = region
    across, down = displayed_size
    for _ in range(turns):  # undo one clockwise turn
        x, y, width, height, across, down = y, across - x - width, height, width, down, across
    return x, y, width, height


def check_geometry(region: Rectangle, size: Size, within: Size) -> None:
    x, y, width, height = region
    if min(x, y) < 0 or min(width, height) < 1 or x + width > within[0] or y + height > within[1]:
        raise ConfigError(
            f"The region {tuple(region)} does not lie inside the {within[0]}x{within[1]} picture. "
            "Give (x, y, width, height) in displayed pixels."
        )
    if min(size) < 1:
        raise ConfigError(f"The size {tuple(size)} is empty. Give (width, height), each 1 or more.")


def visible_planes(frame: av.VideoFrame) -> list[NDArray[Any]]:
    """Views of a frame's planes without the padding of their rows."""
    format = frame.format
    bits = format.components[0].bits
    kind = np.dtype(f"u{(bits + 7) // 8}" if format.is_planar else "u1")
    planes = []
    for plane in frame.planes:
        rows = np.frombuffer(memoryview(plane), kind).reshape(plane.height, -1)
        width = plane.width if format.is_planar else plane.width * format.padded_bits_per_pixel // 8
        planes.append(rows[:: -1 if plane.line_size < 0 else 1, :width])
    return planes


def _red_green_blue(frame: av.VideoFrame) -> list[Pixels]:
    green, blue, red = visible_planes(frame)
    return [red, green, blue]


@cache
def _yuv_layout(format_name: str) -> tuple[int, int, str] | None:
    """Pixels per chroma sample across and down, and the name's suffix for more than 8 bits."""
    match = _PLANAR_YUV.fullmatch(format_name)
    return (*_SUBSAMPLING[match[1]], match[2] or "") if match else None


def _doubled_across(plane: NDArray[Any]) -> NDArray[Any]:
    # A sample times 0x0101 is that sample twice, several times faster than `repeat`.
    pairs: NDArray[Any] = np.multiply(plane, 1 + 256**plane.itemsize, dtype=f"u{2 * plane.itemsize}")
    return pairs.view(plane.dtype)


def frame_of_planes(planes: list[NDArray[Any]], format_name: str) -> av.VideoFrame:
    """A compact copy. With it, scaling takes half the time that it takes on a decoder's cold, wide rows."""
    frame = av.VideoFrame(planes[0].shape[1], planes[0].shape[0], format_name)
    for target, plane in zip(frame.planes, planes, strict=True):
        shape, strides = (target.height, target.width), (target.line_size, plane.itemsize)
        np.ndarray(shape, plane.dtype, memoryview(target), 0, strides)[...] = plane[: shape[0], : shape[1]]
    return frame
