"""Shuffled epochs of 720p footage, against bare decoding of the same files."""

import time
from functools import partial
from pathlib import Path

import vidlabel_data as vd
from speed_parts.pixels import difference
from speed_parts.setup import BARE, BATCH, CLIP, RECIPE, SIZE, Setup, cache_formats, has_option, timed_epoch
from speed_parts.table import Table

JITTER = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4}
TO_FLOAT = [
    {"ToDtype": {"dtype": "float32", "scale": True}},
    {"Normalize": {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}},
]


def plain(setup: Setup):
    """Frames and clips without augmentation."""
    fixed = {"output_size": SIZE, "fit": "crop"}
    frames, clips = setup.hd_samples(**fixed), setup.hd_samples(vd.ClipDataset, **CLIP, **fixed)
    contenders = {
        BARE: setup.bare_decoding,
        "frames, a fixed crop": partial(timed_epoch, frames),
        "clips, a fixed crop (footage covered)": partial(timed_epoch, clips, each=len(frames) / len(clips)),
    }
    yield Table("Shuffled 720p, no augmentation", contenders, BARE)


def recipe(setup: Setup):
    """Frames with a resized crop and a flip, then also with colour."""
    contenders = {BARE: setup.bare_decoding}
    contenders["the recipe"] = partial(timed_epoch, setup.hd_samples(short_side=256, augment=RECIPE))
    for name, jitter in {"with colour": JITTER, "with colour and hue": JITTER | {"hue": 0.1}}.items():
        frames = setup.hd_samples(short_side=256, augment=[*RECIPE, {"ColorJitter": jitter}, *TO_FLOAT])
        contenders[name] = partial(timed_epoch, frames)
        if has_option("device"):
            contenders[f"{name}, device: cpu"] = partial(timed_epoch, frames, device="cpu")
    yield Table("Shuffled 720p frames, short_side: 256", contenders, BARE)


def cache(setup: Setup):
    """The recipe from warm caches, with their disk and fidelity."""
    caches = {name: setup.new_cache(name) for name in cache_formats()}
    contenders, filling = {BARE: setup.bare_decoding}, {}
    for name, options in caches.items():
        frames, since = setup.hd_samples(short_side=256, augment=RECIPE, **options), time.process_time()
        timed_epoch(frames)
        filling[name] = len(frames) / (time.process_time() - since)
        contenders[f"{name}, shuffle: true"] = partial(timed_epoch, frames)
        contenders[f"{name}, shuffle: uniform"] = partial(timed_epoch, frames, shuffle="uniform")
    yield Table("The recipe from a warm cache", contenders, BARE)

    def stored(name):
        own, raw = (setup.hd_samples(short_side=256, **caches[x]) for x in (name, "raw"))
        disk, raw_disk = (_disk_bytes(caches[x]["cache"]) for x in (name, "raw"))
        figures = {"First epoch, frames per CPU second": filling[name], "KB a frame": disk / len(own) / 1000}
        if name == "raw":
            return figures
        loaders = (vd.make_loader(x, batch_size=BATCH) for x in (own, raw))
        return figures | {"Times smaller than raw": raw_disk / disk} | difference(*loaders)

    yield Table("The cache, before augmentation", {name: partial(stored, name) for name in caches})


def _disk_bytes(folder: str) -> int:
    return sum(512 * path.stat().st_blocks for path in Path(folder).rglob("*"))
