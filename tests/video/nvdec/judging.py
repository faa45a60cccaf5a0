"""Hold the NVDEC source to the software decoder: the same planes, the same errors, and nearly the same RGB."""

import ctypes
import random
from contextlib import closing
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch

from tests.video.test_sources import found
from vidlabel_data.errors import VideoError
from vidlabel_data.video.nvdec.painter import Painter
from vidlabel_data.video.nvdec.source import NvdecSource
from vidlabel_data.video.pyav.picture import visible_planes
from vidlabel_data.video.pyav.source import PyAVSource
from vidlabel_data.video.source import Wanted

# The most and the mean, as docs/gpu.md states them.
RESIZED_LEVELS, UNRESIZED_LEVELS, DEEP_LEVELS = (3, 0.2), (3, 1.6), (30, 3)


@dataclass
class Verdict:
    on_card: int = 0
    on_cpu: int = 0
    refused: int = 0
    most_levels: int = 0
    mean_levels: float = 0
    """Of the image that differs most."""

    @property
    def path(self):
        return "mixed" if self.on_card and self.on_cpu else "card" if self.on_card else "cpu"


def _plane(address, pitch, step, sample_bytes, shape, device):
    size = (shape[0] - 1) * pitch + (shape[1] - 1) * step + sample_bytes
    if device.type == "cuda":
        interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
        data = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=device).cpu().numpy()
    else:
        data = ctypes.string_at(address, size)
    return np.ndarray(shape, f"u{sample_bytes}", data, strides=(pitch, step))


def read_with_planes(source, wanted):
    """The images, and for each one the planes that the kernel drew it from, if it did."""
    seen, draw, device = {}, Painter.draw, source.device()
    width, height = source._stored_size

    def spy(painter, planes, colours, targets):
        layouts = [(planes.luma, planes.luma_pitch, planes.sample_bytes, (height, width))]
        layouts += [(x, planes.chroma_pitch, planes.chroma_step, (height // 2, width // 2)) for x in planes[1:3]]
        copies = [
            _plane(address, pitch, step, planes.sample_bytes, shape, device) >> (planes.bits - colours.depth)
            for address, pitch, step, shape in layouts
        ]
        seen.update({id(image): (image, copies) for _, image, _ in targets})
        draw(painter, planes, colours, targets)

    with patch.object(Painter, "draw", spy):
        images = list(source.images(wanted))
    return [(image, seen.get(id(image), (None, None))[1]) for image in images]


def random_crop(frame, size, rng):
    width, height = (rng.randint(side // 2, side) for side in size)
    region = rng.randint(0, size[0] - width), rng.randint(0, size[1] - height), width, height
    resized = tuple(min(224, side * rng.choice((1, 3)) // 4) for side in size)
    return Wanted(frame, region, resized, is_folded=rng.random() < 0.5)


def orders(length, rng):
    frames = list(range(length))
    yield [frames]
    yield [frames[start : start + 7] for start in range(0, length, 7)]
    yield [[frame] for frame in rng.sample(frames, min(length, 10))]
    yield [frames[start :: rng.randint(1, 4)][:4] for start in rng.choices(frames, k=4)]


def judge(path, most_frames=80):
    video, rng, verdict, earlier = found(path), random.Random(0), Verdict(), {}
    with closing(PyAVSource.open(video)) as software:
        truth = dict(software.pictures(range(min(len(software), most_frames))))
        size = software.size
    crops = {frame: [Wanted(frame, (0, 0, *size), size), random_crop(frame, size, rng)] for frame in truth}
    for reads in orders(len(truth), rng):
        with closing(NvdecSource.open(video)) as source:
            for frames in reads:
                wanted, before = [x for frame in frames for x in crops[frame]], source.frames_on_cpu
                for one, (image, planes) in zip(wanted, read_with_planes(source, wanted), strict=True):
                    _compare(one, image, planes, truth[one.frame], earlier, verdict)
                refused = sum(isinstance(truth[frame], VideoError) for frame in frames)
                verdict.refused += refused
                verdict.on_cpu += source.frames_on_cpu - before
                verdict.on_card += len(frames) - refused - (source.frames_on_cpu - before)
    return verdict


def _compare(wanted, image, planes, picture, earlier, verdict):
    assert isinstance(image, VideoError) == isinstance(picture, VideoError), f"frame {wanted.frame} is damaged"
    if isinstance(image, VideoError):
        return
    if planes is not None:
        is_same = map(np.array_equal, planes, visible_planes(picture.frame))
        assert all(is_same), f"the planes of frame {wanted.frame} differ"
    pixels = image.cpu().numpy()
    if wanted in earlier:
        assert np.array_equal(pixels, earlier[wanted]), f"frame {wanted.frame} depends on the order"
        return
    earlier[wanted] = pixels
    levels = np.abs(pixels.astype(np.int16) - picture.render(wanted.region, wanted.size, is_folded=wanted.is_folded))
    is_resized, is_deep = wanted.size != wanted.region[2:], picture.frame.format.components[0].bits > 8
    most, mean = RESIZED_LEVELS if is_resized else DEEP_LEVELS if is_deep else UNRESIZED_LEVELS
    assert levels.max() <= most and levels.mean() <= mean, f"{wanted} is off by {levels.max()}, {levels.mean():.2f}"
    verdict.most_levels = max(verdict.most_levels, int(levels.max()))
    verdict.mean_levels = max(verdict.mean_levels, float(levels.mean()))
