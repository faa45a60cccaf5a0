"""What `Warp` does for one sample after any moves, for all rows of a batch's field after a window and flips."""

import numpy as np

from vidlabel_data.augment.head.moves import Moves
from vidlabel_data.augment.warp import SLACK
from vidlabel_data.intervals import Bools, Floats, Ints

_TIE = 1e-6


class WindowWarp:
    def __init__(self, moves: Moves, sample: Ints, min_visibility: float) -> None:
        """`sample` says which sample each row belongs to."""
        self._moves, self._sample, self._min_visibility = moves, sample, min_visibility
        self._window, self._flips = moves.windows.corners[sample], moves.flips[sample][:, None]
        self.size = moves.windows.size[sample][:, None]
        self.is_mirrored = self._flips.sum(axis=-1, keepdims=True) == 1
        self._scale = self.size / np.diff(self._window, axis=1)

    @property
    def inverse(self) -> Floats:
        matrices = np.zeros((len(self._sample), 3, 3))
        matrices[:, [0, 1], [0, 1]] = (np.where(self._flips, -1, 1) / self._scale)[:, 0]
        matrices[:, :2, 2], matrices[:, 2, 2] = np.where(self._flips[:, 0], self._window[:, 1], self._window[:, 0]), 1
        return matrices

    def points(self, points: Floats) -> tuple[Floats, Bools]:
        flat, low, high = points.reshape(len(self._sample), -1, 2), self._window[:, :1], self._window[:, 1:]
        is_seen = np.asarray(((flat >= low - SLACK) & (flat <= high + SLACK)).all(axis=-1))
        moved: Floats = np.where(self._flips, high - flat, flat - low) * self._scale
        return moved.reshape(*points.shape), is_seen.reshape(*points.shape[:-1])

    def boxes(self, boxes: Floats) -> tuple[Floats, Floats]:
        corners = np.clip(boxes.reshape(-1, 2, 2), 0, self._moves.first_size[self._sample][:, None])
        seen = np.clip(corners, self._window[:, :1], self._window[:, 1:])
        is_cut = abs(seen - corners) > SLACK
        area, area_seen = (np.diff(x, axis=1).prod(axis=(1, 2)) for x in (corners, np.where(is_cut, seen, corners)))
        shares = np.divide(area_seen, area, out=np.zeros_like(area), where=area > 0)
        # A share of exactly a quarter is common, and which way it is rounded must not depend on the path.
        for row in np.flatnonzero((abs(shares - self._min_visibility) < _TIE) & (shares > 0) & (shares < 1)):
            shares[row] = self._moves.warp(self._sample[row]).boxes(boxes[[row]])[1][0]
        return np.clip(np.sort(self.points(seen)[0], axis=1), 0, self.size).reshape(-1, 4), shares
