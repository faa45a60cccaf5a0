"""Plans to finished samples or batches, through a dataset's transforms, with the last steps left to whoever asks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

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
Leaves = Literal["nothing", "tail", "draws"]
"""What a reader leaves to `Finish`: the tail, which then runs on a device; or all that needs the global generators."""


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
        samples, finish = self._begin_samples(reader, plan, is_seeded)
        with reader.costs.transforming():
            return finish(samples) if finish else samples

    def batch(
        self, reader: BatchReader, plan: BatchPlan, wants_samples: bool, leaves: Leaves
    ) -> tuple[Batch | list[Any], Finish | None]:
        """A batch, or samples that are still to be collated, and what is left to do to either."""
        if wants_samples or self._opaque:
            begun, finish = self._begin_samples(reader, plan, is_seeded=True)
        elif self.recipe is None:
            return reader.batch(plan), None
        else:
            begun, rest = self.recipe.begin(reader, plan, is_seeded=True, wants_samples=False)
            seeds = self._members.seeds(plan.seed).tolist()
            if leaves == "tail":
                with reader.costs.transforming():
                    return rest.but_for_the_tail(begun, seeds)
            finish = partial(rest.whole_batch, seeds=seeds)
        if leaves == "draws" or finish is None:
            return begun, finish
        with reader.costs.transforming():
            return finish(begun), None

    def _begin_samples(self, reader: BatchReader, plan: BatchPlan, is_seeded: bool) -> tuple[list[Any], Finish | None]:
        if not self.transforms or not len(plan):
            return self._grouped(reader.samples(plan)), None
        if self.recipe is None:
            samples, rest = reader.samples(plan), None
        else:
            samples, rest = self.recipe.begin(reader, plan, is_seeded, wants_samples=True)
        return samples, partial(self._finished, rest, self._members.seeds(plan.seed).tolist() if is_seeded else None)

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
