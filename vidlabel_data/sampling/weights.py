"""The weight of each sample in an epoch's draws."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vidlabel_data.config.options import OrderOptions
from vidlabel_data.errors import ConfigError, some, warn
from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.sampling.draws import Weights
from vidlabel_data.sampling.sample_class import pieces_of_one_class
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.classes import check_labels
from vidlabel_data.selection.selection import Selection


def take_sample_weights(values: dict[str, Any]) -> Any:
    """Remove `weights` from the options if it is one number per sample, which is no value for a config."""
    return None if isinstance(values.get("weights"), Mapping) else values.pop("weights", None)


def weights_digest(weights: Sequence[Weights]) -> str:
    return hashlib.sha256(b"".join(x.values.tobytes() for x in weights)).hexdigest()[:12]


def resolve_weights(
    selection: Selection, samples: Samples, classes: Ints | None, options: OrderOptions, per_sample: Any
) -> Weights:
    """The product of the user's weights and the class balance. `classes` are the samples', if classes count."""
    if not options.shuffle:
        raise ConfigError("balance and weights draw at random, so they need shuffle=True.")
    try:
        own = np.ones(len(samples)) if per_sample is None else np.asarray(per_sample).astype(np.float64)
    except (TypeError, ValueError, RuntimeError):
        raise ConfigError(f"weights is {per_sample!r:.80}. Give a dict by class, or a number per sample.") from None
    if own.shape != (len(samples),):
        raise ConfigError(f"weights has the shape {own.shape}. Give one for each of the {len(samples)} samples.")

    weights = in_use = Weights(own)
    if classes is not None:
        names, by_name = list(selection.classes.names), options.weights or {}
        check_labels(list(by_name), names, "weights")
        by_class = np.array([*(by_name.get(name, 1.0) for name in names), 1.0])  # -1 takes the last

        def weighted(values: Floats, share: Floats, classes: Ints) -> Floats:
            if options.balance:
                share = share / np.bincount(classes + 1, share)[classes + 1]
            return np.asarray(values * share * by_class[classes])

        weights = in_use = Weights(weighted(own, np.ones(len(own)), classes), classes)
        if (pieces := pieces_of_one_class(selection, samples, classes)) is not None:
            classes = pieces.classes
            in_use = Weights(weighted(own[pieces.sample], pieces.share, classes), classes)
            weights = weights._replace(by_piece=(pieces, in_use))
        if idle := sorted(by_name.keys() - {names[x] for x in np.unique(classes) if x >= 0}):
            warn(
                f"weights has no effect for {some(idle)}: no sample has that class. Samples go by their markers if "
                "there are any; to weight by objects, give the dataset classes='objects'."
            )
    if not (np.isfinite(in_use.values).all() and in_use.values.min() >= 0 and in_use.values.max() > 0):
        raise ConfigError("weights must be finite and not negative, and above 0 for at least one sample.")
    return weights
