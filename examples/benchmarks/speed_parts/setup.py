"""The footage, recipes and timing that the parts share."""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

import av
from footage import make_dataset

import vidlabel_data as vd

# The models of the options have moved between releases, but these modules import them in all.
from vidlabel_data.loading.datasets import DatasetOptions
from vidlabel_data.loading.loader import LoaderOptions

SIZE, BATCH, CLIP_BATCH = (224, 224), 32, 8
RUN, SHORT_SIZE = 250, (340, 256)
CLIP = {"length": 16, "stride": 4}
RECIPE = [{"RandomResizedCrop": {"size": 224, "scale": [0.3, 1]}}, "RandomHorizontalFlip"]
BARE = "bare decoding"


@dataclass(frozen=True)
class Setup:
    work: Path  # footage, which is kept
    scratch: Path  # caches, which are not
    clips: list[Path | int]
    videos: int  # of 720p, in a timed epoch

    @cached_property
    def hd(self) -> vd.Dataset:
        return make_dataset(self.work / "hd", self.clips, videos=8, frames=750, size=(1280, 720), keyframe_every=RUN)

    @cached_property
    def short(self) -> vd.Dataset:
        return make_dataset(self.work / "short", self.clips, videos=64, frames=300, size=SHORT_SIZE, keyframe_every=RUN)

    def hd_samples(self, kind=vd.FrameDataset, **options):
        return kind(self.hd, release="latest", **{"videos": self.hd.video_ids[: self.videos]} | options)

    def short_clips(self, **options) -> vd.ClipDataset:
        """One clip from each video, at a random place."""
        chosen = {"videos": self.short.video_ids[: 16 * self.videos], "anchor": "video", "jitter": True}
        return vd.ClipDataset(self.short, release="latest", **CLIP | chosen | options)

    def new_cache(self, cache_format: str) -> dict[str, str]:
        """The options for an empty cache."""
        return {"cache": mkdtemp(dir=self.scratch)} | ({} if cache_format == "raw" else {"cache_format": cache_format})

    def bare_decoding(self) -> dict[str, float]:
        since = time.process_time()
        frames = sum(map(decode_all, paths_of(self.hd)[: self.videos]))
        return {"Frames per CPU second": frames / (time.process_time() - since)}


def has_option(name: str) -> bool:
    """An older checkout, run for comparison, lacks some. The rows that need them are left out."""
    return name in LoaderOptions.model_fields | DatasetOptions.model_fields


def cache_formats() -> list[str]:
    return ["raw", "compact"] if has_option("cache_format") else ["raw"]


def paths_of(dataset: vd.Dataset) -> list[Path]:
    return [Path(dataset.root, "files", f"{video_id}.mp4") for video_id in dataset.video_ids]


def decode_all(path: Path) -> int:
    """Decode a whole video on one thread, do nothing with its pictures, and count them."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def timed_epoch(samples, unit="Frames", each=1, **options) -> dict[str, float]:
    """One epoch in this process, its planning included. A sample counts as `each` of `unit`."""
    since = time.process_time()
    loader = vd.make_loader(samples, **{"batch_size": CLIP_BATCH if samples.clip else BATCH, "shuffle": True} | options)
    count = sum(len(batch["video_id"]) for batch in loader)
    return {
        f"{unit} per CPU second": count * each / (time.process_time() - since),
        "Decodes a frame": loader.report()["measured"]["decoded_per_used"],
    }
