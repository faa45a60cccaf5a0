"""What the order, the reader and the caches ask of a group. Rows of members lie side by side, group after group."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.frame_keys import CropKeys, crop_key, crop_of, frame_of
from vidlabel_data.intervals import Bools, Ints
from vidlabel_data.sampling.chance import derive_seed, random_bits

if TYPE_CHECKING:
    from vidlabel_data.sampling.samples import Samples

Seeds = NDArray[np.uint64]


@dataclass(frozen=True)
class Members:
    """Members with the same frames. Without `together`, each sample is its group's only one."""

    count: int = 1
    same_augment: bool = False
    is_random: ClassVar[bool] = False  # a draw's seed moves them
    share_frames: ClassVar[bool] = True  # all come from the same decoded pictures

    @property
    def is_scattered(self) -> bool:
        """Whether neighbouring groups may have no frame in common, however their samples overlap."""
        return False

    def crops(self, crop: Ints) -> Ints:
        """(n, count): each member's crop, given that of the group's sample."""
        return crop[:, None].repeat(self.count, axis=1)

    def frames(self, samples: "Samples", index: Ints, start: CropKeys, seed: Seeds) -> tuple[CropKeys, Bools]:
        """As `Samples.frames`, with a row for each member."""
        keys, is_valid = samples.frames(index, start, seed)
        if self.count == 1:
            return keys, is_valid
        keys, is_shown = self.of_frames(keys)
        return keys, is_shown & is_valid.repeat(self.count, axis=0)

    def of_frames(self, keys: CropKeys) -> tuple[CropKeys, Bools]:
        """What each member shows for these (n, length) frames of the first, and where that is no padding."""
        own = crop_key(self.crops(crop_of(keys[:, 0])).reshape(-1, 1), frame_of(keys).repeat(self.count, axis=0))
        return own, np.ones(own.shape, bool)

    def seeds(self, seed: Seeds) -> Seeds:
        """Of each member's transforms. The first keeps the draw's own."""
        if self.count == 1 or self.same_augment:
            return seed.repeat(self.count)
        seeds = random_bits(derive_seed("member"), seed.view(np.int64)[:, None] + np.arange(self.count))
        seeds[:, 0] = seed
        return seeds.ravel()

    def frame_bytes(self, samples: "Samples", crop: Ints) -> Ints:
        """What a group holds for each frame of its sample. Each member may be cut to its own augmentation."""
        if self.count == 1 or (type(self) is Members and (self.same_augment or samples.overlap)):
            return samples.footage.frame_bytes[crop]
        return np.asarray(samples.footage.frame_bytes[self.crops(crop)].sum(axis=1))

    def reach(self, samples: "Samples", index: Ints, start: CropKeys) -> CropKeys:
        """The last frame of the sample's own crop to which a group reads on."""
        return samples.reach(index, start)

    def extent(self, samples: "Samples", index: Ints) -> tuple[CropKeys, CropKeys]:
        """As `Samples.extent`, with an entry for each member."""
        if self.count == 1:
            return samples.extent(index)
        first, last = (self.of_frames(keys[:, None])[0].ravel() for keys in samples.extent(index))
        return first, last

    def frames_used(self, samples: "Samples", index: Ints) -> CropKeys:
        """As `Samples.frames_used`, for all members."""
        keys = samples.frames_used(index)
        return keys if self.count == 1 else CropKeys(np.unique(self.of_frames(keys[:, None])[0]))


@dataclass(frozen=True, kw_only=True)
class SideBySide(Members):
    """The crops of one view, which `SlidCrops` numbers one after the other."""

    def crops(self, crop: Ints) -> Ints:
        return crop[:, None] + np.arange(self.count)
