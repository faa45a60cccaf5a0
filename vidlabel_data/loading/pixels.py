"""A batch's pixels, from the cheapest place that has them: held frames, the cache, or the video."""

import time
from collections.abc import Sequence

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.loading.costs import Costs
from vidlabel_data.loading.frame_cache import FrameCache
from vidlabel_data.loading.held_frames import HeldFrames
from vidlabel_data.loading.renderer import Image, Renderer
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection


class Pixels:
    def __init__(self, selection: Selection, samples: Samples) -> None:
        self._renderer = Renderer(selection)
        folder = selection.options.cache
        self.cache = None if folder is None else FrameCache(folder, selection, samples, self._renderer)
        self.held = HeldFrames()

    def fill(
        self, keys: list[int], images: Sequence[Image], costs: Costs, later: list[int], served: list[int]
    ) -> dict[int, VideoError]:
        """Draw each key's frame in its image, and return the keys that failed.

        Later samples will use the frames in `later`. Those in `served` were named so before, and are used now.
        """
        since = time.perf_counter()
        first_image = dict(zip(reversed(keys), reversed(images), strict=True))
        missing = {}
        for key, image in first_image.items():
            if (held := self.held.get(key)) is None:
                missing[key] = image
            else:
                image[:] = held
        self.held.expect(later)
        self.held.release(served)

        if self.cache is not None and missing:
            absent = self.cache.read(missing)
            costs.frames_from_cache += len(missing) - len(absent)
            absent = absent and self.cache.fill_for({key: missing[key] for key in absent}, costs)
            missing = {key: missing[key] for key in absent}
        failures = self._decode(missing, self._worth_holding(later), costs)

        for key, image in zip(keys, images, strict=True):
            if image is not first_image[key]:
                image[:] = first_image[key]
        costs.frames_used += len(keys)
        costs.pixels_s += time.perf_counter() - since
        return failures

    def _worth_holding(self, later: list[int]) -> set[int]:
        if self.cache is not None and not self.cache.is_full:
            return set()
        awaited = {key for key in later if self.held.is_awaited(key)}
        if self.cache is not None and awaited:
            return set(self.cache.absent(np.array(list(awaited))).tolist())
        return awaited

    def _decode(self, missing: dict[int, Image], to_hold: set[int], costs: Costs) -> dict[int, VideoError]:
        failures: dict[int, VideoError] = {}
        if not missing and not to_hold:
            return failures
        for key, image in self._renderer.render(np.array(list({*missing, *to_hold})), missing, costs):
            if isinstance(image, VideoError):
                failures[key] = image
            elif key in to_hold:
                self.held.hold(key, image.copy() if key in missing else image)
        return failures
