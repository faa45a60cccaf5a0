"""The weight of each sample in an epoch's draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vidlabel_data.errors import ConfigError, some, warn
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.sampling.draws import Weights, balancing_weights
from vidlabel_data.selection.classes import check_labels
from vidlabel_data.selection.options import OrderOptions


def take_sample_weights(values: dict[str, Any]) -> Any:
    """Remove `weights` from the options if it is one number per sample, which is no value for a config."""
    return None if isinstance(values.get("weights"), Mapping) else values.pop("weights", None)


def resolve_weights(dataset: VideoDataset, options: OrderOptions, per_sample: Any) -> Weights | None:
    """The product of the class balance and the user's weights; None if all samples are alike."""
    if per_sample is None and not options.balance and not options.weights:
        return None
    if not options.shuffle:
        raise ConfigError("balance and weights draw at random, so they need shuffle=True.")
    try:
        weights = np.ones(len(dataset)) if per_sample is None else np.asarray(per_sample).astype(np.float64)
    except (TypeError, ValueError):
        raise ConfigError(f"weights is {per_sample!r:.80}. Give a dict by class, or a number per sample.") from None
    if weights.shape != (len(dataset),):
        raise ConfigError(f"weights has the shape {weights.shape}. Give one for each of the {len(dataset)} samples.")
    if options.balance:
        weights *= balancing_weights(dataset.sample_classes)
    if options.weights:
        check_labels(list(options.weights), dataset.class_names, "weights")
        drawn_by = {dataset.selection.classes.names[x] for x in np.unique(dataset.sample_classes) if x >= 0}
        if idle := sorted(options.weights.keys() - drawn_by):
            warn(
                f"weights has no effect for {some(idle)}: no sample has that class. Samples go by their markers if "
                "there are any; to weight by objects, give the dataset classes='objects'."
            )
        by_class = [options.weights.get(name, 1.0) for name in dataset.class_names]
        weights *= np.array([*by_class, 1.0])[dataset.sample_classes]
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ConfigError("weights must be finite and not negative, and above 0 for at least one sample.")
    return Weights(weights, dataset.sample_classes if options.balance or options.weights else None)
