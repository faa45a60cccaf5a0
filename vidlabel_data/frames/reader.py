"""A batch's pixels, from the cheapest place that has them: held frames, the cache, or the videos."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import CropKeys, crop_of
from vidlabel_data.frames.cache.cache import FrameCache
from vidlabel_data.frames.cache.compact import CompactCache
from vidlabel_data.frames.costs import Costs
from vidlabel_data.frames.cuts import Cut, Drawer, Memory
from vidlabel_data.frames.drawing import Videos
from vidlabel_data.frames.held import HeldFrames
from vidlabel_data.frames.patches import Patch, Patches, Windows
from vidlabel_data.intervals import Bools
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.geometry import Geometry
from vidlabel_data.selection.selection import Selection
from vidlabel_data.video.source import Image, Rectangle


class FrameReader:
    """Holds up to `budget` bytes of frames for later plans. `memory` is where the sources draw."""

    def __init__(self, selection: Selection, samples: Samples, cache: Path | None, budget: int, memory: Memory) -> None:
        self.costs, self.held = Costs(), HeldFrames(budget, memory)
        self._crops, self._memory = selection.crops, memory
        videos = Videos(selection, self.costs, memory)
        self._drawer: Drawer = videos
        self._cache: FrameCache | None = None
        if cache is not None and selection.options.cache_format == "compact":
            self._drawer = CompactCache(cache, selection, samples, videos, self.costs)
        elif cache is not None:
            self._cache = FrameCache(cache, selection, samples, videos)
        # The options alone decide this, so pixels never depend on what happens to be cached or held.
        self.cuts_windows = self._cache is None and not samples.overlap

    def patches(self, frames: CropKeys, windows: Windows | None = None) -> Patches:
        """What to draw for (n, length) `frames`. A draw that is not cut to its window gets its whole images."""
        whole = Patches.whole(frames, self._crops.image_size[crop_of(frames[:, 0])])
        if windows is None or not self.cuts_windows:
            return whole
        if isinstance(self._drawer, CompactCache):
            return whole.cut_to(windows, Geometry.unchanged(whole.sizes.repeat(frames.shape[1], axis=0)))
        return whole.cut_to(windows, self._crops.geometry(frames.ravel()))

    def fill(
        self, patches: Patches, images: Sequence[Image], is_awaited: Bools, later: Iterable[Patches] = ()
    ) -> dict[int, VideoError]:
        """Draw each patch in its image, hold those of `later` draws, and return the keys that failed."""
        since, wanted = time.perf_counter(), patches.each()
        first_image = dict(zip(reversed(wanted), reversed(images), strict=True))
        missing, found = {}, []
        for patch, image in first_image.items():
            if (held := self.held.get(patch)) is None:
                missing[patch] = image
            else:
                found.append((image, held))
        self._memory.copy(found)
        missing, uses = self._not_in_cache(missing), Counter[Patch]()
        if self._cache is None or self._cache.is_full:
            for part in later:
                uses.update(part.counts())
        listed = list(uses)
        uses.subtract(patches.take(is_awaited).counts())
        self.held.count_uses(uses)

        failures = self._draw(missing, self._worth_holding(listed))
        firsts = (first_image[patch] for patch in wanted)
        self._memory.copy([(image, first) for image, first in zip(images, firsts, strict=True) if image is not first])
        self.costs.frames_used += len(wanted)
        self.costs.pixels_s += time.perf_counter() - since
        return failures

    def _not_in_cache(self, images: dict[Patch, Image]) -> dict[Patch, Image]:
        """Fill the images that the cache has or can take, and return the others."""
        if self._cache is None or not images:
            return images
        patch_of = {patch[0]: patch for patch in images}
        absent = self._cache.read({key: images[patch] for key, patch in patch_of.items()})
        self.costs.frames_from_cache += len(images) - len(absent)
        absent = absent and self._cache.fill_for({key: images[patch_of[key]] for key in absent})
        return {patch_of[key]: images[patch_of[key]] for key in absent}

    def _worth_holding(self, later: list[Patch]) -> list[Patch]:
        awaited = [patch for patch in later if self.held.is_awaited(patch)]
        if self._cache is None or not awaited:
            return awaited
        patch_of = {patch[0]: patch for patch in awaited}
        return [patch_of[key] for key in self._cache.absent(CropKeys(np.array(list(patch_of), np.int64))).tolist()]

    def _draw(self, missing: dict[Patch, Image], to_hold: list[Patch]) -> dict[int, VideoError]:
        blanks = self.held.blanks(to_hold)
        cuts = [Cut(x[0], cast(Rectangle, x[1:5]) if x[3] else None, out) for x, out in (blanks | missing).items()]
        failures = self._drawer.draw(cuts) if cuts else {}
        self._memory.copy([(blank, missing[patch]) for patch, blank in blanks.items() if patch in missing])
        self.held.hold({patch: image for patch, image in blanks.items() if patch[0] not in failures})
        return failures
