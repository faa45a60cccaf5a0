"""What to change, given where a loader's time went. A tip is given only where following it would help."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vidlabel_data.errors import some
from vidlabel_data.frame_keys import CropKeys, crop_of
from vidlabel_data.intervals import Ints
from vidlabel_data.limits import readable
from vidlabel_data.loading.loader import Loader
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.tools.bench.stages import Stages
from vidlabel_data.tools.in_workers import usable_cores

Shares = dict[str, float]


def advice(loader: Loader, shares: Shares, stages: Stages, planned: dict[str, Any]) -> list[str]:
    selection = loader.dataset.selection
    tips = [*_on_order(loader, planned), *_on_decoding(loader, shares, planned)]
    tips += _on_transforms(loader, shares, stages)
    if selection.options.masks and shares["labels"] > 0.3:
        tips.append("Labels take much of the time: turn `masks` off if the model has no use for them.")
    if slow := selection.videos.slow_ids:
        tips.append(f"These videos seek slowly (`vidlabel-data info` says why): {some(slow)}.")
    return tips


def _on_order(loader: Loader, planned: dict[str, Any]) -> Iterator[str]:
    options, of_dataset, cores = loader.options, loader.dataset.selection.options, usable_cores()
    useful = min(cores, len(loader))
    mixes_poorly = options.shuffle is True and planned["mixing"] < 0.5 * planned["uniform_mixing"]
    if max(options.num_workers, 1) < useful and not mixes_poorly:
        yield f"Raise num_workers: it is {options.num_workers}, and there are {cores} cores."
    if of_dataset.cache is None and planned["decoded_per_used"] > 2:
        if options.shuffle == "uniform" and _shares_runs(loader.dataset.samples):
            yield "Use `shuffle: true`: without a cache, `uniform` decodes about half a run for each sample."
        if options.shuffle is True and not planned["shares_runs"] and planned["held_bytes"] > 0.8 * options.memory:
            yield "Raise `memory` or make the images smaller: runs are decoded several times to mix in this budget."
    if of_dataset.cache is None and planned["shares_runs"]:
        yield (
            "Workers have few runs each, so they share them to mix well, and decode more. "
            "A `cache` removes that cost. So does `order_version: 2`, but it mixes less."
        )
    if mixes_poorly:
        newest = "" if options.order_version in (None, 3) else "the newest order (remove `order_version`), "
        yield f"Batches mix poorly. Use {newest}fewer workers, or a cache with `shuffle: uniform`."


def _on_decoding(loader: Loader, shares: Shares, planned: dict[str, Any]) -> Iterator[str]:
    dataset = loader.dataset
    options, raw_bytes = dataset.selection.options, _raw_bytes(dataset.samples)
    too_large = raw_bytes > options.cache_size and f"Raw frames would take up to {readable(raw_bytes)}, over cache_size"
    if options.cache is not None:
        if shares["decoding"] > 0.05 and too_large and options.cache_format == "raw":
            yield f"{too_large}: raise that, or set `cache_format: compact`, which is lossy but far smaller."
        elif shares["decoding"] > 0.05:
            yield "The cache was still filling: run `vidlabel-data cache`, then measure again."
        return
    if options.pixels == "none" or shares["decoding"] + shares["crop, resize and colour"] <= 0.5:
        return
    if not too_large:
        yield "Set `cache: FOLDER`: later epochs then decode nothing. `check` gives its size."
    # At the source's size and one decode a frame, a compact copy would cost as much to read as the source.
    elif options.output_size or options.short_side or planned["decoded_per_used"] > 2:
        yield f"Set `cache: FOLDER` with `cache_format: compact`, which is lossy but quick to read. {too_large}."


def _on_transforms(loader: Loader, shares: Shares, stages: Stages) -> Iterator[str]:
    options = loader.dataset.selection.options
    if shares["transforms"] <= 0.2:
        return
    if stages.could_fold:
        yield (
            f"{stages.one_by_one[0]} cannot be folded into the crop, so nothing after it is. "
            f"If the order may change, put {', '.join(stages.could_fold)} before it."
        )
    elif stages.one_by_one and not (stages.folded or options.output_size or options.short_side):
        yield f"{stages.one_by_one[0]} cannot be folded and runs on full-sized frames: set short_side or output_size."
    elif stages.one_by_one and shares["transforms"] > 0.5:
        yield f"Transforms take most of the time, and these run sample by sample: {', '.join(stages.one_by_one)}."
    if stages.on_batches and loader.options.device in (None, "cpu"):
        yield f"If you train on a GPU, set `device: cuda`. These then run there: {', '.join(stages.on_batches)}."


def _shares_runs(samples: Samples) -> bool:
    """With one sample in each run, no order can save a decode."""
    runs = samples.footage.run_of(samples.footage.video_keys(samples.start))
    return len(runs) > 2 * (1 + int((runs[1:] != runs[:-1]).sum()))


def _raw_bytes(samples: Samples) -> int:
    """A bound on the raw cache. The true size takes a pass over every frame, as `check` makes."""
    members, windows = samples.members, samples.windows

    def frame_bytes(keys: CropKeys) -> Ints:
        crops = members.crops(crop_of(keys))
        return np.asarray((samples.footage.frame_bytes[crops] * (np.diff(crops, prepend=-1) != 0)).sum(axis=1))

    every_frame = int((frame_bytes(windows.first) * windows.sizes).sum())
    if samples.jitter is not None or samples.varies or members.is_random:
        return every_frame
    return min(every_frame, int(frame_bytes(samples.start).sum()) * samples.length)
