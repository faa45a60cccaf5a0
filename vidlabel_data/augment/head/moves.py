"""The drawn moves of some samples: as one window each, and played on pixels one by one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torchvision.transforms.v2 import functional

from vidlabel_data.augment.head.rules import Move
from vidlabel_data.augment.warp import Warp
from vidlabel_data.batches.memory import movable
from vidlabel_data.frames.patches import Windows
from vidlabel_data.intervals import Bools, Ints


@dataclass
class Moves:
    transforms: Sequence[Any]
    first_size: Ints  # (n, 2)
    moves: Sequence[Move]  # one for each transform
    words_owed: Ints  # that the global generator must skip before each sample's other transforms draw

    @classmethod
    def joined(cls, parts: Sequence["Moves"]) -> "Moves":
        by_transform = zip(*(part.moves for part in parts), strict=True)
        moves = [Move(*map(np.concatenate, zip(*same, strict=True))) for same in by_transform]
        sizes, words = np.concatenate([x.first_size for x in parts]), np.concatenate([x.words_owed for x in parts])
        return cls(parts[0].transforms, sizes, moves, words)

    @cached_property
    def flips(self) -> Bools:
        """(n, 2): whether each window ends up reversed, across and down."""
        return np.asarray(sum((x.flips for x in self.moves), np.zeros_like(self.first_size)) % 2 == 1)

    @cached_property
    def has_moved(self) -> Bools:
        return np.asarray(sum((x.happens for x in self.moves), np.zeros(len(self.first_size))) > 0)

    @cached_property
    def windows(self) -> Windows:
        size = self.first_size
        corner, extent, flips = np.zeros(size.shape), size.astype(np.float64), np.zeros(size.shape, bool)
        was_shrunk, takes_any_filter = np.zeros(len(size), bool), np.ones(len(size), bool)
        for transform, move in zip(self.transforms, self.moves, strict=True):
            corner = corner + np.where(flips, size - move.corner - move.kept, move.corner) * extent / size
            extent = extent * move.kept / size
            # Down and up again is a way to blur.
            is_blurred = was_shrunk & ((move.kept == size) & (move.size > size)).all(axis=1)
            takes_any_filter &= _is_smooth(transform) & ~is_blurred
            was_shrunk |= (move.size < move.kept).any(axis=1)
            size, flips = move.size, flips ^ move.flips
        return Windows(np.stack([corner, corner + extent], axis=1), size, takes_any_filter)

    def shape(self, row: int, channels: int) -> tuple[int, ...]:
        """Of one of this sample's frames, after the moves."""
        return channels, *self.windows.size[row, ::-1].tolist()

    def finish(self, pixels: Any, wholes: Mapping[int, torch.Tensor]) -> None:
        flips = self.flips.copy()
        for row, whole in wholes.items():
            pixels[row][:], flips[row] = self._play(row, whole), False
        for row in np.flatnonzero(flips.any(axis=1)).tolist():  # one at a time stays in the processor's cache
            own = movable(pixels[row])
            own[:] = own.flip(_axes(flips[row]))

    def warp(self, row: int) -> Warp:
        """As running the transforms on this sample would have left it."""
        warp = Warp(tuple(self.first_size[row].tolist()))
        for corner, kept, size, flips, happens in ([column[row] for column in move] for move in self.moves):
            if happens:
                corners = (warp.corners - corner) * size / kept
                warp.move(np.where(flips, size - corners, corners), tuple(size.tolist()))
        return warp

    def _play(self, row: int, pixels: torch.Tensor) -> torch.Tensor:
        for transform, move in zip(self.transforms, self.moves, strict=True):
            (left, top), (width, height), size, flips, _ = (column[row].tolist() for column in move)
            pixels = pixels[..., top : top + height, left : left + width]
            if size != [width, height]:
                pixels = functional.resize(pixels, size[::-1], transform.interpolation, antialias=transform.antialias)
            if any(flips):
                pixels = movable(pixels).flip(_axes(flips)).view(pixels.dtype)
        return pixels


def _axes(flips: Any) -> list[int]:
    return [axis for axis, is_flipped in zip((-1, -2), flips, strict=True) if is_flipped]


def _is_smooth(transform: Any) -> bool:
    """Who asks for the nearest pixel, or for no antialiasing, wants just that. Pillow's numbers count too."""
    mode = getattr(transform, "interpolation", "bilinear")
    return getattr(mode, "value", mode) in ("bilinear", "bicubic", 2, 3) and bool(getattr(transform, "antialias", True))
