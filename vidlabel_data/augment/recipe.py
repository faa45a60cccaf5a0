"""An `Augment` as a loader runs it: a head that is folded into reading, a middle for each sample, and a tail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torchvision.transforms import v2

from vidlabel_data.augment.augment import Augment
from vidlabel_data.augment.augmented import Augmented
from vidlabel_data.augment.head.chance import skip
from vidlabel_data.augment.head.head import split_head
from vidlabel_data.augment.head.moves import Moves
from vidlabel_data.augment.head.window_warp import WindowWarp
from vidlabel_data.augment.labels import is_visible, move_labels, moving_names
from vidlabel_data.augment.seeding import under_seeds
from vidlabel_data.augment.steps import as_step
from vidlabel_data.augment.tail import Draws, Tail, split_tail
from vidlabel_data.batches.collation import Batch, Sample, as_batch, as_samples, collate
from vidlabel_data.batches.fields import FIELDS, Values, axis_of
from vidlabel_data.batches.memory import for_sending
from vidlabel_data.batches.reader import BatchReader
from vidlabel_data.batches.targets import Targets
from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.intervals import Ints
from vidlabel_data.sampling.plan import BatchPlan
from vidlabel_data.video.pixel_kinds import PIXEL_KINDS


class Recipe:
    def __init__(self, augment: Augment, image_sizes: Ints, options: DatasetOptions) -> None:
        self.augment, kind = augment, PIXEL_KINDS[options.pixels]
        # Without pixels, the draws are those for RGB.
        self.has_pixels, self.channels = kind.channels > 0, kind.channels or 3
        self.head, rest = split_head(list(_flat(augment._as_given)), image_sizes, kind)
        self.middle, self.tail = split_tail(rest)
        self.steps = [as_step(transform) for transform in self.middle]
        # Masks are resampled one sample at a time in any case.
        self.works_on_batches = not self.middle and not options.masks

    def begin(self, reader: BatchReader, plan: BatchPlan, is_seeded: bool, wants_samples: bool) -> tuple[Any, "Rest"]:
        """The plan's samples after the head, as a batch if that will do, and what is left to do to them."""
        as_one = self.works_on_batches and not wants_samples
        drawn, tail_draws = (None, None) if is_seeded or not self.head.is_random else self._draw_next(reader, plan)
        values, targets, moves = reader.read(plan, as_one, self.head.draw if drawn is None else lambda *_: drawn)
        assert moves is not None
        if self.works_on_batches and moves.has_moved.any():
            with reader.costs.transforming():
                values = self._moved(values, targets, moves)
        begun = (as_batch if as_one else as_samples)(values, targets, reader.is_clip)
        key = ("video" if reader.is_clip else "image") if self.has_pixels else None
        return begun, Rest(self, moves, key, tail_draws)

    def _draw_next(self, reader: BatchReader, plan: BatchPlan) -> tuple[Moves, list[Draws] | None]:
        """From the global generator, which serves each sample's tail before the next one's head."""
        parts, tail_draws = [], []
        for size in reader.image_sizes(plan.start):
            parts.append(self.head.draw_next(size))
            if not self.middle:
                tail_draws.append(self.tail.draw(parts[-1].shape(0, self.channels)))
        return Moves.joined(parts), tail_draws or None

    def _moved(self, values: dict[str, Values], targets: Targets, moves: Moves) -> dict[str, Values]:
        length, min_visibility = targets.samples.length, self.augment.min_visibility
        sample_of = {
            "sample": np.arange(len(targets.index)),
            "frame": np.arange(len(targets.keys)) // length,
            "object": targets.object_frame // length,
        }
        labels = {name: np.asarray(values[name], FIELDS[name].dtype) for name in moving_names(values)}
        moved, shares = move_labels(
            labels, values.get("keypoint_flip"), lambda axis: WindowWarp(moves, sample_of[axis], min_visibility)
        )
        for name, after in moved.items():
            is_still = ~moves.has_moved[sample_of[FIELDS[name].axis]]
            after[is_still] = labels[name][is_still]
        keep = is_visible(shares, min_visibility) | ~moves.has_moved[sample_of["object"]]
        targets.keep_objects(keep)
        return {name: x[keep] if axis_of(name) == "object" else x for name, x in (values | moved).items()}


@dataclass(frozen=True)
class Rest:
    """The middle and the tail of some samples whose head is done."""

    recipe: Recipe
    moves: Moves
    pixel_key: str | None
    tail_draws: Sequence[Draws] | None  # if they had to be taken before the samples were read

    def finished(self, sample: Sample, row: int) -> Sample:
        """It draws from the global generators."""
        sample, draws = self._up_to_the_tail(sample, row)
        if self.pixel_key is None:
            return sample
        return sample | {self.pixel_key: self.recipe.tail.apply(sample[self.pixel_key][None], [draws])[0]}

    def but_for_the_tail(self, begun: Any, seeds: Sequence[int]) -> tuple[Batch, Callable[[Batch], Batch] | None]:
        """The batch, and its tail with each sample's draws, which can be sent to another process."""
        tail, rows, draws = self.recipe.tail, range(len(seeds)), None
        if not self.recipe.works_on_batches:
            results = under_seeds(lambda row: self._up_to_the_tail(begun[row], row), rows, seeds)
            begun, draws = collate([sample for sample, _ in results]), [drawn for _, drawn in results]
        elif tail.is_random and (draws := tail.draw_seeded(seeds, self.moves.words_owed, self.recipe.channels)) is None:
            draws = under_seeds(lambda row: self._up_to_the_tail({}, row)[1], rows, seeds, torch_alone=True)
        return begun, partial(_run_tail, tail, draws, self.pixel_key) if tail and self.pixel_key else None

    def _up_to_the_tail(self, sample: Sample, row: int) -> tuple[Sample, Draws]:
        recipe, shape = self.recipe, self.moves.shape(row, self.recipe.channels)
        skip(int(self.moves.words_owed[row]))
        if not recipe.works_on_batches:
            augmented = Augmented(sample, self.pixel_key, self.moves.warp(row))
            for step in recipe.steps:
                augmented = step(augmented)
            sample = augmented.result(recipe.augment.min_visibility)
            shape = tuple(augmented.pixels.shape)
        return sample, recipe.tail.draw(shape) if self.tail_draws is None else self.tail_draws[row]


def _run_tail(tail: Tail, draws: Sequence[Draws] | None, key: str, batch: Batch) -> Batch:
    batch[key] = tail.apply(batch[key], draws, for_sending)
    return batch


def _flat(transforms: Iterable[Any]) -> Iterator[Any]:
    for transform in transforms:
        yield from _flat(transform.transforms) if type(transform) is v2.Compose else [transform]
