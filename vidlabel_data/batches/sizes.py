"""How much memory samples take, worked out from their fields, and what the machine has for them."""

import os
import shutil
from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np

from vidlabel_data.batches.fields import field_named, fields_of
from vidlabel_data.batches.markers import segments_of
from vidlabel_data.batches.sound import sound_spans
from vidlabel_data.config.options import LoaderOptions
from vidlabel_data.errors import warn
from vidlabel_data.limits import readable, total_memory
from vidlabel_data.sampling.draws import evenly
from vidlabel_data.sampling.samples import FRAMES_AT_ONCE, Samples
from vidlabel_data.selection.selection import Selection

_PREFETCH_BYTES = 128 * 2**20
_SAMPLES_COUNTED = 256


def sample_bytes(selection: Selection, samples: Samples, is_clip: bool) -> int:
    """The tensors of one sample or group of the largest size, with the mean number of objects, before transforms."""
    return samples.members.count * _member_bytes(selection, samples, is_clip)


def _member_bytes(selection: Selection, samples: Samples, is_clip: bool) -> int:
    index = evenly(len(samples), min(len(samples), _SAMPLES_COUNTED, max(FRAMES_AT_ONCE // samples.length, 1)))
    frames = samples.frames(index, samples.start[index])[0]
    objects = len(selection.crops.objects_at(samples.with_objects(frames).ravel())[0])
    counts = {"dataset": 0, "sample": 1, "frame": samples.length, "object": objects / len(index)}
    counts["segment"] = len(segments_of(selection, frames).row) / len(index) if selection.options.segments else 0
    width, height = selection.crops.image_size[selection.crops.image_size.prod(axis=1).argmax()].tolist()
    sizes = {"H": height, "W": width, "C": len(selection.classes.names), "K": selection.flip_orders.shape[1]}
    if (audio := selection.options.audio) is not None:
        sizes |= {"channels": audio.channels, "S": int(sound_spans(selection, frames)[1].mean())}
    pixels = samples.length * int(samples.footage.frame_bytes.max())
    return pixels + round(
        sum(
            counts[x.axis] * np.dtype(x.dtype).itemsize * prod(n if isinstance(n, int) else sizes[n] for n in x.shape)
            for x in fields_of(selection.options, is_clip).values()
            if x.dtype is not None and x.moves != "pixels"
        )
        + sum(counts[field_named(name).axis] * column.bytes_each for name, column in selection.extras.items())
    )


def prefetch_factor(batch_bytes: int, options: LoaderOptions) -> int:
    """A worker decodes a run in one go, then serves many batches at no cost. Depth evens that out."""
    if options.prefetch_factor:
        return options.prefetch_factor
    free = free_shared_memory()
    room = min(_PREFETCH_BYTES, free / 2 / max(options.num_workers * _local_ranks(), 1))
    return min(max(int(room // batch_bytes), 2), 16)


def shared_bytes(batch_bytes: int, steps: int, options: LoaderOptions) -> int:
    """The batches on their way from one rank's workers, and the one in use."""
    on_the_way = min(options.num_workers * prefetch_factor(batch_bytes, options), steps)
    return (on_the_way + 1) * batch_bytes if options.num_workers else 0


def warn_if_too_large(datasets: Sequence[Samples], shared: int, options: LoaderOptions) -> None:
    all_frames = sum(int(x.footage.frame_bytes.max()) * x.length * x.members.count * len(x) for x in datasets)
    held = min(options.memory * max(options.num_workers, 1) * _local_ranks(), all_frames)
    if options.shuffle is True and held > (total := total_memory()):
        warn(
            f"The workers may hold {readable(held)} of frames, and this machine has {readable(total)}. "
            "Lower `memory` or `num_workers`."
        )
    if (needed := shared * _local_ranks()) > (free := free_shared_memory()):
        warn(
            f"Batches from workers need {readable(needed)} of shared memory, and {readable(free)} is free. "
            "Enlarge /dev/shm (docker run --shm-size), or lower `batch_size` or `num_workers`."
        )


def free_shared_memory() -> float:
    return shutil.disk_usage("/dev/shm").free if Path("/dev/shm").is_dir() else float("inf")


def _local_ranks() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
