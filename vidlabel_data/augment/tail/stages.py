"""What each pixel-only transform would call. The transforms themselves draw, so a seed means what it does to them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torchvision.transforms import v2

from vidlabel_data.augment.steps import DO_NOTHING
from vidlabel_data.augment.tail.tail import Call

Shape = tuple[int, int, int]  # channels, height, width
Calls = Callable[[Any, Shape], list[Call]]
COLOURS = ("brightness", "contrast", "saturation", "hue")  # as ColorJitter numbers them


@dataclass(frozen=True)
class Stage:
    """A transform. One that holds others has a place in the draws for each of them."""

    draw: Callable[[Shape], list[tuple[Call, ...]]]
    places: int = 1
    is_random: bool = True
    channels: int | None = None  # of its result, if it sets them
    sets_dtype: bool = False


def stage_of(transform: Any) -> Stage | None:
    """None if it cannot run on whole batches. A subclass may do anything, so only exact types count."""
    kind = type(transform)
    if kind in (v2.RandomApply, v2.Compose):
        return _container(transform)
    if kind in _RANDOM:
        return Stage(lambda shape: [tuple(_RANDOM[kind](transform, shape))])
    if kind in SOMETIMES:
        return Stage(lambda shape: [tuple(SOMETIMES[kind](transform, shape)) if _happens(transform) else ()])
    if kind in DO_NOTHING:
        return Stage(lambda shape: [], places=0, is_random=False)
    if kind is v2.Normalize:
        return _always(("normalize", (_floats(transform.mean), _floats(transform.std))))
    if kind is v2.Grayscale and transform.num_output_channels in (1, 3):
        return _always(("rgb_to_grayscale", (transform.num_output_channels,)), channels=transform.num_output_channels)
    if kind in (v2.ToDtype, v2.ConvertImageDtype) and isinstance(transform.dtype, torch.dtype):
        return _always(("to_dtype", (transform.dtype, getattr(transform, "scale", True))), sets_dtype=True)
    return None


def _always(call: Call, **traits: Any) -> Stage:
    calls = (call,)  # one object, which a batch's pickle holds once
    return Stage(lambda shape: [calls], is_random=False, **traits)


def _container(transform: Any) -> Stage | None:
    found = [stage_of(inner) for inner in transform.transforms]
    stages = [x for x in found if x and not x.sets_dtype and x.channels is None]  # or a batch's samples would differ
    if len(stages) < len(found):
        return None
    places, may_skip = sum(stage.places for stage in stages), type(transform) is v2.RandomApply

    def draw(shape: Shape) -> list[tuple[Call, ...]]:
        if may_skip and not _happens(transform):
            return [()] * places
        return [calls for stage in stages for calls in stage.draw(shape)]

    return Stage(draw, places, may_skip or any(stage.is_random for stage in stages))


def _floats(values: Any) -> tuple[float, ...]:
    return tuple(float(value) for value in values)


def _happens(transform: Any) -> bool:
    return not torch.rand(1) >= transform.p


@lru_cache(64)
def _blank(shape: Shape) -> torch.Tensor:
    return torch.empty(shape, device="meta")


def _parameters(transform: Any, shape: Shape) -> dict[str, Any]:
    parameters: dict[str, Any] = transform.make_params([_blank(shape)])
    return parameters


def _colours(drawn: dict[str, Any], order: list[int]) -> list[Call]:
    factors = [(COLOURS[at], drawn[f"{COLOURS[at]}_factor"]) for at in order]
    return [(f"adjust_{name}", (factor,)) for name, factor in factors if factor is not None]


def _jitter(transform: Any, shape: Shape) -> list[Call]:
    drawn = _parameters(transform, shape)
    return _colours(drawn, drawn["fn_idx"].tolist())


def _distortion(transform: Any, shape: Shape) -> list[Call]:
    drawn = _parameters(transform, shape)
    calls, order = (
        _colours(drawn, [0, 1, 2, 3] if drawn["contrast_before"] else [0, 2, 3, 1]),
        drawn["channel_permutation"],
    )
    return calls if order is None else [*calls, ("permute_channels", (order.tolist(),))]


def _erasure(transform: Any, shape: Shape) -> list[Call]:
    drawn = _parameters(transform, shape)
    # An array, since each tensor that leaves a worker takes a file of shared memory.
    return [] if drawn["v"] is None else [("erase", (*(drawn[name] for name in "ijhw"), drawn["v"].numpy()))]


_RANDOM: dict[type, Calls] = {
    v2.ColorJitter: _jitter,
    v2.RandomPhotometricDistort: _distortion,
    v2.GaussianBlur: lambda x, shape: [("gaussian_blur", (list(x.kernel_size), _parameters(x, shape)["sigma"]))],
    v2.RandomChannelPermutation: lambda x, shape: [
        ("permute_channels", (_parameters(x, shape)["permutation"].tolist(),))
    ],
}
# These first draw whether to act at all.
SOMETIMES: dict[type, Calls] = {
    v2.RandomErasing: _erasure,
    v2.RandomGrayscale: lambda x, shape: [("rgb_to_grayscale", (shape[0],))],
    v2.RandomInvert: lambda x, shape: [("invert", ())],
    v2.RandomSolarize: lambda x, shape: [("solarize", (x.threshold,))],
    v2.RandomPosterize: lambda x, shape: [("posterize", (x.bits,))],
    v2.RandomAutocontrast: lambda x, shape: [("autocontrast", ())],
    v2.RandomEqualize: lambda x, shape: [("equalize", ())],
}
