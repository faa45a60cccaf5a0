"""A DataLoader with the fast order, exact resume and counted errors."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import asdict
from functools import partial
from typing import Any

import torch
from torch.utils.data import DataLoader

from vidlabel_data.batches import sizes
from vidlabel_data.batches.collation import Sample, collate
from vidlabel_data.batches.reader import Report, Skipped
from vidlabel_data.config.options import LoaderOptions, OrderOptions
from vidlabel_data.devices.moving import check_device, numbered, to_device
from vidlabel_data.devices.streams import SideStream
from vidlabel_data.errors import VideoError, VidlabelError, some, warn
from vidlabel_data.loading.datasets import Delivery
from vidlabel_data.loading.indices import Request
from vidlabel_data.loading.mixing.mixture import Loadable, parts_of
from vidlabel_data.loading.position import Iteration
from vidlabel_data.loading.probed import ProbedLoader, accelerate_hooks
from vidlabel_data.loading.sampler import BatchSampler, uncounted
from vidlabel_data.sampling.weights import take_sample_weights

Collate = Callable[[list[Sample]], Any]


def make_loader(
    dataset: Loadable,
    *,
    collate_fn: Collate | None = None,
    worker_init_fn: Callable[[int], None] | None = None,
    rank: int | None = None,
    world_size: int | None = None,
    **options: Any,
) -> "Loader":
    """A `DataLoader` whose shuffled epoch costs little more than decoding the footage once.

    `make_loader(clips, batch_size=8, num_workers=4, shuffle=True, seed=0)`. The options are those of
    `LoaderOptions`; `docs/reference/options.md` lists them. Under `torchrun` each rank gets its own share, unless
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


class Loader(ProbedLoader):
    """Made by `make_loader`. Each iteration is a new epoch, unless `set_epoch` or a loaded state says which.

    An iteration that begins while another is under way, such as a peek, leaves the epoch and the state alone.
    """

    batch_sampler: BatchSampler
    dataset: Any  # as it was given to `make_loader`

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
        self._order: BatchSampler = batch_sampler.sampler.order
        order, has_workers = self._order, options.num_workers > 0
        self._device = None if options.device is None else check_device(options.device)
        shared = sizes.shared_bytes(order.batch_bytes, len(order), options)
        sizes.warn_if_too_large([part.samples for part in parts_of(order.dataset)], shared, options)
        prefetch = sizes.prefetch_factor(order.batch_bytes, options)
        super().__init__(
            order.dataset,
            batch_sampler=batch_sampler,
            collate_fn=collate_fn,
            num_workers=options.num_workers,
            pin_memory=options.pin_memory,
            timeout=options.timeout * has_workers,
            worker_init_fn=worker_init_fn,
            multiprocessing_context=options.multiprocessing_context if has_workers else None,
            # With none, each iteration would draw from the training loop's generator.
            generator=torch.Generator().manual_seed(options.seed % 2**63),
            prefetch_factor=prefetch if has_workers else None,
            persistent_workers=options.persistent_workers and has_workers,
        )
        self._show(order.sampler, order.batch_size, order.drop_last)
        self.options = options
        self._measured = Report()
        self.skipped: list[Skipped] = self._measured.skipped
        """The samples of the current epoch that this rank has skipped."""
        self._warned_of: set[str] = set()
        self._idle_workers: list[DataLoader[Any]] = []
        self._streams: dict[torch.device, SideStream] = {}

    @property
    def epoch(self) -> int:
        """The current epoch. After loading a state, the one in which the run goes on."""
        position = self._order.iterations.position
        return position.epoch + (position.origin == "loaded" and position.finished)

    @property
    def step(self) -> int:
        """The batches of `epoch` that have been delivered, counting those before a resume."""
        position = self._order.iterations.position
        return position.steps if self.epoch == position.epoch else 0

    def set_epoch(self, epoch: int) -> None:
        self._order.set_epoch(epoch)

    def skip_to(self, epoch: int, step: int) -> None:
        """Go on as if `step` batches of `epoch` had been delivered, without reading them.

        This is for checkpoints that hold only counters. Unlike a state, it cannot notice a changed run or layout.
        """
        self._order.skip_to(epoch, step)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch delivered, as small JSON values that are the same on every rank."""
        self._order.iterations.warn_if_left_behind()
        return self._order.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a state. Under other numbers of ranks or workers, the samples left are dealt anew."""
        self._order.load_state_dict(state)

    def report(self) -> dict[str, Any]:
        """The current epoch on this rank: its `planned` mixing and cost, and what was `measured` so far."""
        costs = self._measured.costs
        ratio = round(costs.frames_decoded / max(costs.frames_used, 1), 2)
        measured = {"decoded_per_used": ratio, "held_bytes": self._measured.held_bytes, "skipped": len(self.skipped)}
        return {"planned": asdict(self._order.report()), "measured": measured | asdict(costs)}

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        # A generator, so that the epoch is settled at the first batch: Lightning names it only after `iter`.
        order, measured, hooks = self._order, Report(), accelerate_hooks()
        with hooks.iterating(order, self._moves_to_device) if hooks else nullcontext() as accelerated:
            iteration = order.begin(skips_errors=self.options.on_error == "skip")
            try:
                self._publish(measured, iteration)
                with closing(self._deliveries(iteration)) as deliveries:
                    for delivery in deliveries:
                        if delivery.error is not None:
                            raise delivery.error
                        batch = delivery.batch
                        self._add(delivery.report, measured)
                        order.iterations.count_batch(iteration)
                        self._publish(measured, iteration)
                        if is_last := iteration.position.finished:
                            deliveries.close()  # a loop that counts its steps never asks again
                        yield accelerated.take(batch, is_last, bool(measured.skipped)) if accelerated else batch
            finally:
                order.iterations.end(iteration)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle_workers": [], "_streams": {}}

    def _deliveries(self, iteration: Iteration) -> Generator[Delivery, None, None]:
        """What is prepared ahead moves no position: a batch counts when `__iter__` hands it out."""
        if self._device is None:
            return self._from_workers(iteration)
        device = numbered(self._device)
        unfinished = self._from_workers(iteration)
        if device not in self._streams:
            self._streams[device] = SideStream(device)
        datasets = self._order.dataset, *parts_of(self._order.dataset)
        is_users_code = self.collate_fn is not collate or any(x.transform is not None for x in datasets)
        return self._streams[device].ahead(unfinished, partial(self._finished, device), is_users_code)

    def _finished(self, device: torch.device, delivery: Delivery) -> Delivery:
        """Do what the worker left, on the device."""
        if delivery.error is not None:
            return delivery
        batch = to_device(delivery.batch, device)
        if delivery.finish is not None:
            with delivery.report.costs.transforming():
                batch = delivery.finish(batch)
        return delivery._replace(batch=batch, finish=None)

    def _from_workers(self, iteration: Iteration) -> Generator[Delivery, None, None]:
        """Each iteration has workers to itself. Persistent ones then wait for the next."""
        try:
            workers = self._idle_workers.pop()
        except IndexError:
            workers = None
        # Ctrl-C in the training loop ends the workers too, and torch has no public way to tell.
        if workers is None or not all(x.is_alive() for x in getattr(workers._iterator, "_workers", ())):
            workers = self._new_workers()
        wants_samples, has_device = self.collate_fn is not collate, self._device is not None
        requests = (Request(batch, wants_samples, has_device) for batch in uncounted(self.batch_sampler, iteration))
        assert isinstance(workers.batch_sampler, _Requests)
        workers.batch_sampler.current = requests
        with closing(requests), suppress(GeneratorExit):
            yield from workers
        if workers.persistent_workers:
            self._idle_workers = [workers]

    def _new_workers(self) -> DataLoader[Any]:
        """From this loader's attributes as they are now, since frameworks set some, such as `worker_init_fn`."""
        names = ["num_workers", "pin_memory", "generator"]
        if self.num_workers:
            names += ["timeout", "worker_init_fn", "multiprocessing_context", "prefetch_factor", "persistent_workers"]
        settings = {name: getattr(self, name) for name in names}
        settings["pin_memory"] |= self._device is not None and self._device.type == "cuda"
        return DataLoader(self.dataset, batch_sampler=_Requests(), collate_fn=_Collation(self.collate_fn), **settings)

    def _publish(self, measured: Report, iteration: Iteration) -> None:
        if self._order.iterations.owner is iteration:
            self._measured, self.skipped = measured, measured.skipped

    def _add(self, report: Report, measured: Report) -> None:
        measured.costs += report.costs
        measured.held_bytes = max(measured.held_bytes, report.held_bytes)
        measured.skipped += report.skipped
        for sample in report.skipped:
            if sample.video_id not in self._warned_of:
                self._warned_of.add(sample.video_id)
                warn(f"Skipping samples of {sample.video_id!r}; `loader.skipped` lists them. {sample.reason}")
        skipped = measured.skipped
        if report.skipped and len(skipped) > self.options.max_skipped * len(self._order.sampler):
            raise VideoError(
                f"{len(skipped)} of this epoch's {len(self._order.sampler)} samples could not be read, "
                f"more than max_skipped ({self.options.max_skipped:g}) allows. Mend or exclude "
                f"{some(sorted({sample.video_id for sample in skipped}))}. The first: {skipped[0].reason}"
            )


class _Requests:
    """The batch sampler of a set of workers: the requests of whichever iteration has them."""

    current: Iterator[Request]

    def __iter__(self) -> Iterator[Request]:
        return self.current


class _Collation:
    """Applies the collate function to the samples in a `Delivery`."""

    def __init__(self, collate_fn: Collate) -> None:
        self._collate = collate_fn

    def __call__(self, fetched: Any) -> Any:
        try:
            return fetched._replace(batch=self._collate(fetched.batch)) if isinstance(fetched.batch, list) else fetched
        except VidlabelError as error:
            return fetched._replace(batch=None, error=error)
