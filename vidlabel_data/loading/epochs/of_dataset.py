"""One dataset's epochs. Those of an order version from before its samples were corrected draw from the old ones."""

from functools import cached_property
from typing import Any

from vidlabel_data.config.options import OrderOptions
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.loading.position import VERSION_KEY
from vidlabel_data.sampling.draws import Weights
from vidlabel_data.sampling.epoch import CORRECTS_SAMPLES, Epoch, version_of_draws
from vidlabel_data.sampling.released import carried_over
from vidlabel_data.sampling.sample_class import weighting_classes
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.sampling.weights import resolve_weights, weights_digest


class DatasetEpochs:
    def __init__(self, dataset: VideoDataset, options: OrderOptions, per_sample: Any) -> None:
        self._dataset, self._options, self._per_sample = dataset, options, per_sample
        self._weights, by_class = None, options.balance or options.weights
        if by_class or per_sample is not None:
            classes = dataset.sample_classes if by_class else None
            if released := dataset.as_released:
                per_sample = carried_over(per_sample, released[1], dataset.samples)
            self._weights = resolve_weights(dataset.selection, dataset.samples, classes, options, per_sample)

    def size(self, version: int) -> int:
        return len(self._samples(version))

    def is_released(self, version: int) -> bool:
        return version < CORRECTS_SAMPLES and self._dataset.as_released is not None

    def fingerprint(self, version: int) -> dict[str, Any]:
        """It names the first order version that draws alike."""
        weights = self._weights_in(version)
        first = version_of_draws(self._samples(version), self._options, weights)
        is_corrected = self._dataset.as_released is not None and not self.is_released(version)
        run = {VERSION_KEY: CORRECTS_SAMPLES if is_corrected else first} | self._dataset.fingerprint
        return run | ({"weights": weights_digest([weights])} if weights else {})

    def epoch(self, number: int, version: int) -> Epoch:
        return Epoch(self._samples(version), self._options, self._weights_in(version), number, version)

    def _samples(self, version: int) -> Samples:
        released = self._dataset.as_released
        return released[1] if released and self.is_released(version) else self._dataset.samples

    def _weights_in(self, version: int) -> Weights | None:
        return self._released_weights if self._weights and self.is_released(version) else self._weights

    @cached_property
    def _released_weights(self) -> Weights:
        released, options = self._dataset.as_released, self._options
        assert released is not None
        classes = weighting_classes(*released) if options.balance or options.weights else None
        per_sample = carried_over(self._per_sample, self._dataset.samples, released[1])
        return resolve_weights(*released, classes, options, per_sample)
