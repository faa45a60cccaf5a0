"""The epoch's order as a torch batch sampler."""

import hashlib
import inspect
import secrets
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from torch.utils.data import DistributedSampler, Sampler

from vidlabel_data.errors import ConfigError, warn
from vidlabel_data.loading.accelerate_hooks import refuse_wrapping
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.loading.keys import Key, Later, Pass
from vidlabel_data.loading.progress import Progress
from vidlabel_data.loading.ranks import find_rank
from vidlabel_data.loading.weights import resolve_weights, take_sample_weights
from vidlabel_data.sampling.epoch import Epoch, Lane, Leg
from vidlabel_data.sampling.lanes import Layout
from vidlabel_data.sampling.report import OrderReport, report_on
from vidlabel_data.selection.intervals import Bools, Ints
from vidlabel_data.selection.options import OrderOptions


class BatchSampler:
    """The order of `make_loader`, for a `DataLoader` of your own.

    The options are those of `OrderOptions`. Give the `DataLoader` the same `num_workers`: with another number
    the samples are the same, but runs are decoded more than once. Each iteration is a new epoch, unless
    `set_epoch` names one. The rank is found at that time, unless `rank` and `world_size` are given.
    """

    dataset: VideoDataset
    given_rank: tuple[int, int] | None

    def __init__(
        self, dataset: VideoDataset, *, rank: int | None = None, world_size: int | None = None, **options: Any
    ) -> None:
        if isinstance(dataset, EpochRelay):
            # To predict, Lightning remakes a batch sampler from its `sampler`, with drop_last off.
            former = dataset.order
            dataset, (rank, world_size) = former.dataset, former.given_rank or (None, None)
            options = former._given_options | options
        elif isinstance(dataset, Sampler):
            raise ConfigError(
                f"A {type(dataset).__name__} cannot be put into this order, as Lightning tries for a DataLoader of "
                "your own and for overfit_batches. Use vd.make_loader, and to overfit, limit_train_batches with "
                "shuffle=False."
            )
        if not isinstance(dataset, VideoDataset):
            raise ConfigError(
                f"This needs a FrameDataset or a ClipDataset, not a {type(dataset).__name__}. Select with their "
                "options (videos, views, fraction), or use a stock DataLoader with collate_fn=vd.collate."
            )
        if (rank, world_size) != (None, None) and not (
            isinstance(rank, int | np.integer) and isinstance(world_size, int | np.integer) and 0 <= rank < world_size
        ):
            raise ConfigError(
                f"rank is {rank!r} and world_size is {world_size!r}. Give two integers, with 0 <= rank < world_size."
            )
        self._given_options: dict[str, Any] = dict(options)
        per_sample = take_sample_weights(options)
        self.dataset, self.options = dataset, OrderOptions.parse(options, type(self).__name__)
        self._weights = resolve_weights(dataset, self.options, per_sample)
        self.given_rank = None if rank is None or world_size is None else (rank, world_size)
        self.batch_size, self.drop_last = self.options.batch_size, self.options.drop_last
        self.progress = Progress()
        self.steps_in_leg = 0
        self.sampler = EpochRelay(self)
        if not len(self):
            raise ConfigError(
                f"drop_last leaves no batch: an epoch has {self.samples_per_epoch} samples, and one step takes "
                f"{self.layout.ranks * self.options.batch_size}. Lower batch_size."
            )

    @property
    def samples_per_epoch(self) -> int:
        return self.options.samples_per_epoch or len(self.dataset)

    @property
    def rank(self) -> int:
        return (self.given_rank or find_rank())[0]

    @property
    def layout(self) -> Layout:
        options, ranks = self.options, (self.given_rank or find_rank())[1]
        if options.shuffle == "uniform":  # it holds nothing, so neither workers nor memory shape it
            return Layout(ranks, 1, options.batch_size, 1, options.drop_last)
        return Layout(ranks, max(options.num_workers, 1), options.batch_size, int(options.memory), options.drop_last)

    @property
    def has_padding(self) -> bool:
        """Whether an epoch repeats samples, on any rank, to give all ranks equal steps."""
        return not self.drop_last and self.samples_per_epoch % self.layout.ranks > 0

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        """What decides each epoch's draws, under any layout."""
        draws = self.options.model_dump(include={"shuffle", "seed", "samples_per_epoch"}, exclude_defaults=True)
        if self._weights is not None:
            draws["weights"] = hashlib.sha256(self._weights.values.tobytes()).hexdigest()[:12]
        return self.dataset.fingerprint | draws

    def set_epoch(self, epoch: int) -> None:
        if epoch < 0:
            raise ConfigError(f"The epoch is {epoch}, but epochs count from 0.")
        self.progress = self.progress.named(int(epoch))

    def skip_to(self, epoch: int, step: int) -> None:
        if epoch < 0 or not 0 <= step <= len(self):
            raise ConfigError(
                f"Cannot skip to step {step} of epoch {epoch}: both count from 0, and an epoch has {len(self)} steps."
            )
        self.progress = Progress(int(epoch), [Leg(self.layout, int(step))], finished=step == len(self))

    def report(self) -> OrderReport:
        """How well this rank's share of the current epoch mixes, and what it costs to decode."""
        epoch, layout = self._epoch(self.progress), self.layout
        lanes = list(epoch.lanes(layout, epoch.line(layout), self.rank))
        return report_on(lanes, self.dataset.samples.footage, layout.batch_size)

    def __len__(self) -> int:
        return self.layout.steps(self.samples_per_epoch)

    def __iter__(self) -> Iterator[list[Key]]:
        # A generator: DataLoader makes iterators that it never starts, and those must not cost an epoch.
        layout = self.layout
        refuse_wrapping(inspect.currentframe(), layout.ranks)
        self.progress = progress = self.progress.begun(layout)
        if progress.finished:
            return
        epoch, done = self._epoch(progress), progress.legs[-1].steps
        line = epoch.line(layout, progress.legs[:-1])
        self.steps_in_leg, this_pass = layout.steps(len(line)), Pass(secrets.randbits(63), layout.memory)
        if (beyond := progress.steps - done + self.steps_in_leg - len(self)) > 0:
            warn(
                f"After the change of ranks or batch size, this epoch takes {beyond} more steps than len(loader). "
                "A loop that stops at that count, as Lightning's does, leaves them out: change at an epoch's end."
            )
        taken = [layout.taken(done, worker) for worker in range(layout.workers)]
        lanes = [
            _batches(epoch, *turns, layout.batch_size, this_pass)
            for turns in map(_turns_left, epoch.lanes(layout, line, self.rank), taken)
        ]
        del line
        for step in range(done, self.steps_in_leg):
            yield next(lanes[step % layout.workers])

    def _epoch(self, progress: Progress) -> Epoch:
        return Epoch(self.dataset.samples, self.options, self._weights, progress.epoch)


class EpochRelay(DistributedSampler[int]):
    """Stands where frameworks look for a sampler: they call `set_epoch` on it, and leave its kind unsharded."""

    def __init__(self, order: BatchSampler) -> None:
        self.order = order
        self.shuffle = bool(order.options.shuffle)

    def set_epoch(self, epoch: int) -> None:
        self.order.set_epoch(epoch)

    def __iter__(self) -> Iterator[int]:
        return (key for batch in self.order for key in batch)

    def __len__(self) -> int:
        return self.order.layout.samples_per_rank(self.order.samples_per_epoch)


def _turns_left(lane: Lane, done: int) -> tuple[Ints, Bools, Ints]:
    """All that is kept of a lane during the epoch."""
    return lane.draw[done:], lane.is_padding[done:], lane.visit[done:]


def _batches(
    epoch: Epoch, draw: Ints, is_padding: Bools, visit: Ints, batch_size: int, this_pass: Pass
) -> Iterator[list[Key]]:
    """A lane's batches. The first draw of each visit names the others."""
    by_visit = np.argsort(visit, kind="stable")
    bounds = np.append(0, np.cumsum(np.bincount(visit)))
    for begin in range(0, len(draw), batch_size):
        part = slice(begin, begin + batch_size)
        low, high = bounds[visit[part]], bounds[visit[part] + 1]
        columns: list[Ints] = [epoch.index[draw[part]], epoch.start[draw[part]], by_visit[low], low, high]
        seeds = epoch.seeds(draw[part]).tolist()
        keys = []
        for at, (index, start, opener, first, end) in enumerate(np.column_stack(columns).tolist(), begin):
            key = Key(index)
            key.of_pass, key.start, key.seed = this_pass, start, seeds[at - begin]
            key.is_padding, key.is_named = bool(is_padding[at]), at != opener
            if at == opener and end - first > 1:
                others = draw[by_visit[first + 1 : end]]
                key.later = Later(epoch.index[others], epoch.start[others])
            keys.append(key)
        yield keys
