"""Fill the frame cache ahead of training."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vidlabel_data.frames.cache.base import Cache, cache_folder
from vidlabel_data.frames.cache.formats import open_cache
from vidlabel_data.frames.costs import Costs
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.tools.in_workers import OnProgress, in_workers


@dataclass(frozen=True)
class Filled:
    frames_decoded: int
    images_absent: int  # for want of room, or because their frames cannot be read


class CacheFilling:
    """One rank's share of a dataset's chunks. Those that are there already are only checked, so it resumes."""

    def __init__(self, dataset: VideoDataset, rank: int = 0, ranks: int = 1) -> None:
        self._dataset, self._folder, self._costs = dataset, cache_folder(dataset.selection.options), Costs()
        cache = self._open(Costs())  # not kept: it may hold decoders, and this object goes to workers
        self.total_bytes, sizes = cache.bytes_needed(), cache.chunks.bytes_used()
        self.share: list[int] = np.flatnonzero(sizes)[rank::ranks].tolist()

    def run(self, workers: int | None, progress: OnProgress) -> Filled:
        results = list(in_workers(self._fill, self.share, workers, progress))
        return Filled(sum(x.frames_decoded for x in results), sum(x.images_absent for x in results))

    def _open(self, costs: Costs) -> Cache:
        return open_cache(self._folder, self._dataset.selection, self._dataset.samples, costs)

    @cached_property
    def _cache(self) -> Cache:
        return self._open(self._costs)

    def _fill(self, chunk: int) -> Filled:
        self._cache.fill(chunk)
        return Filled(self._costs.take().frames_decoded, len(self._cache.absent(self._cache.chunks.keys_in(chunk))))
