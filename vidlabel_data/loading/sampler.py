"""The epoch's plans as a torch batch sampler."""

import inspect
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch.distributed
from torch.utils.data import Sampler

from vidlabel_data.config.options import OrderOptions
from vidlabel_data.errors import ConfigError, warn
from vidlabel_data.limits import SAMPLES, check_fits_in_memory
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.loading.epochs.of_dataset import DatasetEpochs
from vidlabel_data.loading.epochs.of_mixture import MixtureEpochs
from vidlabel_data.loading.indices import ReaderKey, as_indices
from vidlabel_data.loading.mixing.mixture import Loadable, Mixture, parts_of
from vidlabel_data.loading.position import Iteration, Iterations, Position
from vidlabel_data.loading.probed import EpochRelay, accelerate_hooks
from vidlabel_data.sampling.epoch import ORDER_VERSION, SHARES_RUNS, Epoch
from vidlabel_data.sampling.lanes import EpochPart, Layout
from vidlabel_data.sampling.plan import BatchPlan, plan
from vidlabel_data.sampling.report import OrderReport, report_on
from vidlabel_data.sampling.weights import take_sample_weights

_counted_by_loader: ContextVar[Iteration | None] = ContextVar("iteration", default=None)


def find_rank() -> tuple[int, int]:
    """(rank, world size): from the process group, or before that exists from what `torchrun` sets."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1


class BatchSampler:
    """The order of `make_loader`, for a `DataLoader` of your own.

    The options are those of `OrderOptions`. Give the `DataLoader` the same `num_workers`: with another number
    the samples are the same, but runs are decoded more than once. Each iteration is a new epoch, unless
    `set_epoch` names one. The rank is found at that time, unless `rank` and `world_size` are given.
    """

    dataset: Loadable
    given_rank: tuple[int, int] | None

    def __init__(
        self, dataset: Loadable, *, rank: int | None = None, world_size: int | None = None, **options: Any
    ) -> None:
        if isinstance(dataset, EpochRelay):
            # To predict, Lightning remakes a batch sampler from its `sampler`, with drop_last off.
            former = dataset.order
            dataset, (rank, world_size) = former.dataset, former.given_rank or (None, None)
            options = former._given_options | options
        _check_arguments(dataset, rank, world_size)
        self._given_options: dict[str, Any] = dict(options)
        per_sample = take_sample_weights(options)
        self.iterations = Iterations(Position())
        self.dataset, self.options = dataset, OrderOptions.parse(options, type(self).__name__)
        if self.options.shuffle and parts_of(dataset)[0].selection.options.pixels == "none":  # runs cost nothing
            self.options = self.options.model_copy(update={"shuffle": "uniform"})
        self._epochs: DatasetEpochs | MixtureEpochs
        if isinstance(dataset, Mixture):
            self._epochs = MixtureEpochs(dataset, self.options, per_sample)
        else:
            self._epochs = DatasetEpochs(dataset, self.options, per_sample)
        self.given_rank = None if rank is None or world_size is None else (rank, world_size)
        self.batch_size, self.drop_last = self.options.batch_size, self.options.drop_last
        SAMPLES.check(self.samples_per_epoch, f"samples_per_epoch is {self.samples_per_epoch:,}", "Run more epochs.")
        check_fits_in_memory(self.batch_bytes, "One batch", "Lower batch_size or output_size.")
        self._fingerprints: dict[int, dict[str, Any]] = {}
        self._shares_runs: dict[tuple[int, Layout, tuple[EpochPart, ...]], bool] = {}
        self.sampler = EpochRelay(self)
        if not len(self):
            raise ConfigError(
                f"drop_last leaves no batch: an epoch has {self.samples_per_epoch} samples, and one step takes "
                f"{self.layout.ranks * self.options.batch_size}. Lower batch_size."
            )

    @property
    def samples_per_epoch(self) -> int:
        position = self.iterations.position
        version = self._version(position.upcoming() if position.finished else position)
        return self.options.samples_per_epoch or self._epochs.size(version)

    @property
    def batch_bytes(self) -> int:
        return self.dataset.sample_bytes * min(self.batch_size, self.samples_per_epoch)

    @property
    def rank(self) -> int:
        return (self.given_rank or find_rank())[0]

    @property
    def layout(self) -> Layout:
        options, ranks = self.options, (self.given_rank or find_rank())[1]
        if options.shuffle == "uniform":  # it holds nothing, so neither workers nor memory shape it
            return Layout(ranks, 1, options.batch_size, 1, options.drop_last)
        memory = min(int(options.memory), 2**63 - 1)
        return Layout(ranks, max(options.num_workers, 1), options.batch_size, memory, options.drop_last)

    @property
    def has_padding(self) -> bool:
        """Whether an epoch repeats samples, on any rank, to give all ranks equal steps."""
        return not self.drop_last and self.samples_per_epoch % self.layout.ranks > 0

    @property
    def fingerprint(self) -> dict[str, Any]:
        """What decides the current epoch's draws, under any layout."""
        return self._fingerprint(self._version(self.iterations.position))

    def set_epoch(self, epoch: int) -> None:
        if not _is_count(epoch):
            raise ConfigError(f"The epoch is {epoch!r}, but epochs count from 0.")
        self.iterations.move_to(self.iterations.position.named(int(epoch)))

    def skip_to(self, epoch: int, step: int) -> None:
        if not (_is_count(epoch) and _is_count(step) and step <= len(self)):
            raise ConfigError(
                f"Cannot skip to step {step!r} of epoch {epoch!r}: both count from 0, "
                f"and an epoch has {len(self)} steps."
            )
        now, delivered = self.iterations.position, (EpochPart(self.layout, int(step)),)
        version = now.order_version if epoch == now.epoch else None
        self.iterations.move_to(Position(int(epoch), delivered, bool(step == len(self)), order_version=version))

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch handed out. With workers, a `DataLoader` takes batches before it uses them.

        torchdata's `StatefulDataLoader` and `make_loader` make up for that; elsewhere those batches would be skipped.
        """
        return self._state(self.iterations.position)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a state. Under other numbers of ranks or workers, the samples left are dealt anew."""
        self.iterations.move_to(Position.from_state(state, self._fingerprint))

    def report(self) -> OrderReport:
        """How well this rank's share of the current epoch mixes, and what it costs to decode."""
        return report_on(self._epoch(self.iterations.position).line(self.layout), self.rank)

    def __len__(self) -> int:
        return self.layout.steps(self.samples_per_epoch)

    def __iter__(self) -> Iterator[list[int]]:
        if hooks := accelerate_hooks():
            hooks.refuse_wrapping(inspect.currentframe(), self.layout.ranks)
        return _Batches(self)

    def begin(self, skips_errors: bool = False) -> Iteration:
        layout = self.layout
        key = ReaderKey(secrets.randbits(63), os.getpid(), layout.memory, skips_errors)
        iteration = self.iterations.begin(layout, key)
        iteration.reader_key = replace(key, as_released=self._epochs.is_released(self._version(iteration.position)))
        return iteration

    def _planned(self, iteration: Iteration) -> Iterator[list[int]]:
        if (position := iteration.position).finished:
            return
        iteration.steps_left, plans = self._plans(position)
        if (beyond := position.steps + iteration.steps_left - len(self)) > 0:
            warn(
                f"After the change of ranks or batch size, this epoch takes {beyond} more steps than len(loader). "
                "A loop that stops at that count, as Lightning's does, leaves them out: change at an epoch's end."
            )
        yield from (as_indices(each, iteration.reader_key) for each in plans)

    def _counted(self, iteration: Iteration) -> Iterator[list[int]]:
        try:
            for batch in self._planned(iteration):
                self.iterations.count_batch(iteration)
                yield batch
        finally:
            self.iterations.end(iteration)

    def _plans(self, position: Position) -> tuple[int, Iterator[BatchPlan]]:
        epoch, (*earlier, last) = self._epoch(position), position.delivered
        line = epoch.line(last.layout, earlier)
        self._shares_runs[position.epoch, last.layout, tuple(earlier)] = line.stretches is not None
        return plan(epoch, line, self.rank, last.steps)

    def _version(self, position: Position) -> int:
        return position.order_version or self.options.order_version or ORDER_VERSION

    def _epoch(self, position: Position) -> Epoch:
        return self._epochs.epoch(position.epoch, self._version(position))

    def _fingerprint(self, version: int) -> dict[str, Any]:
        if version not in self._fingerprints:
            draws = self.options.model_dump(include={"shuffle", "seed", "samples_per_epoch"}, exclude_defaults=True)
            self._fingerprints[version] = self._epochs.fingerprint(version) | draws
        return self._fingerprints[version]

    def _state(self, position: Position) -> dict[str, Any]:
        """It names the first version that gives its order, so older releases read it wherever they can."""
        if position.order_version is None and self._needs_sharing(position):
            position = replace(position, order_version=SHARES_RUNS)
        return position.to_state(self._fingerprint(self._version(position)))

    def _needs_sharing(self, position: Position) -> bool:
        if self.options.shuffle is not True or self._version(position) < SHARES_RUNS:
            return False
        parts = position.delivered or (EpochPart(self.layout, 0),)
        for at, part in enumerate(parts):
            if (key := (position.epoch, part.layout, parts[:at])) not in self._shares_runs:
                self._shares_runs[key] = self._epoch(position).line(part.layout, parts[:at]).stretches is not None
            if self._shares_runs[key]:
                return True
        return False


def uncounted(batch_sampler: Iterable[list[int]], iteration: Iteration) -> Iterator[list[int]]:
    """The batches of an iteration that a `Loader` has begun, and counts itself as they arrive.

    They are asked of the batch sampler as the loader has it, since a framework may have wrapped it to note them.
    """
    token = _counted_by_loader.set(iteration)
    try:
        batches = iter(batch_sampler)
        batch = next(batches, None)
    finally:
        _counted_by_loader.reset(token)
    while batch is not None:  # not `for`: Lightning's wrapper starts over whenever it is given to `iter`
        yield batch
        batch = next(batches, None)


class _Batches:
    """It begins at the first batch: DataLoader makes iterators that it never starts, and those must cost no epoch."""

    def __init__(self, order: BatchSampler) -> None:
        self._order = order
        self._iteration: Iteration | None = None
        self._batches: Iterator[list[int]] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> list[int]:
        if self._batches is None:
            order, of_loader = self._order, _counted_by_loader.get()
            self._iteration = of_loader or order.begin()
            self._batches = (order._planned if of_loader else order._counted)(self._iteration)
        return next(self._batches)

    def state_dict(self) -> dict[str, Any]:
        """torchdata keeps this with each batch that it takes, and saves the one of the last batch used."""
        position = self._iteration.position if self._iteration else self._order.iterations.position.upcoming()
        return self._order._state(position)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on with that iteration. If it was over, so is this one, and the next is a new epoch."""
        self._order.load_state_dict(state)
        self._iteration, self._batches = None, iter(()) if self._order.iterations.position.finished else None


def _is_count(value: Any) -> bool:
    try:
        return bool(value >= 0)
    except TypeError:
        return False


def _check_arguments(dataset: object, rank: object, world_size: object) -> None:
    if isinstance(dataset, Sampler):
        raise ConfigError(
            f"A {type(dataset).__name__} cannot be put into this order, as Lightning tries for a DataLoader of "
            "your own and for overfit_batches. Use vd.make_loader, and to overfit, limit_train_batches with "
            "shuffle=False."
        )
    if not isinstance(dataset, VideoDataset | Mixture):
        raise ConfigError(
            f"This needs a FrameDataset or a ClipDataset, not a {type(dataset).__name__}. Select with their "
            "options (videos, views, fraction), or use a stock DataLoader with collate_fn=vd.collate."
        )
    if odd := [part for part in parts_of(dataset) if len(part) != len(part.samples)]:
        raise ConfigError(
            f"{type(odd[0]).__name__} has the length {len(odd[0])}, but the order is planned over its "
            f"{len(odd[0].samples)} samples. Leave __len__ alone, and give `weights` (0 leaves a sample out) or "
            "`samples_per_epoch`; or use a stock DataLoader with collate_fn=vd.collate."
        )
    if (rank, world_size) != (None, None) and not (
        isinstance(rank, int | np.integer) and isinstance(world_size, int | np.integer) and 0 <= rank < world_size
    ):
        raise ConfigError(
            f"rank is {rank!r} and world_size is {world_size!r}. Give two integers, with 0 <= rank < world_size."
        )
