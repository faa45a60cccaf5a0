"""Plans to finished samples or batches, through a dataset's transforms, with the last steps left to whoever asks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from vidlabel_data.augment.augment import Augment
from vidlabel_data.augment.seeding import under_seeds
from vidlabel_data.batches.collation import Batch, Sample
from vidlabel_data.batches.reader import BatchReader
from vidlabel_data.intervals import slices
from vidlabel_data.sampling.groups.members import Members
from vidlabel_data.sampling.plan import BatchPlan
from vidlabel_data.selection.selection import Selection

if TYPE_CHECKING:
    from vidlabel_data.augment.recipe import Recipe, Rest

Transform = Callable[[Sample], Sample]
Finish = Callable[[Any], Any]


class Pipeline:
    """With `together`, each entry of a list of samples is a group: the list of its members."""

    def __init__(self, transforms: Sequence[Transform], selection: Selection, members: Members) -> None:
        self._members, self._has_groups = members, selection.options.together is not None
        self.transforms, self._opaque = tuple(transforms), tuple(transforms)
        self.recipe: Recipe | None = None
        # A subclass may do anything, and under another default type torchvision draws other numbers.
        if transforms and type(first := transforms[0]) is Augment and torch.get_default_dtype() is torch.float32:
            from vidlabel_data.augment import recipe

            sizes = np.unique(selection.views.geometry.image_size, axis=0)
            self.recipe, self._opaque = recipe.Recipe(first, sizes, selection.options), self.transforms[1:]

    def samples(self, reader: BatchReader, plan: BatchPlan, is_seeded: bool) -> list[Any]:
        """Without seeds, the transforms draw from the global generators."""
        recipe = self.recipe
        if self._has_groups and not is_seeded and (self.transforms or self._members.is_random):
            # One draw for each group, so that its members are read at once and can have the same transforms.
            seeds = torch.empty(len(plan), dtype=torch.int64, device="cpu").random_().numpy().view(np.uint64)
            plan, is_seeded = replace(plan, seed=seeds), True
        if len(plan) > 1 and not is_seeded and recipe and recipe.head.is_random and (recipe.middle or self._opaque):
            # Each crop is drawn after all the draws for the sample before, which cannot be told without running them.
            alone = (BatchPlan.of_rows([(plan, row)]) for row in range(len(plan)))
            return [self.samples(reader, one, is_seeded)[0] for one in alone]
        if not self.transforms or not len(plan):
            return self._grouped(reader.samples(plan))
        samples, rest = recipe.begin(reader, plan, is_seeded, True) if recipe else (reader.samples(plan), None)
        with reader.costs.transforming():
            return self._finished(rest, self._members.seeds(plan.seed).tolist() if is_seeded else None, samples)

    def batch(
        self, reader: BatchReader, plan: BatchPlan, wants_samples: bool, leaves_tail: bool
    ) -> tuple[Batch | list[Any], Finish | None]:
        """A batch, or samples that are still to be collated, and the tail if that may be left to a device."""
        if wants_samples or self._opaque:
            return self.samples(reader, plan, is_seeded=True), None
        if self.recipe is None:
            return reader.batch(plan), None
        begun, rest = self.recipe.begin(reader, plan, is_seeded=True, wants_samples=False)
        with reader.costs.transforming():
            batch, tail = rest.but_for_the_tail(begun, self._members.seeds(plan.seed).tolist())
            return (batch, tail) if leaves_tail or tail is None else (tail(batch), None)

    def _finished(self, rest: "Rest | None", seeds: list[int] | None, samples: list[Sample]) -> list[Any]:
        def finished(row: int) -> Sample:
            is_padding = samples[row]["is_padding"]
            sample = rest.finished(samples[row], row) if rest else samples[row]
            for transform in self._opaque:
                sample = transform(sample)
            if seeds is not None and isinstance(sample, dict):  # else evaluation would count the repeats
                sample.setdefault("is_padding", is_padding)
            return sample

        return self._grouped(under_seeds(finished, range(len(samples)), seeds))

    def _grouped(self, samples: list[Sample]) -> list[Any]:
        return [samples[part] for part in slices(len(samples), self._members.count)] if self._has_groups else samples
