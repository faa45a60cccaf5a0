"""Several datasets as one, each with its share of an epoch."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch.utils.data

from vidlabel_data.augment.pipeline import Transform
from vidlabel_data.augment.seeding import under_seeds
from vidlabel_data.batches.collation import Sample, as_loaded, collate
from vidlabel_data.batches.fields import fields_of
from vidlabel_data.batches.reader import Report
from vidlabel_data.errors import ConfigError, VidlabelError, warn
from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.loading.datasets import Delivery, VideoDataset, check_transform
from vidlabel_data.loading.indices import Request, as_indices, as_plan, from_zero
from vidlabel_data.loading.mixing.joining import Share, joined_batch, joined_samples
from vidlabel_data.sampling.chance import derive_seed, random_bits
from vidlabel_data.selection.selection import digest


def mix(
    datasets: Iterable[VideoDataset], weights: Iterable[float] | None = None, *, transform: Transform | None = None
) -> "Mixture":
    """Datasets as one for `make_loader`: `vd.mix([a, b], weights=[3, 1])` draws three quarters of an epoch from `a`.

    Without weights, an epoch has each sample once. Classes are united by name, and `dataset_index` says where a sample
    is from. A part's own transform sees the part's classes, and `transform` the united ones.
    """
    is_list = isinstance(datasets, Iterable) and not isinstance(datasets, str | torch.utils.data.Dataset)
    parts = tuple(datasets) if is_list else ()
    if not parts or not all(isinstance(part, VideoDataset) for part in parts):
        raise ConfigError(f"mix takes a list of FrameDatasets or of ClipDatasets, not {parts or datasets!r:.120}.")
    check_transform(transform)
    _require_alike(parts)
    return Mixture(parts, None if weights is None else _as_shares(weights, len(parts)), transform)


class Mixture(torch.utils.data.Dataset[Sample]):
    """Made by `mix`. Its indices count through the parts in turn."""

    def __init__(self, parts: tuple[VideoDataset, ...], weights: Floats | None, transform: Transform | None) -> None:
        self.parts, self.weights, self.transform = parts, weights, transform
        self.sample_bytes = max(part.sample_bytes for part in parts)
        self.first_index: Ints = np.cumsum([0, *map(len, parts)])
        self._class_names = tuple(dict.fromkeys(name for part in parts for name in part.class_names))
        number_of = {name: number for number, name in enumerate(self._class_names)}
        self._classes = [tuple(number_of[name] for name in part.class_names) for part in parts]

    @property
    def class_names(self) -> list[str]:
        """The parts' names, each once, in the order in which they appear."""
        return list(self._class_names)

    @property
    def shares(self) -> Floats:
        """Each part's share of an epoch."""
        return np.diff(self.first_index) / len(self) if self.weights is None else self.weights

    def describe(self) -> dict[str, Any]:
        """Each part's share and description, as JSON values to log with a run."""
        parts = [{"share": x} | part.describe() for x, part in zip(self.shares.tolist(), self.parts, strict=True)]
        return {"class_names": self.class_names, "mix": parts}

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        parts = {f"part {number}": digest(part.fingerprint) for number, part in enumerate(self.parts)}
        return parts | {"shares": self.shares.round(9).tolist()}

    def __len__(self) -> int:
        return int(self.first_index[-1])

    def __getitem__(self, index: int) -> Any:
        return self._samples([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> Any:
        if isinstance(indices, Request):
            return self._delivery(indices)
        if self.weights is not None and as_plan(indices) is None:
            warn("The weights of a mix count only under vd.make_loader or vd.BatchSampler, not with plain indices.")
        return list(map(as_loaded, self._samples(indices)))

    def __repr__(self) -> str:
        return f"Mixture({', '.join(f'{x:.0%} {part}' for x, part in zip(self.shares, self.parts, strict=True))})"

    def _samples(self, indices: Sequence[int]) -> list[Any]:
        split = self._split(indices)
        read = {share.number: self.parts[share.number].__getitems__(own) for share, own in split}
        return self._transformed(indices, joined_samples([share for share, _ in split], read))

    def _delivery(self, request: Request) -> Delivery:
        wants_samples = request.wants_samples or self.transform is not None
        shares, read, report = [], {}, Report()
        for share, own in self._split(request):
            delivery = self.parts[share.number].__getitems__(Request(own, wants_samples, request.leaves_tail))
            report.costs += delivery.report.costs
            report.held_bytes += delivery.report.held_bytes
            first = int(self.first_index[share.number])
            report.skipped += [replace(x, index=x.index + first) for x in delivery.report.skipped]
            if delivery.error is not None:
                return Delivery(None, report, delivery.error)
            shares.append(replace(share, tail=delivery.finish))
            read[share.number] = delivery.batch
        try:
            if wants_samples:
                return Delivery(self._transformed(request, joined_samples(shares, read)), report)
            batches = {number: collate(x) if isinstance(x, list) else x for number, x in read.items()}
            if any(share.tail for share in shares):  # each part has its own, so they are joined on the device
                return Delivery(batches, report, None, partial(joined_batch, shares))
            return Delivery(joined_batch(shares, batches), report)
        except VidlabelError as error:
            return Delivery(None, report, error)

    def _split(self, indices: Sequence[int]) -> list[tuple[Share, list[int]]]:
        """For each part that has any of the indices: its share, and its own indices."""
        index, planned = from_zero(indices, len(self)), as_plan(indices)
        part, split = np.searchsorted(self.first_index, index, side="right") - 1, []
        for number in np.unique(part).tolist():
            rows, first = np.flatnonzero(part == number), self.first_index[number]
            if planned is None:
                own = (index[rows] - first).tolist()
            else:
                plan = planned[0].take(part == number)
                own = as_indices(
                    replace(plan, index=plan.index - first, later_index=plan.later_index - first), planned[1]
                )
            split.append((Share(number, rows, self._classes[number], self._class_names), own))
        return split

    def _transformed(self, indices: Sequence[int], items: list[Any]) -> list[Any]:
        if (transform := self.transform) is None:
            return items

        def transformed(sample: Sample) -> Sample:
            is_padding, result = sample["is_padding"], transform(sample)
            if isinstance(result, dict):  # else evaluation would count the repeats
                result.setdefault("is_padding", is_padding)
            return result

        planned = as_plan(indices)
        seeds = random_bits(derive_seed("mixture"), planned[0].seed.view(np.int64)).tolist() if planned else None
        return under_seeds(lambda x: list(map(transformed, x)) if isinstance(x, list) else transformed(x), items, seeds)


Loadable = VideoDataset | Mixture


def parts_of(dataset: Loadable) -> tuple[VideoDataset, ...]:
    return dataset.parts if isinstance(dataset, Mixture) else (dataset,)


def _as_shares(weights: Iterable[float], count: int) -> Floats:
    try:
        values = np.array(list(weights), np.float64)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.shape != (count,) or not (np.isfinite(values).all() and values.min() >= 0 and values.max() > 0):
        raise ConfigError(f"mix: weights is {weights!r:.80}. Give {count} numbers, none below 0 and not all 0.")
    values /= values.max()  # so that their sum is finite
    return np.asarray(values / values.sum())


def _require_alike(parts: Sequence[VideoDataset]) -> None:
    def facts(part: VideoDataset) -> dict[str, Any]:
        options = part.selection.options
        sizes = np.unique(part.selection.views.geometry.image_size, axis=0).tolist()
        is_sized = len(sizes) == 1 and not part.pipeline.transforms and options.pixels != "none"
        return {
            "the clip's length": part.clip.length if part.clip else "none (single frames)",
            "pixels": options.pixels,
            "the number of members (together)": part.samples.members.count,
            "audio": options.audio,
            "the image's size (output_size)": sizes[0] if is_sized else ...,
            "the number of keypoints": part.selection.flip_orders.shape[1] if options.keypoints else ...,
        } | {
            f"the type of {name}": "text" if column.numbers is None else f"numbers {column.numbers.shape[1:]}"
            for name, column in part.selection.extras.items()
        }

    keys = [fields_of(part.selection.options, part.clip is not None) for part in parts]
    first = facts(parts[0])
    for number, part in enumerate(parts[1:], 1):
        for name, own in facts(part).items():
            if own != first.get(name, own) and ... not in (own, first[name]):
                raise ConfigError(
                    f"mix: {name} is {first[name]} in part 0 and {own} in part {number}. Make them alike."
                )
        for name in sorted(keys[0].keys() ^ keys[number].keys()):
            having, lacking = (0, number) if name in keys[0] else (number, 0)
            raise ConfigError(
                f"mix: part {having} has the key {name!r} and part {lacking} has not. "
                f"Give all parts `{keys[having][name].needs}`, or none."
            )
