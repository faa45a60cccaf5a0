"""Loading on a GPU: `backend: nvdec` beside TorchCodec's CUDA decoder and our CPU workers, alone and with a model.

    python examples/benchmarks/gpu.py [PART ...] --clips FOLDER [--json results.json]

It needs the extras `cuda` and `bench`; TorchCodec also needs FFmpeg's libraries, and is left out without them. Each
row is one whole shuffled epoch with a random resized crop and a flip, unless its name says otherwise. Its rate and its
cores, which include worker processes, count from the first batch on. The first row has the process's first decoders.
"""

import argparse
import gc
import json
import os
import random
import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import torch
import torchvision
from footage import make_dataset, source_clips
from speed_parts.frames import TO_FLOAT
from speed_parts.setup import CLIP, RECIPE, RUN, SHORT_SIZE, paths_of
from speed_parts.table import Table
from torchvision.transforms import v2

import vidlabel_data as vd

BATCH, CLIP_BATCH, FRAMES, CLIPS_PER_VIDEO = 256, 32, 750, 8
ALONE = "the model alone"
CROP_AND_FLIP = v2.Compose([v2.RandomResizedCrop(224, scale=(0.3, 1)), v2.RandomHorizontalFlip()])
NORMALISE = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(**TO_FLOAT[1]["Normalize"])])


def cpu_seconds() -> float:
    total, process = 0.0, psutil.Process()
    for one in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(one.cpu_times()[:4])  # with the children that have ended
    return total


def timed(batches, step=None) -> dict[str, float]:
    """`batches` gives pixels on the GPU. A clip counts as all its images."""
    gc.collect()
    torch.cuda.synchronize()
    began, batches, images = time.perf_counter(), iter(batches), 0
    next(batches)
    torch.cuda.current_stream().synchronize()
    cpu, since = cpu_seconds(), time.perf_counter()
    for pixels in batches:
        images += pixels.shape[:-3].numel()
        if step:
            step(pixels)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - since
    return {
        "Images a second": images / seconds,
        "Cores": (cpu_seconds() - cpu) / seconds,
        "First batch, s": since - began,
    }


def ours(samples, workers: int, step=None) -> dict[str, float]:
    size, key = (CLIP_BATCH, "video") if samples.clip else (BATCH, "image")
    loader = vd.make_loader(samples, batch_size=size, shuffle=True, drop_last=True, num_workers=workers, device="cuda")
    figures = timed((batch[key] for batch in loader), step)
    report = loader.report()
    return figures | {
        "Decodes a frame": report["measured"]["decoded_per_used"],
        "Frames left to the CPU": report["measured"]["frames_on_cpu"],
    }


def torchcodec_batches(jobs, threads: int, finish):
    """A job is a batch's (path, frames) pairs. As its docs advise: approximate seeks, batched reads, and threads."""
    from torchcodec.decoders import VideoDecoder

    def load(job):
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            images = []
            for path, frames in job:
                decoder = VideoDecoder(path, device="cuda", seek_mode="approximate")
                images += map(CROP_AND_FLIP, decoder.get_frames_at(frames).data)
                assert not decoder.cpu_fallback, decoder.cpu_fallback
            pixels = torch.stack(images)
        stream.synchronize()
        return pixels

    with ThreadPoolExecutor(threads) as pool:
        pending = deque(pool.submit(load, job) for job in jobs[: 2 * threads])
        for place in range(len(jobs)):
            pixels = pending.popleft().result()
            pixels.record_stream(torch.cuda.current_stream())
            pending.extend(pool.submit(load, job) for job in jobs[place + 2 * threads :][:1])
            yield finish(pixels)


def torchcodec_rows(paths, threads: int, step=None) -> dict:
    try:
        import torchcodec.decoders  # noqa: F401
    except (ImportError, RuntimeError, OSError) as error:
        print(f"TorchCodec is left out: {str(error).splitlines()[0]}")
        return {}
    runs = [[(path, list(range(start, start + RUN)))] for path in paths[:32] for start in range(0, FRAMES, RUN)]

    def row(jobs):
        return timed(torchcodec_batches(jobs, threads, NORMALISE if step else lambda pixels: pixels), step)

    rows = {"TorchCodec, unshuffled: a run is a batch": partial(row, runs)}
    if step is None:  # an epoch of these would take a quarter of an hour
        rows["TorchCodec, shuffled: 100 batches of 8"] = partial(row, [random_frames(paths, 8, n) for n in range(100)])
    return rows


def random_frames(paths, count: int, seed: int):
    rng, by_path = random.Random(seed), defaultdict(list)
    for _ in range(count):
        by_path[rng.choice(paths)].append(rng.randrange(FRAMES))
    return [(path, sorted(frames)) for path, frames in by_path.items()]


def training(model, shape: tuple[int, ...]):
    """A step of SGD in bf16, warmed up, and the row of the model alone."""
    is_video = len(shape) == 5
    layout = torch.channels_last_3d if is_video else torch.channels_last
    model = model.to("cuda", memory_format=layout)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    labels = torch.randint(100, shape[:1], device="cuda")

    def step(pixels):
        pixels = (pixels.transpose(1, 2) if is_video else pixels).contiguous(memory_format=layout)
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(pixels), labels[: len(pixels)])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    ready = torch.randn(shape, device="cuda")
    for pixels in [ready[:RUN], ready] * 3:
        step(pixels)
    return step, lambda: {"Images a second": timed([ready] * 40, step)["Images a second"]}


def our_rows(make_samples, arguments, step=None) -> dict:
    def row(backend, workers):
        return ours(make_samples(backend=backend, augment=RECIPE + TO_FLOAT * bool(step)), workers, step)

    rows = {f"nvdec, {count} threads": partial(row, "nvdec", count) for count in arguments.threads}
    return rows | {f"CPU, {arguments.workers} workers": partial(row, "av", arguments.workers)}


def hd_rows(arguments, step=None) -> dict:
    footage = {"videos": arguments.videos, "frames": FRAMES, "size": (1280, 720), "keyframe_every": RUN}
    dataset = make_dataset(arguments.work / f"hd-{arguments.videos}", arguments.sources, **footage)
    rows = our_rows(partial(vd.FrameDataset, dataset, release="latest", short_side=256), arguments, step)
    return rows | torchcodec_rows(paths_of(dataset), arguments.threads[0], step)


def frames(arguments) -> Table:
    """720p frames, with no model."""
    return Table("720p frames, no model", hd_rows(arguments))


def resnet(arguments) -> Table:
    """ResNet-50 on batches of 256 of those frames."""
    step, alone = training(torchvision.models.resnet50(), (BATCH, 3, 224, 224))
    return Table("ResNet-50 on 720p frames", {ALONE: alone} | hd_rows(arguments, step), ALONE)


def clips(arguments) -> Table:
    """S3D on batches of 32 clips of 16x4, from short videos at 340x256."""
    footage = {"videos": 4 * arguments.videos, "frames": 300, "size": SHORT_SIZE, "keyframe_every": RUN}
    dataset = make_dataset(arguments.work / f"short-{arguments.videos}", arguments.sources, **footage)
    chosen = {"release": "latest", "anchor": "video", "count": CLIPS_PER_VIDEO, "jitter": True}
    step, alone = training(torchvision.models.video.s3d(), (CLIP_BATCH, CLIP["length"], 3, 224, 224))
    rows = our_rows(partial(vd.ClipDataset, dataset, **CLIP, **chosen), arguments, step)
    return Table("S3D on clips", {ALONE: alone} | rows, ALONE)


PARTS = {part.__name__: part for part in (frames, resnet, clips)}


def parse_arguments():
    parts = "parts:\n" + "\n".join(f"  {name:8}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=parts, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default all")
    parser.add_argument("--clips", type=Path, help="a folder of videos to make the footage from; else it is synthetic")
    parser.add_argument("--pattern", default="*.mp4", help="which files of that folder")
    parser.add_argument("--work", type=Path, default=Path("data/benchmark/gpu"), help="footage is kept here")
    parser.add_argument("--videos", type=int, default=64, help="of 750 frames at 720p; 4 times as many short ones")
    parser.add_argument("--threads", type=int, nargs="+", default=[8], help="decoding threads; a row for each")
    parser.add_argument("--workers", type=int, default=max(1, os.cpu_count() - 1), help="processes on the CPU")
    parser.add_argument("--repeats", type=int, default=1, help="rounds of the parts with a model")
    parser.add_argument("--only", default="", help="only the rows whose table or name holds this text")
    parser.add_argument("--json", type=Path, help="write every round's figures here")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    if not torch.cuda.is_available():
        parser.error("torch finds no GPU. speed.py measures the CPU.")
    arguments.sources = source_clips(arguments.clips, arguments.pattern)
    return arguments


def main():
    arguments = parse_arguments()
    torch.set_num_threads(1)
    torch.zeros(1, device="cuda")
    results = {"machine": f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, torch {torch.__version__}"}
    print(results["machine"])
    for name in arguments.parts or PARTS:
        table = PARTS[name](arguments)
        if rounds := table.measure(arguments.repeats, arguments.only):
            results[table.title] = rounds
            print(f"\n{table.markdown(rounds)}", flush=True)
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
