"""What is drawn of each frame of a sample: its whole image, or only the window that an augmentation keeps."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from vidlabel_data.frame_keys import CropKeys
from vidlabel_data.intervals import Bools, Floats, Ints
from vidlabel_data.selection.geometry import Geometry

Patch = tuple[int, ...]
"""A crop key, a region (x, y, width, height) or four zeros for the whole image, and the size that it is drawn at."""

_MOST_SHIFT = 0.5 + 1e-6  # in output pixels, from rounding a window to the pixels that it is cut from


@dataclass(frozen=True)
class Windows:
    """One row for each draw."""

    corners: Floats  # (n, 2, 2): the top left and the bottom right, in the pixels of the draw's images
    size: Ints  # (n, 2) that it is resized to
    takes_any_filter: Bools  # false where the way of resampling is part of the effect

    def change_nothing(self, image_sizes: Ints) -> Bools:
        is_whole = (np.diff(self.corners, axis=1)[:, 0] == image_sizes) & (self.size == image_sizes)
        return np.asarray(is_whole.all(axis=1) & self.takes_any_filter)


@dataclass(frozen=True)
class Patches:
    keys: CropKeys  # (n, length)
    regions: Ints  # (n, length, 4)
    sizes: Ints  # (n, 2)

    @classmethod
    def whole(cls, keys: CropKeys, image_sizes: Ints) -> "Patches":
        return cls(keys, np.zeros((*keys.shape, 4), np.int64), image_sizes)

    @property
    def is_cut(self) -> Bools:
        return np.asarray(self.regions[:, 0, 2] > 0)

    def cut_to(self, windows: Windows, geometry: Geometry) -> "Patches":
        """Cut each draw whose window can be taken from the pictures that `geometry` leads to, frame by frame."""
        columns = geometry.region_corner, geometry.region_size, geometry.target_corner, geometry.target_size
        corner, size, target_corner, target_size = (x.reshape(*self.keys.shape, 1, 2) for x in columns)
        exact = (windows.corners[:, None] - target_corner) * size / target_size
        rounded = np.rint(exact)
        extent = np.diff(rounded, axis=2)
        is_true = abs(rounded - exact) * windows.size[:, None, None] <= _MOST_SHIFT * extent
        is_cut = (is_true & (extent > 0) & (exact > -1e-6) & (exact < size + 1e-6)).all(axis=(1, 2, 3))
        # The order plans its memory by the size of whole images.
        is_cut &= windows.takes_any_filter & (windows.size.prod(axis=1) <= self.sizes.prod(axis=1))
        is_cut &= ~windows.change_nothing(self.sizes)
        regions = np.concatenate([rounded[:, :, :1] + corner, extent], axis=2).reshape(*self.keys.shape, 4)
        sizes = np.where(is_cut[:, None], windows.size, self.sizes)
        return Patches(self.keys, regions.astype(np.int64) * is_cut[:, None, None], sizes)

    def take(self, which: Bools) -> "Patches":
        return Patches(self.keys[which], self.regions[which], self.sizes[which])

    def each(self) -> list[Patch]:
        return list(map(tuple, self._rows().tolist()))

    def counts(self) -> Counter[Patch]:
        if self.is_cut.any():
            return Counter(self.each())
        # Overlapping clips list each frame many times.
        _, first, counts = np.unique(self.keys, return_index=True, return_counts=True)
        return Counter(dict(zip(map(tuple, self._rows(first).tolist()), counts.tolist(), strict=True)))

    def _rows(self, which: Ints | None = None) -> Ints:
        draw, position = np.divmod(np.arange(self.keys.size) if which is None else which, self.keys.shape[1])
        return np.column_stack([self.keys[draw, position], self.regions[draw, position], self.sizes[draw]])
