"""A batch's pixels, from the cheapest place that has them: held frames, the cache, or the videos."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import CropKeys
from vidlabel_data.frames.cache.cache import FrameCache
from vidlabel_data.frames.costs import Costs
from vidlabel_data.frames.drawing import Allocator, Videos, in_main_memory
from vidlabel_data.frames.held import HeldFrames
from vidlabel_data.sampling.plan import BatchPlan
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection
from vidlabel_data.video.source import Image


class FrameReader:
    """Holds up to `memory` bytes of frames for later plans. `empty` gives the memory that the sources draw in."""

    def __init__(
        self, selection: Selection, samples: Samples, cache: Path | None, memory: int, empty: Allocator = in_main_memory
    ) -> None:
        self.costs, self.held = Costs(), HeldFrames(memory, empty)
        self._samples = samples
        self._videos = Videos(selection, self.costs, empty)
        self._cache = None if cache is None else FrameCache(cache, selection, samples, self._videos)

    def fill(self, plan: BatchPlan, frames: CropKeys, images: Sequence[Image]) -> dict[int, VideoError]:
        """Draw each of the plan's (n, length) `frames` in its image, and return the keys that failed."""
        since, keys = time.perf_counter(), frames.ravel().tolist()
        first_image = dict(zip(reversed(keys), reversed(images), strict=True))
        missing = {}
        for key, image in first_image.items():
            if (held := self.held.get(key)) is None:
                missing[key] = image
            else:
                image[:] = held
        uses = self._later_uses(plan)
        later = list(uses)
        uses.subtract(frames[plan.is_awaited].ravel().tolist())
        self.held.count_uses(uses)

        if self._cache is not None and missing:
            absent = self._cache.read(missing)
            self.costs.frames_from_cache += len(missing) - len(absent)
            absent = absent and self._cache.fill_for({key: missing[key] for key in absent})
            missing = {key: missing[key] for key in absent}
        failures = self._decode(missing, self._worth_holding(later))

        for key, image in zip(keys, images, strict=True):
            if image is not first_image[key]:
                image[:] = first_image[key]
        self.costs.frames_used += len(keys)
        self.costs.pixels_s += time.perf_counter() - since
        return failures

    def _later_uses(self, plan: BatchPlan) -> Counter[int]:
        uses = Counter[int]()
        for part in self._samples.in_parts(np.arange(len(plan.later_index))):
            frames = self._samples.frames(plan.later_index[part], plan.later_start[part])[0]
            keys, counts = np.unique(frames, return_counts=True)
            uses.update(dict(zip(keys.tolist(), counts.tolist(), strict=True)))
        return uses

    def _worth_holding(self, later: list[int]) -> set[int]:
        if self._cache is not None and not self._cache.is_full:
            return set()
        awaited = [key for key in later if self.held.is_awaited(key)]
        if self._cache is not None:
            awaited = self._cache.absent(CropKeys(np.array(awaited, np.int64))).tolist()
        return set(awaited)

    def _decode(self, missing: dict[int, Image], to_hold: set[int]) -> dict[int, VideoError]:
        failures: dict[int, VideoError] = {}
        if not missing and not to_hold:
            return failures
        keys = CropKeys(np.array(list({*missing, *to_hold})))
        for key, image in self._videos.images(keys, missing):
            if isinstance(image, VideoError):
                failures[key] = image
            elif key in to_hold:
                self.held.hold(key, image)
        return failures
