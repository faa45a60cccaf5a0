"""The draws of the commonest tails for a whole batch at once, from its seeds.

torchvision makes some fifteen calls into torch for one ColorJitter. Beside threads each of them gives up the GIL.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torchvision.transforms import v2

from vidlabel_data.augment.head.chance import Chance, between
from vidlabel_data.augment.tail.stages import COLOURS, SOMETIMES, Shape, stage_of
from vidlabel_data.augment.tail.tail import Call
from vidlabel_data.intervals import Bools

Place = list[tuple[Call, ...]]  # one transform's calls, for each sample


def most_words(transforms: Sequence[Any]) -> int | None:
    """How many numbers they take from a generator at most. None if one of them must draw for itself."""
    words = 0
    for transform in transforms:
        kind, stage = type(transform), stage_of(transform)
        if kind in (v2.RandomApply, v2.Compose):
            if (inner := most_words(transform.transforms)) is None:
                return None
            words += inner + 1
        elif kind is v2.ColorJitter:
            words += 7
        elif kind is v2.GaussianBlur or (kind in SOMETIMES and kind is not v2.RandomErasing):
            words += 1
        elif stage is None or stage.is_random:
            return None
    return words


def draw_places(transforms: Sequence[Any], channels: int, chance: Chance, acts: Bools) -> list[Place]:
    """Samples for which they do not act take no numbers."""
    places: list[Place] = []
    for transform in transforms:
        kind, stage, shape = type(transform), stage_of(transform), (channels, 1, 1)
        assert stage is not None
        if kind in (v2.RandomApply, v2.Compose):
            inner = acts if kind is v2.Compose else _happens(transform, chance, acts)
            places += draw_places(transform.transforms, channels, chance, inner)
        elif stage.is_random:
            places += _leaf(transform, shape, chance, acts)
        else:
            places += [_where(acts, calls) for calls in stage.draw(shape)]
        channels = stage.channels or channels
    return places


def _leaf(transform: Any, shape: Shape, chance: Chance, acts: Bools) -> list[Place]:
    if type(transform) is v2.ColorJitter:
        return [_jitter(transform, chance, acts)]
    if type(transform) is v2.GaussianBlur:
        sigmas = zip(acts.tolist(), _uniform(transform.sigma, chance, acts), strict=True)
        return [[(("gaussian_blur", (list(transform.kernel_size), [x, x])),) * does for does, x in sigmas]]
    return [_where(_happens(transform, chance, acts), tuple(SOMETIMES[type(transform)](transform, shape)))]


def _jitter(transform: Any, chance: Chance, acts: Bools) -> Place:
    rows, orders = np.arange(len(acts)), np.tile(np.arange(4), (len(acts), 1))
    for at in range(3):  # as `torch.randperm` shuffles
        other = at + chance.below(4 - at, acts)
        orders[rows, at], orders[rows, other] = orders[rows, other], orders[rows, at]
    calls = {
        at: [(f"adjust_{name}", (factor,)) for factor in _uniform(bounds, chance, acts)]
        for at, name in enumerate(COLOURS)
        if (bounds := getattr(transform, name)) is not None
    }
    return [
        tuple(calls[at][row] for at in order if at in calls) if does else ()
        for row, (does, order) in enumerate(zip(acts.tolist(), orders.tolist(), strict=True))
    ]


def _shares(chance: Chance, acts: Bools) -> Any:
    shares = chance.peek(1)[:, 0]
    chance.used += acts
    return shares


def _happens(transform: Any, chance: Chance, acts: Bools) -> Bools:
    return np.asarray(acts & (_shares(chance, acts) < np.float32(transform.p)))


def _uniform(bounds: Sequence[float], chance: Chance, acts: Bools) -> list[float]:
    return list(between(_shares(chance, acts), *bounds).tolist())


def _where(acts: Bools, calls: tuple[Call, ...]) -> Place:
    return [calls if does else () for does in acts.tolist()]
