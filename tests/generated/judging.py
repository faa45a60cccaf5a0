"""Compare all that a reader gives, in many orders, with a plain sequential decode."""

import os
import random
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np

from tests.generated.edits import LOSING
from tests.generated.making import make
from tests.generated.recipes import Recipe
from vidlabel_data import Dataset, VideoError
from vidlabel_data.video import VideoReader, resolve_timeline

FAILURES = ("wrong", "length", "refused")
"""Worst first: another picture, another number of frames, and an error though the plain decode is clean."""
# What the H.264 decoder says of a packet without a picture, and of a start at an open GOP.
_HARMLESS = re.compile("no frame|co located POCs|mmco: unref")


@dataclass
class Verdict:
    kind: str
    """One of `FAILURES`, "exact", "damaged" (and rightly refused in part), "no picture" or "not made"."""
    detail: str = ""
    is_slow: bool = False


@dataclass
class Truth:
    images: list[np.ndarray] = field(default_factory=list)
    packets: int = 0
    is_damaged: bool = False


def plain_decode(path: Path) -> Truth:
    truth, size, was_cut = Truth(), None, None
    with av.open(str(path)) as file:
        stream = file.streams.video[0]
        stream.codec_context.thread_count = 1
        for packet in file.demux(stream):
            truth.packets += bool(packet.size)
            was_cut = not packet.is_keyframe if was_cut is None else was_cut
            frames, has_failed = _decode(packet)
            truth.is_damaged |= has_failed and (bool(truth.images) or packet.is_keyframe or not was_cut)
            for frame in frames:
                truth.is_damaged |= frame.is_corrupt
                size, turns = size or (frame.width, frame.height), round(frame.rotation / 90)
                image = frame.reformat(*size, threads=1).reformat(format="rgb24", threads=1).to_ndarray()
                truth.images.append(np.rot90(image, turns))
    return truth


def _decode(packet: av.Packet) -> tuple[list[av.VideoFrame], bool]:
    """The pictures, and whether there was an error. The HEVC decoder only logs those."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as log:
            frames, has_raised = packet.decode(), False
    except av.FFmpegError:
        frames, has_raised = [], True
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(True)
    return frames, any(not _HARMLESS.search(message) for _, _, message in log) or (has_raised and not log)


def judge_recipe(recipe: Recipe) -> Verdict:
    with tempfile.TemporaryDirectory() as folder:
        try:
            path = make(recipe, Path(folder))
        except av.FFmpegError as error:
            return Verdict("not made", str(error))
        losing = LOSING | {"cut_anywhere"} if recipe.join == "bytes" else LOSING  # each of the files is cut
        return judge(path, is_damaged=any(name in losing for name, _ in recipe.edits))


def judge(path: Path, *, is_damaged: bool = False) -> Verdict:
    try:
        truth = plain_decode(path)
    except (av.FFmpegError, IndexError):
        truth = Truth()
    if not truth.images:
        return Verdict("no picture")
    truth.is_damaged |= is_damaged
    faults: dict[str, dict[str, set]] = {kind: {} for kind in FAILURES}
    is_slow = False
    for way, prepare in (("bare", _bare), ("dataset", _as_in_a_dataset)):
        with (
            warnings.catch_warnings(action="ignore"),
            tempfile.TemporaryDirectory() as folder,
            patch.dict(os.environ, VIDLABEL_DATA_CACHE=str(cache := Path(folder, "cache"))),
        ):
            try:
                new_reader = prepare(path, Path(folder, "dataset"))
                is_slow |= new_reader().timeline.slow_reason is not None
                for kind, order, what in _faults(new_reader, truth, cache):
                    faults[kind].setdefault(f"{way} {order}", set()).add(what)
            except VideoError as error:
                faults["refused"][way] = {str(error).replace(str(path), path.name)}
    kind = next((kind for kind in FAILURES if faults[kind]), "exact")
    detail = (
        f"{sorted(set().union(*faults[kind].values()), key=lambda x: str(x).zfill(4))} ({', '.join(faults[kind])})"
        if kind in faults
        else ""
    )
    return Verdict("damaged" if kind == "refused" and truth.is_damaged else kind, detail, is_slow)


def _bare(path: Path, folder: Path) -> Callable[[], VideoReader]:
    return lambda: VideoReader(path)


def _as_in_a_dataset(path: Path, folder: Path) -> Callable[[], VideoReader]:
    dataset = Dataset.create(folder)
    dataset.add_video(path, "clip")
    metadata = dataset.metadata("clip")
    timeline = resolve_timeline(str(path), metadata, dataset.frame_index("clip"))
    return lambda: VideoReader(path, metadata=metadata, timeline=timeline)


def _faults(new_reader: Callable[[], VideoReader], truth: Truth, cache: Path) -> Iterator[tuple[str, str, int | str]]:
    """(kind, order, frame) for each fault."""
    first = new_reader()
    length, is_slow = len(first), first.timeline.slow_reason is not None
    # A packet that is lost to damage keeps its number, which the plain decode gives to the next picture.
    kept = length - len(truth.images)
    if kept and not (truth.is_damaged and 0 < kept <= truth.packets):
        yield "length", "length", f"{length} for {len(truth.images)}"
        kept, length = 0, min(length, len(truth.images))
    for order, reads in _orders(length):
        if not is_slow:  # what one reader finds out must not shield the next
            shutil.rmtree(cache, ignore_errors=True)
        with new_reader() as reader:
            for frames in reads:
                try:
                    images = reader.read(frames)
                except VideoError:
                    yield "refused", order, frames[0]
                    continue
                for frame, image in zip(frames, images, strict=True):
                    if not any(np.array_equal(image, x) for x in truth.images[max(0, frame - kept) : frame + 1]):
                        yield "wrong", order, frame


def _orders(length: int) -> Iterator[tuple[str, list[list[int]]]]:
    """The reads that one reader gets, and a name for their order."""
    rng, frames = random.Random(length), list(range(length))
    yield "shuffled", [[frame] for frame in rng.sample(frames, length)]
    yield "backward", [[frame] for frame in reversed(frames)]
    yield "clips", [frames[start :: rng.randint(1, 4)][:4] for start in rng.choices(frames, k=8)] + [frames]
    for frame in frames:
        yield "fresh", [[frame]]
