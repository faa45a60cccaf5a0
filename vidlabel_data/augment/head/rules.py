"""For each transform that can be folded: the crop, resize and flip that torchvision would draw, for many pictures."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torchvision.transforms import v2

from vidlabel_data.augment.head.chance import Chance, between
from vidlabel_data.intervals import Bools, Ints

_TRIES = 10  # of RandomResizedCrop, before it takes the centre


class Move(NamedTuple):
    """One row for each picture. All but the last column are (n, 2): across and down."""

    corner: Ints  # of the part that is kept
    kept: Ints
    size: Ints  # that it is resized to
    flips: Bools
    happens: Bools  # where it does not, torchvision leaves the sample alone


class Rule(NamedTuple):
    draw: Callable[[Any, Ints, Chance], Move]
    words: int  # the most that it takes from the generator


RULES: dict[type, Rule] = {}


def _rule_of(kind: type, words: int = 0) -> Callable[[Callable[[Any, Ints, Chance], Move]], None]:
    return lambda draw: RULES.update({kind: Rule(draw, words)})


def _move(before: Ints, corner: Any = 0, kept: Any = None, size: Any = None, happens: Any = True) -> Move:
    zeros = np.zeros_like(before)
    kept = before if kept is None else zeros + kept
    size = kept if size is None else zeros + size
    return Move(zeros + corner, kept, size, zeros > 0, np.broadcast_to(happens, len(before)))


def _flip(transform: Any, before: Ints, chance: Chance, axis: int) -> Move:
    move = _move(before, happens=chance.share() < np.float32(transform.p))
    move.flips[:, axis] = move.happens
    return move


_rule_of(v2.RandomHorizontalFlip, 1)(lambda transform, before, chance: _flip(transform, before, chance, 0))
_rule_of(v2.RandomVerticalFlip, 1)(lambda transform, before, chance: _flip(transform, before, chance, 1))


@_rule_of(v2.CenterCrop)
def _centre_crop(transform: Any, before: Ints, chance: Chance) -> Move:
    kept = transform.size[::-1]
    return _move(before, np.rint((before - kept) / 2).astype(np.int64), kept)


@_rule_of(v2.RandomCrop, 2)
def _random_crop(transform: Any, before: Ints, chance: Chance) -> Move:
    slack = before - transform.size[::-1]
    top, left = (chance.below(slack[:, axis] + 1, slack[:, axis] > 0) for axis in (1, 0))
    return _move(before, np.column_stack([left, top]), transform.size[::-1], happens=slack.any(axis=1))


@_rule_of(v2.RandomResizedCrop, 2 * _TRIES + 2)
def _random_resized_crop(transform: Any, before: Ints, chance: Chance) -> Move:
    shares, (width, height) = chance.peek(2 * _TRIES), before.T
    area = (width * height)[:, None] * between(shares[:, ::2], *transform.scale).astype(np.float64)
    log_ratio = between(shares[:, 1::2], *torch.tensor(transform.ratio, device="cpu").log().tolist())
    ratio = torch.from_numpy(log_ratio).exp().numpy().astype(np.float64)  # NumPy's exp has other last bits
    tries = np.rint(np.sqrt(np.stack([area * ratio, area / ratio], axis=-1))).astype(np.int64)
    fits = ((tries > 0) & (tries <= before[:, None])).all(axis=-1)
    first, is_found = fits.argmax(axis=1), fits.any(axis=1)
    chance.used += 2 * np.where(is_found, first + 1, _TRIES)

    low, high = min(transform.ratio), max(transform.ratio)
    centre_width = np.where(width / height > high, np.rint(height * high), width)
    centre_height = np.where(width / height < low, np.rint(width / low), height)
    centre = np.column_stack([centre_width, centre_height]).astype(np.int64)
    kept = np.where(is_found[:, None], tries[np.arange(len(first)), first], centre)
    slack = before - kept
    top, left = (chance.below(slack[:, axis] + 1, is_found) for axis in (1, 0))
    corner = np.where(is_found[:, None], np.column_stack([left, top]), slack // 2)
    return _move(before, corner, kept, transform.size[::-1])


@_rule_of(v2.Resize)
def _resize(transform: Any, before: Ints, chance: Chance) -> Move:
    if transform.size is not None and len(transform.size) == 2:
        return _move(before, size=transform.size[::-1])
    return _to_short_side(before, transform.size and transform.size[0], transform.max_size)


@_rule_of(v2.RandomResize, 1)
def _random_resize(transform: Any, before: Ints, chance: Chance) -> Move:
    return _to_short_side(before, transform.min_size + chance.below(transform.max_size - transform.min_size), None)


def _to_short_side(before: Ints, wanted: Any, longest: int | None) -> Move:
    short, long = before.min(axis=1), before.max(axis=1)
    if wanted is not None:
        short, long = wanted + np.zeros_like(short), (wanted * long / short).astype(np.int64)
    if longest is not None:
        is_limited = (long > longest) | (wanted is None)
        short = np.where(is_limited, (longest * short / long).astype(np.int64), short)
        long = np.where(is_limited, longest, long)
    size = np.column_stack([short, long])
    return _move(before, size=np.where(before[:, :1] <= before[:, 1:], size, size[:, ::-1]))


@_rule_of(v2.RandomShortestSize, 1)
def _random_shortest_size(transform: Any, before: Ints, chance: Chance) -> Move:
    scale = np.array(transform.min_size)[chance.below(len(transform.min_size))] / before.min(axis=1)
    if transform.max_size is not None:
        scale = np.minimum(scale, transform.max_size / before.max(axis=1))
    return _move(before, size=(before * scale[:, None]).astype(np.int64))


@_rule_of(v2.ScaleJitter, 1)
def _scale_jitter(transform: Any, before: Ints, chance: Chance) -> Move:
    """In float32, as torchvision does this one."""
    low, high = transform.scale_range
    scale = np.float32(low) + chance.share() * np.float32(high - low)
    scale = (np.array(transform.target_size) / before).min(axis=1).astype(np.float32) * scale
    return _move(before, size=(before.astype(np.float32) * scale[:, None]).astype(np.int64))
