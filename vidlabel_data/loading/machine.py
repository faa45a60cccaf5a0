"""What a loader asks of the machine's memory, and what the machine has."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pydantic import ByteSize

from vidlabel_data.errors import warn
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.options import LoaderOptions

_PREFETCH_BYTES = 128 * 2**20


def readable(size: float) -> str:
    return ByteSize(size).human_readable(separator=" ")


def batch_bytes(samples: Samples, batch_size: int) -> int:
    return int(samples.footage.frame_bytes.max()) * samples.length * min(batch_size, len(samples))


def prefetch_factor(samples: Samples, options: LoaderOptions) -> int:
    """A worker decodes a run in one go, then serves many batches at no cost. Depth evens that out."""
    if options.prefetch_factor:
        return options.prefetch_factor
    room = min(_PREFETCH_BYTES, free_shared_memory() / 2 / max(options.num_workers * _local_ranks(), 1))
    return min(max(int(room // batch_bytes(samples, options.batch_size)), 2), 16)


def shared_bytes(samples: Samples, options: LoaderOptions) -> int:
    """The batches on their way from one rank's workers, and the one in use."""
    on_the_way = min(options.num_workers * prefetch_factor(samples, options), len(samples) // options.batch_size)
    return (on_the_way + 1) * batch_bytes(samples, options.batch_size) if options.num_workers else 0


def warn_if_too_large(samples: Samples, options: LoaderOptions) -> None:
    held = min(options.memory * max(options.num_workers, 1) * _local_ranks(), batch_bytes(samples, len(samples)))
    if options.shuffle is True and held > (total := total_memory()):
        warn(
            f"The workers may hold {readable(held)} of frames, and this machine has {readable(total)}. "
            "Lower `memory` or `num_workers`."
        )
    if (shared := shared_bytes(samples, options) * _local_ranks()) > (free := free_shared_memory()):
        warn(
            f"Batches from workers need {readable(shared)} of shared memory, and {readable(free)} is free. "
            "Enlarge /dev/shm (docker run --shm-size), or lower `batch_size` or `num_workers`."
        )


def total_memory() -> float:
    limits = [float("inf")]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def free_shared_memory() -> float:
    return shutil.disk_usage("/dev/shm").free if Path("/dev/shm").is_dir() else float("inf")


def _local_ranks() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
