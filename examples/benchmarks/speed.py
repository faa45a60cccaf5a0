"""Loading speed beside TorchCodec, decord and OpenCV, in one run.

    python examples/benchmarks/speed.py --clips FOLDER [--pattern "*.mp4"] [--json results.json]

It needs the `bench` extra; TorchCodec also needs the system's FFmpeg libraries. Without --clips the footage is
synthetic. Each figure is the median of --repeats rounds, in which the contenders take turns.
"""

import argparse
import json
import os
import platform
import shutil
import statistics
import time
from collections import defaultdict
from contextlib import closing
from functools import partial
from importlib.metadata import version
from pathlib import Path

import av
import numpy as np
import torch
from footage import make_dataset, source_clips
from peers import READERS
from torch.utils.data import DataLoader

import vidlabel_data as vd

REGION, SIZE, FRAMES, WORKERS, BATCH = (320, 40, 640, 640), (224, 224), 750, 2, 32
OURS, BARE = "vidlabel-data", "bare sequential decoding"
PEERS = [name for name in READERS if name != OURS]


def per_cpu_second(reader, paths, offsets, reads):
    """Frames per CPU second from open files. Every reader gets the same random starts."""
    videos, random = [READERS[reader](path, REGION, SIZE) for path in paths], np.random.default_rng(0)
    starts = random.integers(FRAMES - offsets[-1], size=reads).tolist()
    since = time.process_time()
    for number, start in enumerate(starts):
        videos[number % len(videos)].read([start + offset for offset in offsets])
    return reads * len(offsets) / (time.process_time() - since)


def per_second(loader, count):
    """`count(batch)` summed over an epoch, per second of wall time, the workers' start included."""
    since = time.perf_counter()
    return sum(map(count, loader)) / (time.perf_counter() - since)


class Bare(torch.utils.data.Dataset):
    """Decodes a whole video and does nothing with its pictures."""

    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        with av.open(str(self.paths[index])) as container:
            container.streams.video[0].codec_context.thread_count = 1
            return sum(1 for _ in container.decode(video=0))


class PeerFrames(torch.utils.data.Dataset):
    """(path, frame) pairs through a peer, without labels. Files stay open, and a batch reads each in one call."""

    def __init__(self, reader, pairs, region):
        self.reader, self.pairs, self.region, self.open = reader, pairs, region, {}

    def __len__(self):
        return len(self.pairs)

    def __getitems__(self, indices):
        wanted, images = defaultdict(list), []
        for path, frame in sorted(self.pairs[index] for index in indices):
            wanted[path].append(frame)
        for path, frames in wanted.items():
            if path not in self.open:
                if len(self.open) == 24:
                    self.open.pop(next(iter(self.open))).close()
                self.open[path] = READERS[self.reader](path, self.region, SIZE)
            images += list(self.open[path].read(frames))
        return images


class ReadVideos(Bare):
    """A reader's best case: whole videos from start to end, with no shuffle."""

    def __init__(self, reader, paths):
        self.reader, self.paths = reader, paths

    def __getitem__(self, index):
        with closing(READERS[self.reader](self.paths[index], REGION, SIZE)) as video:
            return sum(len(video.read(range(start, start + 30))) for start in range(0, FRAMES, 30))


def paths_of(dataset):
    return [Path(dataset.root, "files", f"{video_id}.mp4") for video_id in dataset.video_ids]


def frames_of(dataset, **options):
    return vd.FrameDataset(dataset, release="latest", views="*", output_size=SIZE, fit="stretch", **options)


def ours(samples, shuffle, batches=None, frames_per_sample=1):
    options = {"batch_size": BATCH, "num_workers": WORKERS, "samples_per_epoch": batches and batches * BATCH}
    loader = vd.make_loader(samples, shuffle=shuffle, **options)
    return per_second(loader, lambda batch: len(batch["video_id"]) * frames_per_sample)


def peer(reader, pairs, region, batches=None):
    frames, generator = PeerFrames(reader, pairs, region), torch.Generator().manual_seed(0)
    sampler = torch.utils.data.RandomSampler(frames, num_samples=batches and batches * BATCH, generator=generator)
    return per_second(DataLoader(frames, BATCH, sampler=sampler, num_workers=WORKERS), len)


def whole_videos(videos):
    return per_second(DataLoader(videos, num_workers=WORKERS), int)


def first_epoch(dataset, cache):
    shutil.rmtree(cache, ignore_errors=True)
    return ours(frames_of(dataset, cache=cache), "uniform")


def contests(work: Path, clips):
    """Yield (title, the baseline's name, {contender: measure})."""
    hd = {"videos": 24, "frames": FRAMES, "size": (1280, 720), "region": REGION}
    dataset = make_dataset(work / "long", clips, keyframe_every=250, **hd)
    paths = paths_of(dataset)
    for title, offsets, reads in [("one random frame", [0], 48), ("a clip of 16, stride 4", range(0, 64, 4), 32)]:
        measures = {name: partial(per_cpu_second, name, paths[:4], offsets, reads) for name in READERS}
        yield f"Frames per CPU second: {title}", "torchcodec", measures

    every_frame = [(path, frame) for path in paths for frame in range(FRAMES)]
    as_clips = vd.ClipDataset(dataset, release="latest", views="*", output_size=SIZE, length=16, stride=4)
    covered = len(every_frame) / len(as_clips)
    epoch = {
        BARE: partial(whole_videos, Bare(paths)),
        "ours, shuffled frames": lambda: ours(frames_of(dataset), True),
        "ours, shuffled clips (footage covered)": lambda: ours(as_clips, True, frames_per_sample=covered),
        "ours, uniform, filling the cache": partial(first_epoch, dataset, work / "cache"),
        "ours, uniform, from the cache": lambda: ours(frames_of(dataset, cache=work / "cache"), "uniform"),
        "ours, uniform, no cache": lambda: ours(frames_of(dataset), "uniform", 4),
    }
    epoch |= {f"{name}, uniform": partial(peer, name, every_frame, REGION, 4) for name in PEERS}
    epoch |= {f"{name}, in order": partial(whole_videos, ReadVideos(name, paths[:4])) for name in READERS}
    yield "Frames per second: an epoch", BARE, epoch

    short = make_dataset(work / "short", clips, videos=2000, frames=300, size=(340, 256), keyframe_every=250)
    one_each = frames_of(short, anchor="video", jitter=True)
    pairs = list(zip(paths_of(short), np.random.default_rng(0).integers(300, size=2000).tolist(), strict=True))
    measures = {OURS: partial(ours, one_each, True)} | {name: partial(peer, name, pairs, None) for name in PEERS}
    yield "Frames per second: one random frame from each of 2,000 clips of 10 s", "torchcodec", measures

    dense = make_dataset(work / "dense", clips, keyframe_every=2, **hd)
    pairs = [(path, frame) for path in paths_of(dense) for frame in range(FRAMES)]
    measures = {OURS: lambda: ours(frames_of(dense), "uniform", 40)}
    measures |= {name: partial(peer, name, pairs, REGION, 40) for name in PEERS}
    yield "Frames per second: uniformly random frames, a keyframe every 2", "torchcodec", measures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", type=Path, help="a folder of videos to make the footage from")
    parser.add_argument("--pattern", default="*.mp4", help="which files of that folder")
    parser.add_argument("--work", type=Path, default=Path("data/benchmark"), help="for footage and cache: 5 GB")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="only the contenders whose table or name holds this text")
    parser.add_argument("--json", type=Path, help="write every round's figures here")
    arguments = parser.parse_args()
    clips = source_clips(arguments.clips, arguments.pattern)
    results = {
        "footage": [clip.name for clip in clips] if arguments.clips else "synthetic",
        "machine": f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}",
        "versions": {x: version(x) for x in ("av", "torch", "torchcodec", "decord", "opencv-python-headless")},
    }
    print(json.dumps(results))
    for title, baseline, measures in contests(arguments.work / ("clips" if arguments.clips else "synthetic"), clips):
        if not (chosen := {name for name in measures if arguments.only in f"{title} {name}"}):
            continue
        rounds = results[title] = {name: [] for name in measures if name in chosen or name == baseline}
        for _ in range(arguments.repeats):
            for name, figures in rounds.items():
                figures.append(measures[name]())
        print(f"\n| {title} | Median | Range | Against {baseline} |\n|---|--:|--:|--:|")
        for name, figures in rounds.items():
            ratio = statistics.median(figures) / statistics.median(rounds[baseline])
            spread = f"{min(figures):,.1f} to {max(figures):,.1f}"
            print(f"| {name} | {statistics.median(figures):,.1f} | {spread} | {ratio:.3g}x |", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
