"""Random reads and epochs with a fixed crop, beside TorchCodec, decord and OpenCV. Epochs are in wall time."""

import shutil
import time
from collections import defaultdict
from contextlib import closing
from functools import partial

import numpy as np
import torch
from footage import make_dataset
from peers import READERS
from torch.utils.data import DataLoader

import vidlabel_data as vd
from speed_parts.setup import BARE, BATCH, SIZE, Setup, decode_all, paths_of
from speed_parts.table import Table

REGION, FRAMES, WORKERS = (320, 40, 640, 640), 750, 2
OURS = "vidlabel-data"
PEERS = [name for name in READERS if name != OURS]


def per_cpu_second(reader, paths, offsets, reads):
    """Frames per CPU second from open files. Every reader gets the same random starts."""
    videos, random = [READERS[reader](path, REGION, SIZE) for path in paths], np.random.default_rng(0)
    starts = random.integers(FRAMES - offsets[-1], size=reads).tolist()
    since = time.process_time()
    for number, start in enumerate(starts):
        videos[number % len(videos)].read([start + offset for offset in offsets])
    return {"Frames per CPU second": reads * len(offsets) / (time.process_time() - since)}


def per_second(loader, count):
    """`count(batch)` summed over an epoch, per second of wall time, the workers' start included."""
    since = time.perf_counter()
    return {"Frames per second": sum(map(count, loader)) / (time.perf_counter() - since)}


class Bare(torch.utils.data.Dataset):
    """Decodes a whole video and does nothing with its pictures."""

    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return decode_all(self.paths[index])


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


def readers(setup: Setup):
    """A fixed crop beside every peer, with 2 workers: about 25 minutes and 5 GB."""
    work, clips, cache = setup.work, setup.clips, setup.scratch / "readers"
    hd = {"videos": 24, "frames": FRAMES, "size": (1280, 720), "region": REGION}
    dataset = make_dataset(work / "long", clips, keyframe_every=250, **hd)
    paths = paths_of(dataset)
    for title, offsets, reads in [("One random frame", [0], 48), ("A clip of 16, stride 4", range(0, 64, 4), 32)]:
        measures = {name: partial(per_cpu_second, name, paths[:4], offsets, reads) for name in READERS}
        yield Table(title, measures, "torchcodec")

    every_frame = [(path, frame) for path in paths for frame in range(FRAMES)]
    as_clips = vd.ClipDataset(dataset, release="latest", views="*", output_size=SIZE, length=16, stride=4)
    covered = len(every_frame) / len(as_clips)
    epoch = {
        BARE: partial(whole_videos, Bare(paths)),
        "ours, shuffled frames": lambda: ours(frames_of(dataset), True),
        "ours, shuffled clips (footage covered)": lambda: ours(as_clips, True, frames_per_sample=covered),
        "ours, uniform, filling the cache": partial(first_epoch, dataset, cache),
        "ours, uniform, from the cache": lambda: ours(frames_of(dataset, cache=cache), "uniform"),
        "ours, uniform, no cache": lambda: ours(frames_of(dataset), "uniform", 4),
    }
    epoch |= {f"{name}, uniform": partial(peer, name, every_frame, REGION, 4) for name in PEERS}
    epoch |= {f"{name}, in order": partial(whole_videos, ReadVideos(name, paths[:4])) for name in READERS}
    yield Table("An epoch", epoch, BARE)

    short = make_dataset(work / "many", clips, videos=2000, frames=300, size=(340, 256), keyframe_every=250)
    one_each = frames_of(short, anchor="video", jitter=True)
    pairs = list(zip(paths_of(short), np.random.default_rng(0).integers(300, size=2000).tolist(), strict=True))
    measures = {OURS: partial(ours, one_each, True)} | {name: partial(peer, name, pairs, None) for name in PEERS}
    yield Table("One random frame from each of 2,000 clips of 10 s", measures, "torchcodec")

    dense = make_dataset(work / "dense", clips, keyframe_every=2, **hd)
    pairs = [(path, frame) for path in paths_of(dense) for frame in range(FRAMES)]
    measures = {OURS: lambda: ours(frames_of(dense), "uniform", 40)}
    measures |= {name: partial(peer, name, pairs, REGION, 40) for name in PEERS}
    yield Table("Uniformly random frames, a keyframe every 2", measures, "torchcodec")
