"""Which transforms end an augmentation without moving a pixel, and their two halves: the draw and the work."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from vidlabel_data.intervals import Ints

if TYPE_CHECKING:
    from vidlabel_data.augment.tail.stages import Stage

Call = tuple[str, Any]  # the name of one of torchvision's functions, and what it is given beside the pixels
Draws = tuple[tuple[Call, ...], ...]  # of one sample: the calls that each transform makes
Allocate = Callable[[tuple[int, ...], torch.dtype], Tensor]
_BLOCK = 3 * 256 * 256  # values. As floats, this many stay in a core's cache from one pass to the next


def split_tail(transforms: Sequence[Any]) -> tuple[list[Any], "Tail"]:
    """The longest end of the transforms that can run on whole batches, after all that comes before it."""
    start = len(transforms)
    if start:
        from vidlabel_data.augment.tail.stages import stage_of

        while start and stage_of(transforms[start - 1]) is not None:
            start -= 1
    return list(transforms[:start]), Tail(transforms[start:])


class Tail:
    """`apply(pixels, [draw(shape), ...])` gives each sample what the transforms would have, under the same seed."""

    def __init__(self, transforms: Sequence[Any] = ()) -> None:
        self.transforms = tuple(transforms)
        self._stages: list[Stage] = []
        if self.transforms:
            from vidlabel_data.augment.tail.stages import stage_of

            self._stages = [stage for transform in transforms if (stage := stage_of(transform))]
        self.is_random = any(stage.is_random for stage in self._stages)

    def __bool__(self) -> bool:
        return bool(self.transforms)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tail, (self.transforms,)

    def __repr__(self) -> str:
        return f"Tail({list(self.transforms)})"

    def draw(self, shape: Sequence[int]) -> Draws:
        """One sample's draws, from torch's global generator. `shape` ends in channels, height and width."""
        channels, height, width = shape[-3:]
        draws: list[tuple[Call, ...]] = []
        for stage in self._stages:
            draws += stage.draw((channels, height, width))
            channels = stage.channels or channels
        return tuple(draws)

    def draw_seeded(self, seeds: Sequence[int], words_used: Ints, channels: int = 3) -> list[Draws] | None:
        """What `draw` gives samples under their seeds, once so many numbers have been taken from the generator.

        It is many times quicker, and touches no global generator. None for a tail that cannot be drawn this way.
        """
        from vidlabel_data.augment.head.chance import Chance
        from vidlabel_data.augment.tail.seeded import draw_places, most_words

        if (words := most_words(self.transforms)) is None:
            return None
        chance = Chance.of_seeds(np.array(seeds, np.uint64), int(words_used.max(initial=0)) + words)
        chance.used += words_used
        places = draw_places(self.transforms, channels, chance, np.ones(len(seeds), bool))
        return list(zip(*places, strict=True)) if places else [()] * len(seeds)

    def apply(self, pixels: Tensor, draws: Sequence[Draws] | None = None, allocate: Allocate | None = None) -> Tensor:
        """New pixels from (B, C, H, W) or (B, T, C, H, W), with one draw for each sample.

        A tail that is not random needs no draws. On the CPU, `allocate(shape, dtype)` may provide the result's memory.
        """
        if not self or not pixels.numel():
            return pixels
        from vidlabel_data.augment.tail.running import run

        if draws is None and not self.is_random:
            draws = [self.draw(pixels.shape)] * len(pixels)
        if draws is None or len(draws) != len(pixels):
            raise ValueError(f"{len(pixels)} samples need as many draws, not {len(draws or ())}.")
        clips = pixels if pixels.ndim == 5 else pixels[:, None]
        if pixels.device.type != "cpu":
            values, dtype = run(clips, draws)
            return values.to(dtype).reshape(*pixels.shape[:-3], *values.shape[2:])
        # No transform looks beyond a frame, so the CPU takes a few frames of one sample at a time.
        frames, result = max(1, _BLOCK // clips[0, 0].numel()), None
        for sample, drawn in enumerate(draws):
            for first in range(0, clips.shape[1], frames):
                block = slice(sample, sample + 1), slice(first, first + frames)
                values, dtype = run(clips[block], [drawn])
                if result is None:
                    shape = (*pixels.shape[:-3], *values.shape[2:])
                    result = allocate(shape, dtype) if allocate else pixels.new_empty(shape, dtype=dtype)
                (result if pixels.ndim == 5 else result[:, None])[block].copy_(values)
        assert result is not None
        return result
