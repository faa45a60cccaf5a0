"""Torch datasets of frames and of clips."""

import os
from collections.abc import Sequence
from functools import cached_property
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import pyarrow.parquet as pq
import torch.utils.data

from vidlabel_data.errors import ConfigError, suggest
from vidlabel_data.files.locations import open_binary
from vidlabel_data.loading.batch import Sample
from vidlabel_data.loading.fetcher import Fetcher, Transform
from vidlabel_data.loading.keys import Request
from vidlabel_data.loading.placed import place_samples
from vidlabel_data.loading.sample_class import weighting_class
from vidlabel_data.selection.choice import choose
from vidlabel_data.selection.fingerprint import selecting_options
from vidlabel_data.selection.intervals import Ints
from vidlabel_data.selection.names import with_list_files_read
from vidlabel_data.selection.options import Clip, DatasetOptions, signature_with
from vidlabel_data.selection.placement import IMAGE
from vidlabel_data.selection.selection import Selection, digest
from vidlabel_data.spec.keypoints import Skeleton, track_names
from vidlabel_data.store import Dataset

Folder = str | os.PathLike[str] | Dataset


class VideoDataset(torch.utils.data.Dataset[Sample]):
    """What `FrameDataset` and `ClipDataset` share. Samples are in the order of video, first frame and view."""

    def _open(self, dataset: Folder, values: dict[str, Any], clip: Clip | None, transform: Transform | None) -> None:
        options = with_list_files_read(DatasetOptions.parse(values, type(self).__name__))
        folder = dataset if isinstance(dataset, Dataset) else Dataset.open(dataset)
        self._load(Selection(choose(folder, options), options), clip, transform)

    @classmethod
    def of_selection(cls, selection: Selection, clip: Clip | None, transform: Transform | None = None) -> Self:
        """A dataset of a selection that is already resolved, as that of a lock is."""
        dataset = cls.__new__(cls)
        dataset._load(selection, clip, transform)
        return dataset

    def _load(self, selection: Selection, clip: Clip | None, transform: Transform | None) -> None:
        if transform is not None and not callable(transform):
            raise ConfigError(f"transform is {transform!r}, but it must be a function from sample to sample.")
        _refuse_bare_torchvision(transform)
        self.selection, self.clip, self.transform = selection, clip, transform
        self.samples = place_samples(selection, clip)
        self.fetcher = Fetcher(selection, self.samples, is_clip=clip is not None)
        self._augment: Transform | None = None
        if (options := selection.options).augment:
            from vidlabel_data.loading.augment import Augment

            self._augment = augment = Augment.from_names(options.augment, min_visibility=options.min_visibility)
            augment.rehearse(*min(selection.sources.placement[:, IMAGE].tolist(), key=min))

    @property
    def class_names(self) -> list[str]:
        """The names that `labels`, `label` and `frame_labels` index."""
        return list(self.selection.classes.names)

    @property
    def release_id(self) -> str:
        return self.selection.release_id

    @property
    def video_ids(self) -> list[str]:
        return [video.metadata.video_id for video in self.selection.videos]

    @property
    def skeletons(self) -> dict[str, Skeleton]:
        """By label: the names of its keypoints, their edges and their symmetries."""
        pairs = zip(self.selection.vocabulary, self.selection.classes.skeletons, strict=True)
        return {name: skeleton for name, skeleton in pairs if skeleton is not None}

    @cached_property
    def track_names(self) -> dict[str, dict[int, str]]:
        """`{video_id: {track_id: name}}` for the individuals that had a name when they were imported."""
        with open_binary(self.selection.table_location) as file:
            names = track_names(pq.read_table(file, columns=["video_id", "track_id", "extra"]))
        return {video_id: names[video_id] for video_id in self.video_ids if video_id in names}

    @cached_property
    def sample_classes(self) -> Ints:
        """Each sample's `label`, or without markers its rarest object class. Balance and weights go by it."""
        return weighting_class(self.selection, self.samples)

    def describe(self) -> dict[str, Any]:
        """The release, options, counts and library versions, as JSON values to log with a run."""
        selection = self.selection
        return {
            "release": self.release_id,
            "class_names": self.class_names,
            "options": selection.options.model_dump(mode="json"),
            "clip": self.clip and self.clip.model_dump(mode="json"),
            "counts": {
                "samples": len(self),
                "videos": len(selection.videos),
                "views": len(selection.sources.view_ids or ()),
                "frames": int(np.sum(selection.lengths)),
                "objects": len(selection.labels.objects),
                "markers": len(selection.labels.markers),
            },
            "versions": {x: version(x) for x in ("vidlabel-data", "av", "numpy", "pyarrow", "torch")},
        }

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        """What decides the samples, in brief. Paths, the cache and the backend do not."""
        options = selecting_options(self.selection.options, self.clip)
        # The videos and views chosen count, not the words that chose them.
        brief = {
            key: value if len(repr(value)) < 120 else digest(value)
            for key, value in options.items()
            if key not in ("videos", "exclude", "views", "fraction", "group_by")
        }
        return self.selection.fingerprint() | brief

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Sample:
        return self.fetcher.samples([index], self._transforms())[0]

    def __getitems__(self, indices: Sequence[int]) -> Any:
        """The list of these samples. Each run of frames is decoded once for all of them."""
        if isinstance(indices, Request):
            return self.fetcher.deliver(indices, self._transforms())
        return self.fetcher.samples(indices, self._transforms())

    def __repr__(self) -> str:
        counts = f"{len(self):,} samples, {len(self.video_ids):,} videos, {len(self.class_names)} classes"
        return f"{type(self).__name__}({self.release_id}: {counts})"

    def _transforms(self) -> list[Transform]:
        return [transform for transform in (self._augment, self.transform) if transform is not None]


def _refuse_bare_torchvision(transform: Any) -> None:
    """Given a sample, a v2 transform changes its first tensor and passes the labels through, without an error."""
    kind = type(transform)
    if not kind.__module__.startswith("torchvision.") or kind.__name__ == "Lambda":
        return
    if not hasattr(transform, "transforms"):
        raise ConfigError(
            f"transform has torchvision's {kind.__name__}, which would get the pixels but not their labels. "
            "Wrap the torchvision transforms: transform=vd.Augment([...])."
        )
    for inner in transform.transforms:
        _refuse_bare_torchvision(inner)


class FrameDataset(VideoDataset):
    """Single frames of a release, with their labels: `FrameDataset("traffic", release="latest")`.

    A sample is a dict with `image`, uint8 (3, H, W), and `boxes` (N, 4) in that image's pixels.
    The options are those of `DatasetOptions`; `docs/options.md` lists them and every key of a sample.
    """

    def __init__(self, dataset: Folder, *, transform: Transform | None = None, **options: Any) -> None:
        if clip_options := sorted(options.keys() & Clip.model_fields):
            raise ConfigError(f"FrameDataset: {clip_options[0]!r} is an option of ClipDataset.")
        self._open(dataset, options, None, transform)

    __signature__ = signature_with(__init__, DatasetOptions)


class ClipDataset(VideoDataset):
    """Clips of a release: `ClipDataset("traffic", release="latest", length=16, stride=4)`.

    A sample has `video`, uint8 (T, 3, H, W). Its objects are one flat table, in which `clip_position` gives
    each one's frame. Length 16 with stride 4 covers 61 frames, all in one time window of one view.
    The options are those of `Clip` and `DatasetOptions`; `docs/options.md` lists them.
    """

    def __init__(self, dataset: Folder, *, transform: Transform | None = None, **options: Any) -> None:
        known = Clip.model_fields | DatasetOptions.model_fields
        if unknown := sorted(options.keys() - known):
            raise ConfigError(f"ClipDataset: unknown key {unknown[0]!r}. {suggest(unknown[0], known)}")
        clip = Clip.parse({key: options.pop(key) for key in Clip.model_fields if key in options}, "ClipDataset")
        self._open(dataset, options, clip, transform)

    __signature__ = signature_with(__init__, Clip, DatasetOptions)
