"""How well batches mix when each worker has few videos, and what that costs."""

import itertools
import warnings
from functools import partial
from statistics import mean

from footage import make_dataset

import vidlabel_data as vd
from speed_parts.setup import BATCH, RUN, Setup, has_option
from speed_parts.table import Table

VIDEOS, RANKS, WORKERS = 200, 8, 8


def mixing(setup: Setup):
    """Videos in a batch of 32, with 200 videos on 8 ranks of 8 workers."""
    footage = {"videos": VIDEOS, "frames": RUN, "size": (64, 48), "keyframe_every": RUN}  # only counts matter
    frames = vd.FrameDataset(make_dataset(setup.scratch / "mixing", setup.clips[:1], **footage), release="latest")
    orders = {"uniform": {"shuffle": "uniform"}, "shuffle: true": {"shuffle": True}}
    if has_option("order_version"):
        orders["order_version: 1"] = {"shuffle": True, "order_version": 1}
    contenders = {name: partial(_counts, frames, **order) for name, order in orders.items()}
    yield Table(f"{VIDEOS} videos of one run on {RANKS} ranks of {WORKERS} workers", contenders)


def _counts(frames, **order):
    """Videos are counted in the batches of all ranks, and decodes while the first rank really reads."""
    order |= {"batch_size": BATCH, "num_workers": WORKERS, "world_size": RANKS}
    batches = [batch for rank in range(RANKS) for batch in vd.BatchSampler(frames, rank=rank, **order)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")  # more workers than cores
        loader = vd.make_loader(frames, rank=0, prefetch_factor=1, **order)
        for _ in itertools.islice(loader, WORKERS if order["shuffle"] == "uniform" else None):
            pass  # uniform batches all cost alike, and a great deal
    report = loader.report()
    return {
        f"Videos in a batch of {BATCH}": mean(len({i // RUN for i in x}) for x in batches if len(x) == BATCH),
        "Decodes a frame": report["measured"]["decoded_per_used"],
        "If none were skipped": report["planned"]["decoded_per_used"],
    }
