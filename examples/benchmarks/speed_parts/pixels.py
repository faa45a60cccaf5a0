"""How far the pixels of a folded crop are from those of torchvision's two resamples."""

from functools import partial

import numpy as np
import torch

import vidlabel_data as vd
from speed_parts.setup import CLIP, RECIPE, Setup, cache_formats
from speed_parts.table import Table


def pixels(setup: Setup):
    """Folded crops against the unaugmented sample passed through torchvision, with the same draws."""
    frames = partial(setup.hd_samples, short_side=256, step=12)
    rows = {
        "720p frames": (frames, {}),
        "720p clips": (partial(setup.hd_samples, vd.ClipDataset, short_side=256, **CLIP), {}),
        "340x256 clips": (partial(setup.short_clips, videos=setup.short.video_ids[:8]), {}),
    }
    rows |= {f"720p frames, {name} cache": (frames, setup.new_cache(name)) for name in cache_formats()}
    yield Table("Folded against two resamples", {name: partial(_folded, *row) for name, row in rows.items()})


def _folded(make, cache):
    augment = vd.Augment.from_names(RECIPE)
    # Inside a function of the user's, the transforms are out of the loader's sight and cannot be folded.
    both = make(augment=RECIPE, **cache), make(transform=lambda sample: augment(sample))
    return difference(*(vd.make_loader(samples, batch_size=4) for samples in both))


def difference(batches, references) -> dict[str, float]:
    """Between the uint8 RGB pixels of two loaders that give the same samples."""
    counts = np.zeros(256, np.int64)
    for batch, reference in zip(batches, references, strict=True):
        torch.testing.assert_close(batch["source_matrix"], reference["source_matrix"])  # or the draws differ
        own, other = (x["video" if "video" in x else "image"] for x in (batch, reference))
        counts += torch.bincount((own.maximum(other) - own.minimum(other)).flatten(), minlength=256).numpy()
    shares, levels = counts / counts.sum(), np.arange(256)
    squared = float(shares @ levels**2)
    return {
        "Mean difference, levels": float(shares @ levels),
        "99th percentile": int(np.searchsorted(shares.cumsum(), 0.99)),
        "PSNR in RGB, dB": float(10 * np.log10(255**2 / squared)) if squared else float("inf"),
    }
