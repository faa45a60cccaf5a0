"""Which transforms at the start of a list can be folded, and their draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.transforms import v2

from vidlabel_data.augment.head.chance import Chance, skip
from vidlabel_data.augment.head.moves import Moves
from vidlabel_data.augment.head.rules import RULES
from vidlabel_data.augment.seeding import generators_to_itself
from vidlabel_data.augment.steps import DO_NOTHING
from vidlabel_data.errors import ConfigError
from vidlabel_data.intervals import Ints
from vidlabel_data.video.pixel_kinds import RGB, PixelKind


class Head:
    def __init__(self, transforms: Sequence[Any]) -> None:
        self.transforms = list(transforms)
        self._words = sum(RULES[type(transform)].words for transform in transforms)

    @property
    def is_random(self) -> bool:
        return self._words > 0

    def draw(self, sizes: Ints, seeds: NDArray[np.uint64]) -> Moves:
        """What the transforms would do to pictures of these (n, 2) sizes, each with torch's generator at its seed."""
        return self._draw(sizes, Chance.of_seeds(seeds, self._words))

    def draw_next(self, size: Ints) -> Moves:
        """For one picture, from the global generator, which moves on as it would under the transforms."""
        with generators_to_itself():  # or two threads would see the same numbers ahead, and cut the same crop
            chance = Chance.ahead(self._words)
            moves = self._draw(size[None], chance)
            skip(int(chance.used[0]))
        moves.words_owed[:] = 0
        return moves

    def _draw(self, sizes: Ints, chance: Chance) -> Moves:
        moves, size = [], sizes.astype(np.int64)
        for transform in self.transforms:
            moves.append(move := RULES[type(transform)].draw(transform, size, chance))
            if (misfits := ((move.kept > size) | (move.size < 1)).any(axis=1)).any():
                width, height = size[misfits.argmax()]
                raise ConfigError(f"Augment: {transform} does not fit a picture of {width}x{height}. Change its size.")
            size = move.size
        return Moves(self.transforms, sizes.astype(np.int64), moves, chance.used)


def split_head(transforms: Sequence[Any], sizes: Ints, kind: PixelKind = RGB) -> tuple[Head, list[Any]]:
    """The longest start that folds for images of all these sizes, and the rest. A crop that may pad does not fold."""
    folded, smallest = list[Any](), sizes.astype(np.int64)
    for at, transform in enumerate(transforms):
        if _changes_nothing(transform, kind):
            continue
        if type(transform) not in RULES or _is_unusual(transform):
            return Head(folded), list(transforms[at:])
        move = RULES[type(transform)].draw(_at_its_smallest(transform), smallest, _lowest(len(smallest)))
        if ((move.kept > smallest) | (move.size < 1)).any():
            return Head(folded), list(transforms[at:])
        folded.append(transform)
        smallest = move.size
    return Head(folded), []


def _changes_nothing(transform: Any, pixels: PixelKind) -> bool:
    """torchvision's own recipes begin with these."""
    kind = type(transform)
    if kind in (v2.ToDtype, v2.ConvertImageDtype):
        return bool(transform.dtype is getattr(torch, pixels.dtype))
    return kind in DO_NOTHING or (kind is v2.RGB and pixels.channels != 1)


def _is_unusual(transform: Any) -> bool:
    """Padding, or arguments for which torchvision has its own error."""
    kind, longest = type(transform), getattr(transform, "max_size", None)
    lengths = [getattr(transform, name, None) for name in ("size", "min_size", "max_size")]
    ranges = [getattr(transform, name, (1, 1)) for name in ("scale", "ratio", "scale_range")]
    return bool(
        getattr(transform, "padding", None)
        or any(x is not None and np.asarray(x).dtype.kind != "i" for x in lengths)
        or not all(0 < low <= high for low, high in ranges)
        or (kind is v2.RandomResize and longest <= transform.min_size)
        or (kind is v2.Resize and longest and transform.size and (transform.size[1:] or longest <= transform.size[0]))
    )


def _at_its_smallest(transform: Any) -> Any:
    if type(transform) is v2.RandomShortestSize:
        return v2.RandomShortestSize(min(transform.min_size), transform.max_size)
    return transform


def _lowest(count: int) -> Chance:
    return Chance(torch.zeros((count, max(rule.words for rule in RULES.values())), dtype=torch.int64, device="cpu"))
