"""A loader's speed on the user's own data, where its time goes, and what to change."""

import time
from dataclasses import dataclass
from typing import Any

from vidlabel_data.errors import some
from vidlabel_data.loading.loader import Loader
from vidlabel_data.sampling.visits import MIXING_FLOOR
from vidlabel_data.tools.in_workers import OnProgress, usable_cores


@dataclass(frozen=True)
class Bench:
    samples: int
    seconds: float
    whole_epoch: bool
    first_batch_s: float
    samples_per_s: float
    decoded_per_used: float
    planned_decoded_per_used: float
    mixing: float
    uniform_mixing: float
    time_shares: dict[str, float]  # of the time that the workers were busy
    advice: list[str]


def bench(loader: Loader, seconds: float, progress: OnProgress) -> Bench:
    """Run one epoch, or as much of it as fits in `seconds`, with a consumer that takes no time."""
    since, first_batch_s, samples, steps = time.perf_counter(), 0.0, 0, 0
    for batch in loader:
        elapsed = time.perf_counter() - since
        first_batch_s, samples, steps = first_batch_s or elapsed, samples + len(batch["video_id"]), steps + 1
        progress(steps, len(loader))
        if elapsed > seconds:
            break
    report = loader.report()
    planned, measured = report["planned"], report["measured"]
    spent = {
        "decoding": measured["decode_s"],
        "crop, resize and colour": measured["resize_s"],
        "cache and copying": measured["pixels_s"] - measured["decode_s"] - measured["resize_s"],
        "labels": measured["labels_s"],
        "transforms": measured["transform_s"],
    }
    shares = {name: round(value / sum(spent.values()), 3) for name, value in spent.items()}
    return Bench(
        samples=samples,
        seconds=round(elapsed, 2),
        whole_epoch=steps == len(loader),
        first_batch_s=round(first_batch_s, 2),
        samples_per_s=round(samples / elapsed, 1),
        decoded_per_used=measured["decoded_per_used"],
        planned_decoded_per_used=planned["decoded_per_used"],
        mixing=planned["mixing"],
        uniform_mixing=planned["uniform_mixing"],
        time_shares=shares,
        advice=_advice(loader, shares, planned),
    )


def _advice(loader: Loader, shares: dict[str, float], planned: dict[str, Any]) -> list[str]:
    options, selection, cores = loader.options, loader.batch_sampler.dataset.selection, usable_cores()
    uncached = selection.options.cache is None
    slow = selection.videos.slow_ids
    is_resized = selection.options.output_size or selection.options.short_side
    tips = {
        f"Raise num_workers: it is {options.num_workers}, and there are {cores} cores.": options.num_workers < cores,
        "Use `shuffle: true`: without a cache, `uniform` decodes about half a run for each sample.": uncached
        and options.shuffle == "uniform",
        "Set `cache: FOLDER`: later epochs then decode nothing. `check` gives its size.": uncached
        and shares["decoding"] + shares["crop, resize and colour"] > 0.5,
        "The cache was still filling: run `vidlabel-data cache`, then measure again.": not uncached
        and shares["decoding"] > 0.2,
        "Raise `memory` or lower output_size: runs are decoded several times to mix well in this budget.": uncached
        and options.shuffle is True
        and planned["decoded_per_used"] > 2
        and planned["held_bytes"] > 0.8 * options.memory,
        "Batches mix poorly: each worker has few runs. Use fewer workers, or a cache with `shuffle: uniform`.": (
            options.shuffle is True and planned["mixing"] < 0.7 * MIXING_FLOOR * planned["uniform_mixing"]
        ),
        "Set output_size: a resize while decoding is far cheaper than one in a transform.": not is_resized
        and shares["transforms"] > 0.2,
        "Transforms take most of the time: use fewer, or run them on the batch on the GPU.": shares["transforms"] > 0.5,
        "Labels take much of the time: turn `masks` off if the model has no use for them.": selection.options.masks
        and shares["labels"] > 0.3,
        f"These videos seek slowly (`vidlabel-data info` says why): {some(slow)}.": bool(slow),
    }
    return [tip for tip, applies in tips.items() if applies]
