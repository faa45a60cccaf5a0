"""A DataLoader with the fast order, exact resume and counted errors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import torch
from torch.utils.data import DataLoader

from vidlabel_data.errors import VideoError, VidlabelError, some, warn
from vidlabel_data.loading import accelerate_hooks, machine
from vidlabel_data.loading.batch import Sample, collate
from vidlabel_data.loading.costs import Costs
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.loading.fetcher import Delivery, Notes, Skipped
from vidlabel_data.loading.keys import Request
from vidlabel_data.loading.progress import Progress
from vidlabel_data.loading.sampler import BatchSampler
from vidlabel_data.loading.weights import take_sample_weights
from vidlabel_data.selection.options import LoaderOptions, OrderOptions

Collate = Callable[[list[Sample]], Any]


def make_loader(
    dataset: VideoDataset,
    *,
    collate_fn: Collate | None = None,
    worker_init_fn: Callable[[int], None] | None = None,
    rank: int | None = None,
    world_size: int | None = None,
    **options: Any,
) -> "Loader":
    """A `DataLoader` whose shuffled epoch costs little more than decoding the footage once.

    `make_loader(clips, batch_size=8, num_workers=4, shuffle=True, seed=0)`. The options are those of
    `LoaderOptions`; `docs/options.md` lists them. Under `torchrun` each rank gets its own share, unless
    `rank` and `world_size` say otherwise.
    """
    per_sample = take_sample_weights(options)
    context = options.get("multiprocessing_context")
    if context is not None and not isinstance(context, str):
        options["multiprocessing_context"] = context.get_start_method()
    parsed = LoaderOptions.parse(options, "make_loader")
    order = parsed.model_dump(include=set(OrderOptions.model_fields))
    if per_sample is not None:
        order["weights"] = per_sample
    batch_sampler = BatchSampler(dataset, rank=rank, world_size=world_size, **order)
    collate_fn = collate_fn or collate
    return Loader(batch_sampler=batch_sampler, options=parsed, collate_fn=collate_fn, worker_init_fn=worker_init_fn)


class Loader(DataLoader[Sample]):
    """Made by `make_loader`. Each iteration is a new epoch, unless `set_epoch` or a loaded state says which."""

    batch_sampler: BatchSampler
    use_stateful_dataloader = True  # so Accelerate's `save_state` and `load_state` include this loader's state

    def __init__(
        self,
        *,
        batch_sampler: BatchSampler,
        options: LoaderOptions,
        collate_fn: Collate,
        worker_init_fn: Callable[[int], None] | None = None,
        **_derived: Any,
    ) -> None:
        # To predict, Lightning calls this again with a loader's attributes, most of which follow from `options`.
        # The batch sampler is then inside a wrapper that notes the indices.
        self._order = order = batch_sampler.sampler.order
        collate_fn = collate_fn.collate if isinstance(collate_fn, _Collation) else collate_fn
        samples, has_workers = order.dataset.samples, options.num_workers > 0
        machine.warn_if_too_large(samples, options)
        super().__init__(
            order.dataset,
            batch_sampler=batch_sampler,
            collate_fn=_Collation(collate_fn),
            num_workers=options.num_workers,
            pin_memory=options.pin_memory,
            timeout=options.timeout * has_workers,
            worker_init_fn=worker_init_fn,
            multiprocessing_context=options.multiprocessing_context if has_workers else None,
            # With none, each iteration would draw from the training loop's generator.
            generator=torch.Generator().manual_seed(options.seed % 2**63),
            prefetch_factor=machine.prefetch_factor(samples, options) if has_workers else None,
            persistent_workers=options.persistent_workers and has_workers,
        )
        # DataLoader refuses these beside a batch sampler, yet frameworks read them.
        vars(self).update(sampler=order.sampler, batch_size=order.batch_size, drop_last=order.drop_last)
        self.options = options
        self.skipped: list[Skipped] = []
        """The samples of the current epoch that this rank has skipped."""
        self._wants_samples = collate_fn is not collate
        self._costs, self._held_bytes = Costs(), 0
        self._warned_of: set[str] = set()
        self._moves_to_device = False

    @property
    def epoch(self) -> int:
        """The current epoch. After loading a state, the one in which the run goes on."""
        progress = self._order.progress
        return progress.epoch + (progress.origin == "loaded" and progress.finished)

    @property
    def step(self) -> int:
        """The batches of `epoch` that have been delivered, counting those before a resume."""
        progress = self._order.progress
        return progress.steps if self.epoch == progress.epoch else 0

    def set_epoch(self, epoch: int) -> None:
        self._order.set_epoch(epoch)

    def skip_to(self, epoch: int, step: int) -> None:
        """Go on as if `step` batches of `epoch` had been delivered, without reading them.

        This is for checkpoints that hold only counters. Unlike a state, it cannot notice a changed run or layout.
        """
        self._order.skip_to(epoch, step)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch delivered, as small JSON values that are the same on every rank."""
        return self._order.progress.to_state(self._order.fingerprint)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a state. Under other numbers of ranks or workers, the samples left are dealt anew."""
        self._order.progress = Progress.from_state(state, self._order.fingerprint)

    def report(self) -> dict[str, Any]:
        """The current epoch on this rank: its `planned` mixing and cost, and what was `measured` so far."""
        ratio = round(self._costs.frames_decoded / max(self._costs.frames_used, 1), 2)
        measured = {"decoded_per_used": ratio, "held_bytes": self._held_bytes, "skipped": len(self.skipped)}
        return {"planned": asdict(self._order.report()), "measured": measured | asdict(self._costs)}

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        # A generator, so that the epoch is settled at the first batch: Lightning names it only after `iter`.
        self.skipped, self._costs, self._held_bytes = [], Costs(), 0
        order, progress, steps = self._order, None, 0
        with accelerate_hooks.iterating(None if order.given_rank else order.layout.ranks) as iteration:
            for batch, notes in super().__iter__():
                if progress is None:  # kept, so that naming the next epoch early does not disturb this one
                    progress, steps = order.progress, order.steps_in_leg
                self._take_note(notes)
                progress.count_batch(steps)
                iteration.end_of_dataloader = progress.finished
                iteration.has_padding = progress.finished and (bool(self.skipped) or order.has_padding)
                yield iteration.to_device(batch) if self._moves_to_device else batch

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate's `prepare` asks this, and then returns the loader as it is, where it would shard it again.

        The question is all that the loader hears of `prepare`, whose caller expects batches on the device.
        """
        self._moves_to_device = True
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, prepared: bool) -> None:
        self._moves_to_device = prepared

    @property
    def _index_sampler(self) -> "_Requests":
        return _Requests(self.batch_sampler, self.options.on_error == "skip", self._wants_samples)

    def _take_note(self, notes: Notes) -> None:
        if notes.error is not None:
            raise notes.error
        self._costs += notes.costs
        self._held_bytes = max(self._held_bytes, notes.held_bytes)
        self.skipped += notes.skipped
        for sample in notes.skipped:
            if sample.video_id not in self._warned_of:
                self._warned_of.add(sample.video_id)
                warn(f"Skipping samples of {sample.video_id!r}; `loader.skipped` lists them. {sample.reason}")
        if notes.skipped and len(self.skipped) > self.options.max_skipped * len(self._order.sampler):
            raise VideoError(
                f"{len(self.skipped)} of this epoch's {len(self._order.sampler)} samples could not be read, "
                f"more than max_skipped ({self.options.max_skipped:g}) allows. Mend or exclude "
                f"{some(sorted({sample.video_id for sample in self.skipped}))}. The first: {self.skipped[0].reason}"
            )


class _Requests:
    """The batch sampler, as the loader's own iterators see it."""

    def __init__(self, order: BatchSampler, skip_errors: bool, wants_samples: bool) -> None:
        self._order, self._skip_errors, self._wants_samples = order, skip_errors, wants_samples

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Request]:
        for keys in self._order:
            request = Request(keys)
            request.skip_errors, request.wants_samples = self._skip_errors, self._wants_samples
            yield request


class _Collation:
    """Applies the collate function to the samples in a `Delivery`."""

    def __init__(self, collate_fn: Collate) -> None:
        self.collate = collate_fn

    def __call__(self, fetched: Delivery | list[Sample]) -> Any:
        if not isinstance(fetched, Delivery):
            return self.collate(fetched)
        if not isinstance(fetched.batch, list):
            return fetched
        try:
            return fetched._replace(batch=self.collate(fetched.batch))
        except VidlabelError as error:
            return Delivery(None, Notes(error=error))
