"""A stand-in for NVIDIA's libraries, with which `backend="nvdec"` runs on CPU tensors.

PyAV decodes, behind libnvcuvid's own interface, and the real kernel is compiled for the CPU. Like the card, it
conceals damage, reuses its surfaces, pads its pictures, and refuses small ones.
"""

import ctypes
import itertools
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
import torch

from vidlabel_data.video.nvdec import cuvid, driver
from vidlabel_data.video.pyav.picture import visible_planes

_ON_THE_CPU = """
#include <math.h>
#define __device__
#include "draw.cu"
extern "C" int draw(Job** job, int width, int height) {
    for (int row = 0; row < height; row++)
        for (int column = 0; column < width; column++) draw_pixel(**job, column, row);
    return 0;
}
"""
_CLOSED_KEYS = {"h264": b"\0\0\1\x65", "hevc": b"\0\0\1\x28"}
_SURFACES, _CORNER, _CONCEALED, _REFUSED = 4, (4, 2), 9, 1


@cache
def _kernel():
    if not shutil.which("c++"):
        pytest.skip("the GPU's kernel is tested on the CPU, which needs a C++ compiler")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "draw.so")
        command = ["c++", "-O1", "-shared", "-fPIC", f"-I{driver.KERNEL.parent}", "-o", library, "-xc++", "-"]
        subprocess.run(command, input=_ON_THE_CPU, text=True, check=True)
        return ctypes.CDLL(str(library)).draw


def install(monkeypatch):
    stand_in = StandIn()
    monkeypatch.setattr(driver, "driver_for", lambda device=None: stand_in)
    return stand_in


class _Parser:
    def __init__(self, settings):
        self.on_sequence, self.on_picture, self.codec = settings.on_sequence, settings.on_picture, settings.codec
        self.name = next(name for name, number in cuvid.CODECS.items() if number == settings.codec)
        self.packets, self.surfaces = [], None

    def picture(self, data):
        """That of the newest packet. FFmpeg gives it up at once only when drained, so it starts anew each time."""
        if _CLOSED_KEYS[self.name] in data:
            del self.packets[1:]  # the first has the parameter sets
        self.packets.append(data)
        decoder = av.CodecContext.create(self.name, "r")
        decoder.thread_count, decoder.options = 1, {"flags": "+output_corrupt", "strict": "strict"}
        pictures = []
        for number, content in enumerate(self.packets):
            packet = av.Packet(len(content))
            packet.update(content)
            packet.pts = number
            pictures += decoder.decode(packet)
        return next((x for x in pictures + decoder.decode(None) if x.pts == len(self.packets) - 1), None)


class StandIn:
    """`calls` counts what it was asked for. Pictures whose count is in `damaged` are spoilt, and reported so."""

    device = torch.device("cpu")

    def __init__(self):
        self.calls, self.damaged = Counter(), set()
        self._draw, self._numbers, self._objects, self._parsed = _kernel(), itertools.count(1), {}, {}

    def current(self):
        return nullcontext()

    def stream(self):
        return 0

    def wait_for(self, stream):
        pass

    def draw(self, arguments, width, height, stream):
        return self._draw(arguments, width, height)

    def capabilities(self, limits):
        found = limits.contents
        found.is_supported = not (found.codec == cuvid.CODECS["h264"] and found.extra_bits)
        found.least_width, found.least_height = 48, 16
        found.most_width, found.most_height, found.most_blocks = 4096, 4096, 65536
        return 0

    def _create(self, handle, made):
        handle.contents.value = number = next(self._numbers)
        self._objects[number] = made
        return 0

    def create_parser(self, handle, settings):
        return self._create(handle, _Parser(settings.contents))

    def create_decoder(self, handle, settings):
        self.calls["create_decoder"] += 1
        return self._create(handle, (cuvid.DecoderSettings.from_buffer_copy(settings.contents), {}))

    def resize_decoder(self, handle, size):
        self.calls["resize_decoder"] += 1
        settings, new = self._objects[handle.value][0], size.contents
        assert new.width <= settings.most_width and new.height <= settings.most_height
        settings.width, settings.height = new.width, new.height
        return 0

    def destroy_parser(self, handle):
        del self._objects[handle.value]

    def destroy_decoder(self, handle):
        self.calls["destroy_decoder"] += 1
        del self._objects[handle.value]

    def parse(self, handle, payload):
        parser = self._objects[handle.value]
        data = ctypes.c_void_p.from_buffer(payload.contents, cuvid.Payload.data.offset)
        try:
            picture = parser.picture(ctypes.string_at(data, payload.contents.size))
        except av.FFmpegError:
            return _REFUSED
        if picture is None:
            return 0
        if parser.surfaces is None:
            (left, top), extra_bits = _CORNER, picture.format.components[0].bits - 8
            right, bottom = left + picture.width, top + picture.height
            size = {"width": right + -right % 16, "height": bottom + -bottom % 16, "shown": (left, top, right, bottom)}
            sequence = cuvid.Sequence(parser.codec, (0, 0), 1, extra_bits, extra_bits, _SURFACES, chroma=1, **size)
            if not parser.on_sequence(None, ctypes.pointer(sequence)):
                return _REFUSED
            # Some come round again so soon that a picture is overwritten unless it was collected in time.
            parser.surfaces = itertools.cycle([0, 1, 2, 3, 4, 5, 4, 5])
        settings = cuvid.PictureSettings(surface=next(parser.surfaces))
        self._parsed[ctypes.addressof(settings)] = picture
        return 0 if parser.on_picture(None, ctypes.pointer(settings)) else _REFUSED

    def decode(self, handle, picture_settings):
        (settings, surfaces), (left, top) = self._objects[handle.value], _CORNER
        picture = self._parsed.pop(ctypes.addressof(picture_settings.contents))
        self.calls["decode"] += 1
        luma, blue, red = (plane << (6 if settings.extra_bits else 0) for plane in visible_planes(picture))
        surface = np.full((settings.height * 3 // 2, settings.width + 32), 77, luma.dtype)
        is_spoilt = self.calls["decode"] in self.damaged
        if not is_spoilt:
            surface[top : top + picture.height, left : left + picture.width] = luma
            chroma = surface[settings.height + top // 2 :][: len(blue), left : left + picture.width]
            chroma[:, ::2], chroma[:, 1::2] = blue, red
        surfaces[picture_settings.contents.surface] = surface, is_spoilt or picture.is_corrupt
        return 0

    def map(self, handle, number, address, pitch, settings):
        surface, _ = self._objects[handle.value][1][number]
        address.contents.value, pitch.contents.value = surface.ctypes.data, surface.strides[0]
        return 0

    def unmap(self, handle, address):
        return 0

    def status(self, handle, number, status):
        _, is_damaged = self._objects[handle.value][1][number]
        status.contents.code = _CONCEALED if is_damaged else cuvid.DECODED_WITHOUT_ERROR
        return 0
