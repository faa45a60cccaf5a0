"""What a mixture's parts draw in each epoch, under a loader's options."""

from typing import Any

import numpy as np

from vidlabel_data.config.options import OrderOptions
from vidlabel_data.errors import ConfigError, warn
from vidlabel_data.loading.mixing.mixture import Mixture
from vidlabel_data.loading.position import VERSION_KEY
from vidlabel_data.sampling.draws import Weights
from vidlabel_data.sampling.epoch import MIXES_DATASETS
from vidlabel_data.sampling.mixed import MixedEpoch, apportioned
from vidlabel_data.sampling.weights import resolve_weights, weights_digest
from vidlabel_data.selection.classes import check_labels


class MixtureEpochs:
    """`balance` and `weights` act inside each part, which keeps its share."""

    def __init__(self, mixture: Mixture, options: OrderOptions, per_sample: Any) -> None:
        if (options.order_version or MIXES_DATASETS) < MIXES_DATASETS:
            raise ConfigError(f"A mix has no order of version {options.order_version}. Leave order_version out.")
        self._mixture, self._options = mixture, options
        self._counts = apportioned(mixture.shares, options.samples_per_epoch or len(mixture)).tolist()
        if unseen := [at for at, share in enumerate(mixture.shares) if share and not self._counts[at]]:
            warn(f"Part {unseen[0]} of the mix has too small a share for one sample an epoch. Raise its weight.")
        if per_sample is not None and np.shape(per_sample) != (len(mixture),):
            raise ConfigError(f"weights must be a dict by class, or a number for each of the {len(mixture)} samples.")
        check_labels(list(options.weights or ()), mixture.class_names, "weights")
        self._weights: list[Weights | None] = []
        for at, part in enumerate(mixture.parts):
            own = None if per_sample is None else per_sample[mixture.first_index[at] : mixture.first_index[at + 1]]
            by_name = {name: x for name, x in (options.weights or {}).items() if name in part.class_names}
            classes = part.sample_classes if options.balance or by_name else None
            if self._counts[at] and (classes is not None or own is not None):
                own_options = options.model_copy(update={"weights": by_name})
                self._weights.append(resolve_weights(part.selection, part.samples, classes, own_options, own))
            else:
                self._weights.append(None)

    def size(self, version: int) -> int:
        return len(self._mixture)

    def is_released(self, version: int) -> bool:
        return False

    def fingerprint(self, version: int) -> dict[str, Any]:
        weights = [x for x in self._weights if x is not None]
        run = {VERSION_KEY: MIXES_DATASETS} | self._mixture.fingerprint
        return run | ({"weights": weights_digest(weights)} if weights else {})

    def epoch(self, number: int, version: int) -> MixedEpoch:
        samples = [part.samples for part in self._mixture.parts]
        return MixedEpoch(samples, self._counts, self._weights, self._options, number, version)
