"""Runs the calls that a batch's samples drew, each kind for all samples at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torchvision.transforms.v2 import functional

from vidlabel_data.augment.tail.kernels import KERNELS, upload
from vidlabel_data.augment.tail.tail import Call, Draws
from vidlabel_data.batches.memory import movable
from vidlabel_data.errors import ConfigError

_BLENDS = ("adjust_brightness", "adjust_contrast", "adjust_saturation")


def run(clips: Tensor, draws: Sequence[Draws]) -> tuple[Tensor, torch.dtype]:
    """New values for (B, T, C, H, W), and the type that they stand for: uint8 is held as whole floats meanwhile."""
    dtype = clips.dtype
    values = clips.to(_working(dtype), copy=True, memory_format=torch.contiguous_format)
    for place in zip(*draws, strict=True):
        for samples, calls in _rounds(place):
            if len(samples) == len(values):
                values, dtype = _call(values, dtype, calls)
            else:
                chosen = upload(samples, torch.int64, values.device)
                part = movable(values).index_select(0, chosen).view(values.dtype)
                movable(values).index_copy_(0, chosen, movable(_call(part, dtype, calls)[0]))
    return values, dtype


def _working(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype == torch.uint8 else dtype


def _rounds(place: Sequence[tuple[Call, ...]]) -> Iterator[tuple[list[int], list[Call]]]:
    """Samples whose next calls one kernel can serve, with those calls.

    Whatever order each sample drew, there are four phases: blends, hue, blends again, and at most one other call.
    """
    if len(place) == 1:
        yield from (([0], [call]) for call in place[0])
        return
    rounds: defaultdict[tuple[int, int], tuple[list[int], list[Call]]] = defaultdict(lambda: ([], []))
    for sample, calls in enumerate(place):
        phase = turn = 0
        for call in calls:
            if call[0] not in _BLENDS:
                phase, turn = 1 if call[0] == "adjust_hue" else 3, 0
            elif phase == 1:
                phase, turn = 2, 0
            samples, chosen = rounds[phase, turn]
            samples.append(sample)
            chosen.append(call)
            turn += 1
    yield from (rounds[key] for key in sorted(rounds))


def _call(values: Tensor, dtype: torch.dtype, calls: list[Call]) -> tuple[Tensor, torch.dtype]:
    name, arguments = calls[0]
    if name == "to_dtype" and dtype == torch.uint8 and arguments[0] == torch.float32:
        return values.mul_(1 / 255) if arguments[1] else values, torch.float32
    has_kernel = name in KERNELS and values.is_floating_point() and values.shape[2] in (1, 3)
    if has_kernel and (changed := KERNELS[name](values, dtype == torch.uint8, calls)) is not None:
        return changed, dtype
    pixels = values.to(dtype)
    if name in KERNELS:  # rare pixels, or a mistake for torchvision to name
        pixels = torch.stack([_torchvisions(sample, call) for sample, call in zip(pixels, calls, strict=True)])
    else:  # the same call for all
        pixels = _torchvisions(pixels, calls[0])
    return pixels.to(_working(pixels.dtype)).contiguous(), pixels.dtype


def _torchvisions(pixels: Tensor, call: Call) -> Tensor:
    name, arguments = call
    if name == "erase":
        arguments = (*arguments[:4], torch.from_numpy(arguments[4]))
    try:
        changed: Tensor = getattr(functional, name)(pixels, *arguments)
    except torch.OutOfMemoryError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        needs_floats = name == "normalize" and not pixels.is_floating_point()
        raise ConfigError(
            f"Augment: {name.title().replace('_', '')} fails on {pixels.dtype} pixels of the shape "
            f"{tuple(pixels.shape[-3:])}: {str(error).rstrip('.')}."
            + " Put ToDtype before it, with float32 and scale."
            * needs_floats
        ) from error
    return changed
