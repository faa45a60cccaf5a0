"""Pixels that note where torchvision's functions take them.

Labels follow from these notes, not from torchvision's own label kernels, which differ from its pixels: they flip
keypoints a pixel short, shift masks when resizing, fill masks with the picture's colour, misplace an expanded
rotation, and let what a crop removed return in later padding.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional

from vidlabel_data.augment.warp import Warp
from vidlabel_data.batches.memory import movable
from vidlabel_data.errors import ConfigError
from vidlabel_data.intervals import Floats

Arguments = Mapping[str, Any]
# From a picture's corners, its size, the new size and the function's arguments: where the corners go.
Rule = Callable[[Floats, Floats, Floats, Arguments], Floats]
NO_WAY_BACK = "it bends the picture, so that no box fits its object and no matrix leads back to the source"
_FLIPS = functional.horizontal_flip, functional.vertical_flip
_KEEP_THE_SIZE = functional.affine, functional.rotate, functional.perspective

_warp: ContextVar[Warp] = ContextVar("warp")


class Watched(tv_tensors.Image):  # type: ignore[misc]
    """An image, or a clip's stack of them, whose moves are added to the warp that is `watching`."""


@contextmanager
def watching(warp: Warp) -> Iterator[None]:
    token = _warp.set(warp)
    try:
        yield
    finally:
        _warp.reset(token)


def _rule_of(function: Callable[..., torch.Tensor]) -> Callable[[Rule], Rule]:
    signature = inspect.signature(function)

    def register(rule: Rule) -> Rule:
        def kernel(pixels: torch.Tensor, *arguments: Any, **keywords: Any) -> torch.Tensor:
            warp, given = _warp.get(), signature.bind(pixels, *arguments, **keywords).arguments
            plain = pixels.as_subclass(torch.Tensor)
            if function in _FLIPS:
                moved = function(movable(plain)).view(plain.dtype)
            elif function is functional.rotate and plain.dtype == torch.uint16:  # a quarter turn is a flip too
                moved = function(plain.int(), *arguments, **keywords).to(plain.dtype)
            elif function in _KEEP_THE_SIZE and not len(plain) and not given.get("expand"):
                moved = plain  # torchvision would make a sampling grid even for no pictures
            else:
                moved = function(plain, *arguments, **keywords)
            size = moved.shape[-1], moved.shape[-2]
            warp.move(rule(warp.corners, np.array(warp.size, float), np.array(size, float), given), size)
            return moved.as_subclass(Watched)

        functional.register_kernel(function, Watched)(kernel)
        return rule

    return register


@_rule_of(functional.horizontal_flip)
def _horizontal_flip(corners: Floats, size: Floats, new_size: Floats, given: Arguments) -> Floats:
    return corners[[1, 0, 3, 2]]


@_rule_of(functional.vertical_flip)
def _vertical_flip(corners: Floats, size: Floats, new_size: Floats, given: Arguments) -> Floats:
    return corners[::-1]


@_rule_of(functional.resize)
def _resize(corners: Floats, size: Floats, new_size: Floats, given: Arguments) -> Floats:
    return corners * new_size / size


@_rule_of(functional.crop)
@_rule_of(functional.resized_crop)
def _crop(corners: Floats, size: Floats, new_size: Floats, given: Arguments) -> Floats:
    region: Floats = np.array([given[name] for name in ("left", "top", "width", "height")], float)
    return (corners - region[:2]) * new_size / region[2:]


@_rule_of(functional.center_crop)
def _centre_crop(corners: Floats, size: Floats, new_size: Floats, given: Arguments) -> Floats:
    """An odd margin is rounded to even when it is cut off, and down when it is added."""
    margin = (new_size - size) / 2
    return corners + np.where(margin > 0, np.floor(margin), np.rint(margin))


@_rule_of(functional.pad)
def _pad(corners: Floats, size: Floats, new_size: Floats, given: Arguments) -> Floats:
    """One number, two or four: the first two, repeated if need be, are left and top."""
    return corners + np.resize(np.array(given["padding"], float), 2)


@_rule_of(functional.affine)
def _affine(corners: Floats, size: Floats, new_size: Floats, given: Arguments) -> Floats:
    arguments = {name: given[name] for name in ("angle", "translate", "scale", "shear", "center")}
    return _as_keypoints(functional.affine, corners, size, **arguments)


@_rule_of(functional.rotate)
def _rotate(corners: Floats, size: Floats, new_size: Floats, given: Arguments) -> Floats:
    """With `expand`, the picture grows equally on all sides."""
    turned = _as_keypoints(functional.rotate, corners, size, angle=given["angle"], center=given["center"])
    return turned + (new_size - size) / 2


@_rule_of(functional.perspective)
def _perspective(corners: Floats, size: Floats, new_size: Floats, given: Arguments) -> Floats:
    arguments = {name: given[name] for name in ("startpoints", "endpoints", "coefficients")}
    return _as_keypoints(functional.perspective, corners, size, **arguments)


@_rule_of(functional.elastic)
def _elastic(corners: Floats, size: Floats, new_size: Floats, given: Arguments) -> Floats:
    raise ConfigError(f"Augment cannot follow an elastic transform: {NO_WAY_BACK}.")


def _as_keypoints(function: Callable[..., torch.Tensor], corners: Floats, size: Floats, **arguments: Any) -> Floats:
    points = tv_tensors.KeyPoints(torch.from_numpy(corners), canvas_size=(int(size[1]), int(size[0])))
    return function(points, **arguments).numpy()
