"""An `Augment` as a loader runs it: a head that is folded into reading, a middle for each sample, and a tail."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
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
from vidlabel_data.augment.steps import as_step
from vidlabel_data.augment.tail import Draws, split_tail
from vidlabel_data.batches.collation import Sample
from vidlabel_data.batches.fields import FIELDS, Values
from vidlabel_data.batches.reader import BatchReader
from vidlabel_data.batches.targets import Targets
from vidlabel_data.intervals import Ints
from vidlabel_data.sampling.plan import BatchPlan


@dataclass(frozen=True)
class Begun:
    """Samples whose head is done."""

    values: dict[str, Values]
    targets: Targets
    moves: Moves
    tail_draws: Sequence[Draws] | None  # if they had to be taken before the samples were read


class Recipe:
    def __init__(self, augment: Augment, image_sizes: Ints, has_masks: bool) -> None:
        self._augment = augment
        self.head, rest = split_head(list(_flat(augment.transforms)), image_sizes)
        self.middle, self.tail = split_tail(rest)
        self._steps = [as_step(transform) for transform in self.middle]
        # Masks are resampled one sample at a time in any case.
        self.works_on_batches = not self.middle and not has_masks

    def begin(self, reader: BatchReader, plan: BatchPlan, is_seeded: bool, as_one: bool) -> Begun:
        """Read the plan through the head. Without seeds the draws are the global generator's, sample by sample."""
        fold, tail_draws = self.head.draw, None
        if not is_seeded and self.head.is_random:
            parts, tail_draws = [], None if self.middle else []
            for size in reader.image_sizes(plan.start):
                parts.append(self.head.draw_next(size))
                if tail_draws is not None:
                    tail_draws.append(self._draw_tail(parts[-1].windows.size[0]))
            fold = lambda sizes, seeds: Moves.joined(parts)  # noqa: E731
        values, targets, moves = reader.read(plan, as_one, fold)
        assert moves is not None
        if self.works_on_batches and moves.has_moved.any():
            with reader.costs.transforming():
                values = self._moved(values, targets, moves)
        return Begun(values, targets, moves, tail_draws)

    def go_on(self, begun: Begun, row: int, sample: Sample, key: str) -> tuple[Sample, Draws]:
        """One sample through the middle, and its draws for the tail. The global generators must be at its seed."""
        skip(int(begun.moves.words_owed[row]))
        if not self.works_on_batches:
            augmented = reduce(lambda x, step: step(x), self._steps, Augmented(sample, key, begun.moves.warp(row)))
            sample = sample | augmented.labels(self._augment.min_visibility) | {key: augmented.pixels}
        return sample, self.tail.draw(sample[key].shape) if begun.tail_draws is None else begun.tail_draws[row]

    def tail_draws(self, begun: Begun, row: int) -> Draws:
        """As from `go_on`, for a recipe that works on batches."""
        skip(int(begun.moves.words_owed[row]))
        return self._draw_tail(begun.moves.windows.size[row])

    def _draw_tail(self, size: Ints) -> Draws:
        return self.tail.draw((3, int(size[1]), int(size[0])))

    def _moved(self, values: dict[str, Values], targets: Targets, moves: Moves) -> dict[str, Values]:
        length, min_visibility = targets.samples.length, self._augment.min_visibility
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
        return {name: x[keep] if FIELDS[name].axis == "object" else x for name, x in (values | moved).items()}


def _flat(transforms: Iterable[Any]) -> Iterator[Any]:
    for transform in transforms:
        yield from _flat(transform.transforms) if type(transform) is v2.Compose else [transform]
