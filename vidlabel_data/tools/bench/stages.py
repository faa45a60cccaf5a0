"""Where each transform of a dataset's augmentation runs."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from vidlabel_data.loading.datasets import VideoDataset


@dataclass(frozen=True)
class Stages:
    """The transforms' names, in their order."""

    folded: list[str] = field(default_factory=list)  # into one resampling
    one_by_one: list[str] = field(default_factory=list)
    on_batches: list[str] = field(default_factory=list)  # the tail, which `device` takes from the workers
    could_fold: list[str] = field(default_factory=list)  # those of `one_by_one` that only stand too late


def stages_of(dataset: VideoDataset) -> Stages:
    if (recipe := dataset.pipeline.recipe) is None:
        return Stages()
    from vidlabel_data.augment.head.head import split_head

    sizes = np.unique(dataset.selection.views.geometry.image_size, axis=0)
    head, middle = recipe.head.transforms, recipe.middle
    could_fold = [x for x in middle[1:] if len(split_head([*head, x], sizes)[0].transforms) > len(head)]
    return Stages(*map(_names, (head, middle, recipe.tail.transforms, could_fold)))


def _names(transforms: Iterable[object]) -> list[str]:
    return [type(transform).__name__ for transform in transforms]
