"""Runs a loader as a training loop would, but with no model."""

import time
from dataclasses import dataclass

import torch

from vidlabel_data.loading.loader import Loader
from vidlabel_data.tools.bench.advice import advice
from vidlabel_data.tools.bench.bare import bare_frames_per_s
from vidlabel_data.tools.bench.stages import Stages, stages_of
from vidlabel_data.tools.in_workers import OnProgress, usable_cores


@dataclass(frozen=True)
class Bench:
    samples: int
    seconds: float
    whole_epoch: bool
    first_batch_s: float
    samples_per_s: float
    device: str | None
    cores: int  # that the workers could keep busy
    bare_frames_per_s: float | None  # that so many cores would decode in sequence, doing nothing else
    share_of_bare: float | None  # frames delivered, against those
    decoded_per_used: float
    planned_decoded_per_used: float
    mixing: float
    uniform_mixing: float
    time_shares: dict[str, float]  # of the time that the workers were busy
    transforms: Stages
    advice: list[str]


def bench(loader: Loader, seconds: float, progress: OnProgress) -> Bench:
    """Run one epoch, or as much of it as fits in `seconds`, with a consumer that takes no time."""
    since, first_batch_s, samples, steps = time.perf_counter(), 0.0, 0, 0
    for batch in loader:
        _wait_for(batch.get("video", batch.get("image", batch["frame_index"])).device)
        elapsed = time.perf_counter() - since
        first_batch_s, samples, steps = first_batch_s or elapsed, samples + len(batch["video_id"]), steps + 1
        progress(steps, len(loader))
        if elapsed > seconds:
            break
    dataset, report = loader.dataset, loader.report()
    cores = min(max(loader.options.num_workers, 1), usable_cores())
    bare = None if dataset.selection.options.pixels == "none" else bare_frames_per_s(dataset.selection.videos)
    stages, members = stages_of(dataset), dataset.samples.members
    frames = samples * dataset.samples.length / (members.count if members.share_frames else 1)
    planned, measured = report["planned"], report["measured"]
    spent = {
        "decoding": measured["decode_s"],
        "crop, resize and colour": measured["resize_s"],
        "cache and copying": measured["pixels_s"] - measured["decode_s"] - measured["resize_s"],
        "labels": measured["labels_s"],
        "transforms": measured["transform_s"],
    }
    spent |= {"sound": measured["sound_s"]} if dataset.selection.options.audio else {}
    shares = {name: round(value / sum(spent.values()), 3) for name, value in spent.items()}
    return Bench(
        samples=samples,
        seconds=round(elapsed, 2),
        whole_epoch=steps == len(loader),
        first_batch_s=round(first_batch_s, 2),
        samples_per_s=round(samples / elapsed, 1),
        device=loader.options.device,
        cores=cores,
        bare_frames_per_s=bare and round(cores * bare, 1),
        share_of_bare=bare and round(frames / elapsed / (cores * bare), 4),
        decoded_per_used=measured["decoded_per_used"],
        planned_decoded_per_used=planned["decoded_per_used"],
        mixing=planned["mixing"],
        uniform_mixing=planned["uniform_mixing"],
        time_shares=shares,
        transforms=stages,
        advice=advice(loader, shares, stages, planned),
    )


def _wait_for(device: torch.device) -> None:
    """An accelerator only queues its work, and a batch counts once it could be used."""
    if device.type not in ("cpu", "meta"):
        torch.accelerator.current_stream(device).synchronize()
