"""Do the fast order, the folded crop or the compact cache hurt learning?

    python examples/benchmarks/learning.py FOLDER [--seeds 8] [--jobs 2] [--json results.json]

FOLDER holds about ten real clips, from which `scenes.py` cuts the task. A small network with BatchNorm trains on
simulated ranks, and is scored on held-out videos. Within a seed, a run differs from its reference in one thing alone:
the order of the same augmented images, or the pixels of the same crops. So differences are taken seed by seed.

Each network is scored again after BatchNorm's statistics were taken anew from well-mixed batches. What that wins back
was lost in those statistics, and the rest in the weights.
"""

import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from scenes import FRAMES, make_scenes
from torch import nn

import vidlabel_data as vd

RANKS, BATCH, EPOCHS, SIDE = 4, 32, 3, 32
RECIPE = [{"RandomResizedCrop": {"size": SIDE, "scale": [0.3, 1]}}, "RandomHorizontalFlip"]


class Run(NamedTuple):
    reference: str | None
    order: dict
    pixels: str = "folded"


UNIFORM, DEFAULT = "uniform shuffle", "shuffle: true, 1 worker a rank"
FEW, MANY = {"shuffle": True, "num_workers": 1}, {"shuffle": True, "num_workers": 8}
RUNS = {
    UNIFORM: Run(None, {"shuffle": "uniform"}),
    DEFAULT: Run(UNIFORM, FEW),
    "shuffle: true, 8 workers a rank": Run(UNIFORM, MANY),
    "order_version: 1, 8 workers a rank": Run(UNIFORM, MANY | {"order_version": 1}),
    "no shuffle (the control)": Run(UNIFORM, {"shuffle": False}),
    "two resamples in place of the folded crop": Run(DEFAULT, FEW, "two resamples"),
    "compact cache": Run(DEFAULT, FEW, "compact"),
}


def frames_of(work: Path, split: str, **options) -> vd.FrameDataset:
    return vd.FrameDataset(work / "scenes", release="latest", videos=f"{split}-*", **options)


def training_frames(work: Path, pixels: str) -> vd.FrameDataset:
    augment = vd.Augment.from_names(RECIPE)
    options = {
        "folded": {"augment": RECIPE},
        "two resamples": {"transform": lambda sample: augment(sample)},  # out of the loader's sight, so not folded
        "compact": {"augment": RECIPE, "cache": work / "cache", "cache_format": "compact"},
    }
    return frames_of(work, "train", short_side=SIDE * 8 // 7, **options[pixels])


def read_epoch(loader) -> tuple[torch.Tensor, torch.Tensor]:
    """The images and labels of an unshuffled loader, and so by index."""
    images, labels = zip(*((batch["image"], batch["label"]) for batch in loader), strict=True)
    return torch.cat(images), torch.cat(labels)


def steps_of(frames, order: dict, seed: int) -> list[list[tuple[list[int], ...]]]:
    """For each epoch and step, every rank's indices."""
    options = {"batch_size": BATCH, "drop_last": True, "seed": seed, "world_size": RANKS} | order
    samplers = [vd.BatchSampler(frames, rank=rank, **options) for rank in range(RANKS)]
    return [[tuple([*map(int, x)] for x in step) for step in zip(*samplers, strict=True)] for _ in range(EPOCHS)]


def make_network(classes: int) -> nn.Module:
    layers = []
    for before, after in [(3, 16), (16, 32), (32, 64)]:
        layers += [nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def train(network: nn.Module, epochs, steps) -> None:
    """As DistributedDataParallel does: gradients are averaged, and each rank normalises by its own batch."""
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=sum(map(len, steps)))
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    for (images, labels), epoch in zip(epochs, steps, strict=True):
        for step in epoch:
            optimizer.zero_grad()
            for rank, batch in enumerate(step):
                for norm in norms:
                    norm.momentum = 0.1 if rank == 0 else 0.0  # the first rank's running statistics are kept
                (nn.functional.cross_entropy(network(images[batch] / 255), labels[batch]) / RANKS).backward()
            optimizer.step()
            schedule.step()


@torch.no_grad()
def accuracy(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    return 100 * (network.eval()(images / 255).argmax(1) == labels).float().mean().item()


def run_seed(work: Path, seed: int) -> dict[str, dict[str, float]]:
    torch.set_num_threads(1)
    frames = frames_of(work, "train", short_side=SIDE * 8 // 7)
    held_out = read_epoch(vd.make_loader(frames_of(work, "val", short_side=SIDE), batch_size=256))

    @cache
    def epochs_of(pixels):
        loader = vd.make_loader(training_frames(work, pixels), batch_size=256, seed=seed)
        return [read_epoch(loader) for _ in range(EPOCHS)]

    results = {}
    for name, run in RUNS.items():
        torch.manual_seed(seed)
        network, steps = make_network(len(frames.class_names)), steps_of(frames, run.order, seed)
        train(network, epochs_of(run.pixels), steps)
        trained = accuracy(network, *held_out)
        mixed = epochs_of(run.pixels)[-1][0][torch.randperm(len(frames))[:2048]]
        torch.optim.swa_utils.update_bn((mixed / 255).split(128), network)
        videos = mean(len({index // FRAMES["train"] for index in batch}) for step in steps[0] for batch in step)
        print(f"seed {seed}, {name}: {trained:.1f}%, {videos:.1f} videos in a batch", flush=True)
        results[name] = {"videos": videos, "accuracy": trained, "with new statistics": accuracy(network, *held_out)}
    return results


def with_error(values: list[float], sign: str = "") -> str:
    error = f" ± {stdev(values) / len(values) ** 0.5:.1f}" if len(values) > 1 else ""
    return f"{mean(values):{sign}.1f}{error}"


def print_table(seeds: list[dict[str, dict[str, float]]]) -> None:
    print(f"\nMeans with standard errors. Seeds: {len(seeds)}, ranks: {RANKS}, epochs: {EPOCHS}.\n")
    print(f"| Run | Against | Videos in a batch of {BATCH} | Accuracy, % | Difference |", end=" ")
    print("With new statistics | Difference |\n|---|---|--:|--:|--:|--:|--:|")
    for name, run in RUNS.items():
        cells = [name, run.reference or "", f"{mean(seed[name]['videos'] for seed in seeds):.1f}"]
        for score in ("accuracy", "with new statistics"):
            cells.append(with_error([seed[name][score] for seed in seeds]))
            differences = [seed[name][score] - seed[run.reference or name][score] for seed in seeds]
            cells.append(with_error(differences, "+") if run.reference else "")
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path, metavar="FOLDER", help="files too short or not videos are passed over")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--jobs", type=int, default=1, help="seeds that run at once, on one core each")
    parser.add_argument("--work", type=Path, help="keep the task's videos here, and use them again")
    parser.add_argument("--json", type=Path, help="write every seed's figures here")
    arguments = parser.parse_args()
    if min(arguments.seeds, arguments.jobs) < 1:
        parser.error("--seeds and --jobs must be 1 or more.")
    with TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        make_scenes(work / "scenes", arguments.clips)
        with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
            seeds = list(pool.map(partial(run_seed, work), range(arguments.seeds)))
    print_table(seeds)
    if arguments.json:
        arguments.json.write_text(json.dumps(seeds, indent=1) + "\n")


if __name__ == "__main__":
    main()
