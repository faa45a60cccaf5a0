"""Plans to finished samples or batches, through a dataset's transforms, with the last steps left to whoever asks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from vidlabel_data.augment.augment import Augment
from vidlabel_data.augment.seeding import under_seeds
from vidlabel_data.augment.tail import Draws, Tail
from vidlabel_data.batches.collation import Batch, Sample, as_batch, as_samples, collate
from vidlabel_data.batches.memory import for_sending
from vidlabel_data.batches.reader import BatchReader
from vidlabel_data.sampling.plan import BatchPlan
from vidlabel_data.selection.selection import Selection

if TYPE_CHECKING:
    from vidlabel_data.augment.recipe import Begun, Recipe

Transform = Callable[[Sample], Sample]
Finish = Callable[[Any], Any]
Leaves = Literal["nothing", "tail", "draws"]
"""What a reader leaves to `Finish`: the tail, which then runs on a device; or all that needs the global generators."""


class Pipeline:
    def __init__(self, transforms: Sequence[Transform], selection: Selection) -> None:
        self.transforms, self._opaque = tuple(transforms), tuple(transforms)
        self.recipe: Recipe | None = None
        if transforms and type(first := transforms[0]) is Augment:  # a subclass may do anything
            from vidlabel_data.augment import recipe

            sizes = np.unique(selection.views.geometry.image_size, axis=0)
            self.recipe, self._opaque = recipe.Recipe(first, sizes, selection.options.masks), self.transforms[1:]

    def samples(self, reader: BatchReader, plan: BatchPlan, is_seeded: bool) -> list[Sample]:
        """Without seeds, the transforms draw from the global generators."""
        recipe = self.recipe
        if len(plan) > 1 and not is_seeded and recipe and recipe.head.is_random and (recipe.middle or self._opaque):
            # Each crop is drawn after all the draws for the sample before, which cannot be told without running them.
            alone = (BatchPlan.alone(plan.index[[row]], plan.start[[row]]) for row in range(len(plan)))
            return [self.samples(reader, one, is_seeded)[0] for one in alone]
        samples, finish = self._begin_samples(reader, plan, is_seeded)
        with reader.costs.transforming():
            return finish(samples) if finish else samples

    def batch(
        self, reader: BatchReader, plan: BatchPlan, wants_samples: bool, leaves: Leaves
    ) -> tuple[Batch | list[Sample], Finish | None]:
        """A batch, or samples that are still to be collated, and what is left to do to either."""
        recipe = self.recipe
        if wants_samples or self._opaque:
            batch: Any
            batch, finish = self._begin_samples(reader, plan, is_seeded=True)
        elif recipe is None:
            return reader.batch(plan), None
        else:
            begun = recipe.begin(reader, plan, is_seeded=True, as_one=recipe.works_on_batches)
            form = as_batch if recipe.works_on_batches else as_samples
            batch = form(begun.values, begun.targets, reader.is_clip)
            draw = partial(_up_to_the_tail, recipe, begun, plan.seed.tolist(), _pixel_key(reader))
            if leaves == "tail":
                with reader.costs.transforming():
                    return draw(batch)
            finish = partial(_in_turn, draw)
        if leaves == "draws" or finish is None:
            return batch, finish
        with reader.costs.transforming():
            return finish(batch), None

    def _begin_samples(
        self, reader: BatchReader, plan: BatchPlan, is_seeded: bool
    ) -> tuple[list[Sample], Finish | None]:
        if not self.transforms or not len(plan):
            return reader.samples(plan), None
        begun = self.recipe and self.recipe.begin(reader, plan, is_seeded, as_one=False)
        samples = as_samples(begun.values, begun.targets, reader.is_clip) if begun else reader.samples(plan)
        return samples, partial(self._finish, begun, plan.seed.tolist() if is_seeded else None, _pixel_key(reader))

    def _finish(self, begun: "Begun | None", seeds: list[int] | None, key: str, samples: list[Sample]) -> list[Sample]:
        def finished(row: int) -> Sample:
            sample, is_padding = samples[row], samples[row]["is_padding"]
            if self.recipe and begun:
                sample, draws = self.recipe.go_on(begun, row, sample, key)
                sample[key] = self.recipe.tail.apply(sample[key][None], [draws])[0]
            for transform in self._opaque:
                sample = transform(sample)
            if seeds is not None and isinstance(sample, dict):  # else evaluation would count the repeats
                sample.setdefault("is_padding", is_padding)
            return sample

        return under_seeds(finished, range(len(samples)), seeds)


def _up_to_the_tail(
    recipe: "Recipe", begun: "Begun", seeds: list[int], key: str, batch: Any
) -> tuple[Batch, Finish | None]:
    draws, rows = None, range(len(seeds))
    if not recipe.works_on_batches:
        samples, draws = zip(*under_seeds(lambda x: recipe.go_on(begun, x, batch[x], key), rows, seeds), strict=True)
        batch = collate(samples)
    elif recipe.tail.is_random:
        draws = under_seeds(partial(recipe.tail_draws, begun), rows, seeds, torch_alone=True)
    return batch, partial(_run_tail, recipe.tail, draws, key) if recipe.tail else None


def _in_turn(draw: Callable[[Any], tuple[Batch, Finish | None]], batch: Any) -> Any:
    batch, finish = draw(batch)
    return finish(batch) if finish else batch


def _run_tail(tail: Tail, draws: Sequence[Draws] | None, key: str, batch: Batch) -> Batch:
    batch[key] = tail.apply(batch[key], draws, for_sending)
    return batch


def _pixel_key(reader: BatchReader) -> str:
    return "video" if reader.is_clip else "image"
