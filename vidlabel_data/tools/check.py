"""A dry run of a config: what each split holds, what it will cost, and what is wrong with it."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from vidlabel_data.batches.sizes import shared_bytes
from vidlabel_data.config.text import ConfigText, Split
from vidlabel_data.errors import VidlabelError, VidlabelWarning, some
from vidlabel_data.frame_keys import crop_of
from vidlabel_data.frames.cache.formats import cache_bytes
from vidlabel_data.limits import readable
from vidlabel_data.loading.config import dataset_of
from vidlabel_data.loading.datasets import VideoDataset, members_at
from vidlabel_data.loading.loader import make_loader
from vidlabel_data.sampling.epoch import SHARES_RUNS
from vidlabel_data.sampling.surprises import surprises
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.locked import choose_for
from vidlabel_data.selection.selection import Selection
from vidlabel_data.selection.videos import Finder
from vidlabel_data.tools import coverage
from vidlabel_data.tools.in_workers import OnProgress
from vidlabel_data.tools.leaks import SplitFootage, find_leaks
from vidlabel_data.tools.sound_search import SoundSearch

ProgressBar = Callable[[str], AbstractContextManager[OnProgress]]
_SIZES_TRIED = 16
_POOR_MIXING = 0.5  # of a uniform shuffle's


@dataclass(frozen=True)
class SplitReport:
    release: str
    samples: int
    steps: int
    ranks: int
    videos: int
    views: int
    classes: dict[str, dict[str, int]]
    unreached_classes: list[str]
    too_short_videos: list[str]
    unused_videos: list[str]
    slow_videos: list[str]
    decoded_per_used: float
    mixing: float
    uniform_mixing: float
    shares_runs: bool
    held_bytes: int  # by all the workers of one rank
    shared_memory_bytes: int
    cache_bytes: int
    damaged: dict[str, list[tuple[int, int]]] | None  # None unless the frames were decoded


@dataclass
class Check:
    pinned: bool
    splits: dict[str, SplitReport] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def check(config: ConfigText, bar: ProgressBar, decode: bool = False, ranks: int | None = None) -> Check:
    """Examine every split. A fault in one is an entry of `errors`, and the rest is still examined.

    The order is that of the first of `ranks`, or by default that of this process.
    """
    result, footage = Check(pinned=config.lock_path.exists()), {}
    if not result.pinned:
        result.warnings.append(
            f"The config has no lock, so its data can change. Run `vidlabel-data pin {config.path}`."
        )
    for name in config.splits:
        errors: list[str] = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", VidlabelWarning)
            notes: list[str] = []
            try:
                split = config.split(name)
                choice = _sound_videos(choose_for(config, name, split), split, errors, bar)
                if choice.video_ids:
                    dataset = dataset_of(Selection(choice, split.options), split.clip)
                    result.splits[name] = report = _report(dataset, split, ranks, bar if decode else None)
                    footage[name] = SplitFootage(dataset)
                    errors += _errors(dataset, split, report)
                    notes = [
                        *surprises(dataset.selection, dataset.samples, split.clip),
                        *_warnings(choice, split, report),
                    ]
                    if decode and split.options.audio:
                        with bar("Decoding sound") as progress:
                            faults, mute = SoundSearch(dataset).run(progress)
                        errors += faults
                        notes += [f"These videos have no sound: {some(mute)}."] if mute else []
            except VidlabelError as error:
                errors.append(str(error))
        result.errors += [f"{name}: {error}" for error in errors]
        result.warnings += [f"{name}: {note}" for note in dict.fromkeys([*(str(x.message) for x in caught), *notes])]
    result.errors += find_leaks(footage)
    return result


def _sound_videos(choice: Choice, split: Split, errors: list[str], bar: ProgressBar) -> Choice:
    """Leave out the videos that are missing or changed, each with an entry in `errors`."""
    with bar("Checking files") as progress:
        faults = Finder(choice, split.options).faults(progress)
    errors += map(str, faults.values())
    return choice.take(np.setdiff1d(np.arange(len(choice.video_ids)), list(faults))) if faults else choice


def _report(dataset: VideoDataset, split: Split, ranks: int | None, decode_bar: ProgressBar | None) -> SplitReport:
    rank, selection = None if ranks is None else 0, dataset.selection
    loader = make_loader(dataset, rank=rank, world_size=ranks, **split.loader | {"device": None})
    order, classes, damaged = loader.batch_sampler.report(), coverage.class_counts(dataset), None
    if decode_bar is not None and split.options.pixels != "none":
        with decode_bar("Decoding") as progress:
            damaged = coverage.DamageSearch(dataset).run(None, progress)
    return SplitReport(
        release=dataset.release_id,
        samples=len(dataset),
        steps=len(loader),
        ranks=loader.batch_sampler.layout.ranks,
        videos=len(selection.videos),
        views=len(selection.views.ids or ()),
        classes=classes,
        unreached_classes=[name for name, counts in classes.items() if not any(counts.values())],
        too_short_videos=coverage.too_short(dataset),
        unused_videos=coverage.unused(dataset),
        slow_videos=selection.videos.slow_ids,
        decoded_per_used=order.decoded_per_used,
        mixing=order.mixing,
        uniform_mixing=order.uniform_mixing,
        shares_runs=order.shares_runs,
        held_bytes=order.held_bytes * max(loader.num_workers, 1),
        shared_memory_bytes=shared_bytes(loader.batch_sampler.batch_bytes, len(loader), loader.options),
        cache_bytes=0 if split.options.pixels == "none" else cache_bytes(selection, dataset.samples),
        damaged=damaged,
    )


def _errors(dataset: VideoDataset, split: Split, report: SplitReport) -> list[str]:
    errors = [
        f"Video {video_id!r} is damaged: frames {', '.join(f'{first}-{last}' for first, last in spans)} cannot be read."
        for video_id, spans in (report.damaged or {}).items()
    ]
    has_images = split.options.pixels != "none" or split.options.masks
    in_a_batch = split.loader.get("batch_size", 1) * dataset.samples.members.count
    if has_images and in_a_batch > 1 and len(sizes := _sizes(dataset, split)) > 1:
        errors.append(f"Samples of different sizes ({some(sizes)}) cannot share a batch. Set output_size.")
    return errors


def _sizes(dataset: VideoDataset, split: Split) -> list[str]:
    """The samples' sizes. `augment` may or may not even them out, so it is tried on a sample of each."""
    crops, first = np.unique(crop_of(dataset.samples.start), return_index=True)
    members = dataset.samples.members
    placed, first = (
        dataset.selection.crops.image_size[members.crops(crops).ravel()].tolist(),
        first.repeat(members.count),
    )
    sample_of = {(width, height): index for (width, height), index in zip(placed, first.tolist(), strict=True)}
    sizes = set(sample_of)
    if len(sizes) > 1 and split.options.augment:
        key = "masks" if split.options.pixels == "none" else "image" if split.clip is None else "video"
        shapes = (
            x[key].shape for index in islice(sample_of.values(), _SIZES_TRIED) for x in members_at(dataset, index)
        )
        sizes = {(shape[-1], shape[-2]) for shape in shapes}
    return [f"{width}x{height}" for width, height in sorted(sizes)]


def _warnings(choice: Choice, split: Split, report: SplitReport) -> list[str]:
    found = {
        "No sample reaches these classes": report.unreached_classes,
        "These videos are too short for a whole clip": report.too_short_videos,
        "These videos seek slowly (`vidlabel-data info` says why)": report.slow_videos,
    }
    notes = [f"{what}: {some(names)}." for what, names in found.items() if names]
    if twice := coverage.labelled_twice(choice, split.options):
        notes.append(f"Model rows and human rows label the same {twice} frames. Choose with `origins`.")
    if split.loader.get("shuffle") is True and report.mixing < _POOR_MIXING * report.uniform_mixing:
        is_older = (split.loader.get("order_version") or SHARES_RUNS) < SHARES_RUNS
        notes.append(
            f"A batch mixes {report.mixing:g} runs, against {report.uniform_mixing:g} in a uniform shuffle. "
            f"{'Leave out order_version, or use' if is_older else 'Use'} fewer workers, more `memory`, or a cache "
            "with `shuffle: uniform`."
        )
    if split.options.cache and report.cache_bytes > split.options.cache_size:
        notes.append(f"The cache needs {readable(report.cache_bytes)}, more than cache_size. Raise it.")
    return notes
