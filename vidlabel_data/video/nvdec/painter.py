"""From the planes of a picture on the card to RGB images there. `draw.cu` does the arithmetic."""

import struct
from collections.abc import Iterable
from ctypes import addressof, c_void_p, create_string_buffer
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from vidlabel_data.video.nvdec.driver import Driver, check
from vidlabel_data.video.pyav.picture import Picture, stored_region, visible_planes
from vidlabel_data.video.source import Rectangle

_PICTURE, _IMAGE = struct.Struct("3P5i7f"), struct.Struct("P3q7i4x")  # the two halves of the kernel's `Job`
_DEPTHS = {"yuv420p": 8, "yuvj420p": 8, "yuv420p10le": 10}
_BT601, _BT709, _BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)  # the shares of red and blue in luma
_MATRICES = {1: _BT709, 2: _BT601, 5: _BT601, 6: _BT601, 9: _BT2020}  # by FFmpeg's numbers, where 2 is no tag
_FULL_RANGE = 2

Target = tuple[Rectangle, torch.Tensor, bool]
"""A region in displayed pixels, the image that it is resized to fill, and `Wanted.is_folded`."""


class Colours(NamedTuple):
    depth: int
    matrix: tuple[float, float]
    is_full_range: bool


class Planes(NamedTuple):
    """The addresses and layout of a 4:2:0 picture, in the order of the kernel's `Job`."""

    luma: int
    blue: int
    red: int
    luma_pitch: int
    chroma_pitch: int
    sample_bytes: int
    chroma_step: int
    height: int
    bits: int
    """Those of a sample, from its highest. The decoder puts 10 bits at the top of 16."""


def colours_of(picture: Picture) -> Colours | None:
    """None unless the kernel can draw such a picture."""
    frame = picture.frame
    name, matrix = frame.format.name, _MATRICES.get(frame.colorspace)
    if name not in _DEPTHS or matrix is None or frame.interlaced_frame or frame.width % 2 or frame.height % 2:
        return None
    return Colours(_DEPTHS[name], matrix, name == "yuvj420p" or frame.color_range == _FULL_RANGE)


class Painter:
    """Draws the pictures of one video, on the stream that is current when it is made."""

    def __init__(self, driver: Driver, displayed_size: tuple[int, int], rotation: int) -> None:
        self._driver, self._size, self._turns = driver, displayed_size, rotation // 90
        self.stream = c_void_p(driver.stream())
        self._job = create_string_buffer(_PICTURE.size + _IMAGE.size)
        self._arguments = (c_void_p * 1)(addressof(self._job))

    def draw(self, planes: Planes, colours: Colours, targets: Iterable[Target]) -> None:
        _PICTURE.pack_into(self._job, 0, *planes[:-1], *_conversion(colours, planes.bits))
        for region, image, is_folded in targets:
            start, (channel, down, across), (_, height, width) = image.data_ptr(), image.stride(), image.shape
            if self._turns:
                region = stored_region(region, self._size, self._turns)
                for _ in range(self._turns):  # the stored picture's first row is the displayed one's last column
                    start, down, across, width, height = start + (width - 1) * across, -across, down, height, width
            _IMAGE.pack_into(self._job, _PICTURE.size, start, channel, down, across, *region, width, height, is_folded)
            check(self._driver.draw(self._arguments, width, height, self.stream), "draw an image")

    def upload(self, picture: Picture, targets: Iterable[Target]) -> None:
        """Draw a picture that was decoded on the CPU. If the card could have decoded it, the pixels are the same."""
        colours = colours_of(picture)
        if colours is None:
            for region, image, is_folded in targets:
                image.copy_(torch.from_numpy(picture.render(region, (image.shape[2], image.shape[1]), None, is_folded)))
            return
        luma, blue, red = visible_planes(picture.frame)
        samples = torch.from_numpy(np.concatenate([luma, blue, red], axis=None).view(np.uint8)).to(self._driver.device)
        start, step = samples.data_ptr(), luma.itemsize
        addresses = start, start + luma.nbytes, start + luma.nbytes + blue.nbytes
        planes = Planes(*addresses, luma.shape[1] * step, blue.shape[1] * step, step, step, len(luma), colours.depth)
        self.draw(planes, colours, targets)


@cache
def _conversion(colours: Colours, bits: int) -> tuple[float, ...]:
    """The kernel's seven factors, from `to_levels` on."""
    red, blue = colours.matrix
    green = 1 - red - blue
    black, luma_gain, chroma_gain = (0, 1, 1) if colours.is_full_range else (16, 255 / 219, 255 / 224)
    from_red, from_blue = 2 * (1 - red) * chroma_gain, 2 * (1 - blue) * chroma_gain
    return (
        2.0 ** (8 - bits),
        black,
        luma_gain,
        from_red,
        -from_blue * blue / green,
        -from_red * red / green,
        from_blue,
    )
