"""Fill the frame cache ahead of training."""

from dataclasses import dataclass

import numpy as np

from vidlabel_data.errors import ConfigError
from vidlabel_data.loading.costs import Costs
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.sampling.runs import Runs
from vidlabel_data.tools.in_workers import OnProgress, in_workers


@dataclass(frozen=True)
class Filled:
    frames_decoded: int
    images_absent: int  # for want of room, or because their frames cannot be read


class CacheFilling:
    """One rank's share of a dataset's runs. Runs that are there already are only checked, so it resumes."""

    def __init__(self, dataset: VideoDataset, rank: int = 0, ranks: int = 1) -> None:
        if dataset.fetcher.pixels.cache is None:
            raise ConfigError("The config has no cache. Add `cache: FOLDER` to it.")
        self._cache, self._runs = dataset.fetcher.pixels.cache, Runs(dataset.samples, dataset.selection.lengths)
        sizes = self._runs.bytes_used()
        self.total_bytes = int(sizes.sum())
        self.share: list[int] = np.flatnonzero(sizes)[rank::ranks].tolist()

    def run(self, workers: int | None, progress: OnProgress) -> Filled:
        results = list(in_workers(self._fill, self.share, workers, progress))
        return Filled(sum(x.frames_decoded for x in results), sum(x.images_absent for x in results))

    def _fill(self, run: int) -> Filled:
        costs = Costs()
        self._cache.fill(run, costs)
        return Filled(costs.frames_decoded, len(self._cache.absent(self._runs.keys_in(run))))
