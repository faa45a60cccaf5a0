"""Torch datasets of frames and of clips."""

import os
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple, Self

import numpy as np
import torch.utils.data

from vidlabel_data.augment.augment import Augment
from vidlabel_data.augment.pipeline import Finish, Pipeline, Transform
from vidlabel_data.augment.seeding import under_seeds
from vidlabel_data.batches.collation import Sample, as_loaded
from vidlabel_data.batches.reader import Report
from vidlabel_data.batches.sharing import Shared
from vidlabel_data.batches.sizes import sample_bytes
from vidlabel_data.config.fingerprint import selecting_options
from vidlabel_data.config.names import with_list_files_read
from vidlabel_data.config.options import Clip, DatasetOptions, signature_with
from vidlabel_data.errors import ConfigError, VidlabelError, suggest
from vidlabel_data.files.urls import shown
from vidlabel_data.frames.cache.cache import cache_folder
from vidlabel_data.intervals import Ints
from vidlabel_data.limits import check_fits_in_memory
from vidlabel_data.loading.indices import PLAIN, ReaderKey, Readers, Request, as_plan, from_zero
from vidlabel_data.sampling.anchors import make_samples
from vidlabel_data.sampling.plan import BatchPlan
from vidlabel_data.sampling.released import released_tables
from vidlabel_data.sampling.sample_class import weighting_classes
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.sampling.surprises import warn_of_surprises
from vidlabel_data.selection.choice import choose
from vidlabel_data.selection.selection import Selection, digest
from vidlabel_data.spec.keypoints import Skeleton, track_names
from vidlabel_data.store import Dataset
from vidlabel_data.store.parquet import open_parquet
from vidlabel_data.video.sources import SOURCES

Folder = str | os.PathLike[str] | Dataset
_TOO_LARGE = (
    ("One sample", "Lower output_size or the clip's length."),
    ("One group", "Lower the count of together, output_size or the clip's length."),
)


class Delivery(NamedTuple):
    """A worker's answer to a `Request`. It is a named tuple because torch pins the tensors in those."""

    batch: Any
    report: Report
    error: VidlabelError | None = None  # raised in the main process, without a worker's traceback around it
    finish: Finish | None = None  # what the `Request` left undone


@dataclass
class _Asked:
    """The draw for which a subclass's `__getitem__` is running."""

    dataset: "VideoDataset"
    draw: int | None
    is_padding: bool


_asked: ContextVar[_Asked | None] = ContextVar("asked", default=None)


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
        check_transform(transform)
        self.clip, self.transform, options = clip, transform, selection.options
        self._tables = Shared((selection, make_samples(selection, clip)))
        warn_of_surprises(selection, self.samples, clip)
        released = released_tables(selection, self.samples, clip)
        self._released = released and Shared(released)
        cache = None if options.cache is None else cache_folder(options)
        self._readers = Readers(self._tables, clip is not None, cache, self._released)
        SOURCES[options.backend].version()  # a missing library is named now, not in a worker
        self.sample_bytes = sample_bytes(selection, self.samples, clip is not None)
        check_fits_in_memory(self.sample_bytes, *_TOO_LARGE[options.together is not None])
        self._augment: Transform | None = None
        self._pipeline = Pipeline((), selection, self.samples.members)
        if options.augment:
            self._augment = augment = Augment.from_names(options.augment, min_visibility=options.min_visibility)
            augment.rehearse(*min(selection.views.geometry.image_size.tolist(), key=min), pixels=options.pixels)

    @property
    def selection(self) -> Selection:
        return self._tables.value[0]

    @property
    def samples(self) -> Samples:
        return self._tables.value[1]

    @property
    def as_released(self) -> tuple[Selection, Samples] | None:
        """The tables on which order versions 1 and 2 run, if they have been corrected since."""
        return self._released.value if self._released else None

    @property
    def pipeline(self) -> Pipeline:
        """Made anew when `transform` is replaced, as a schedule of augmentations does."""
        transforms = tuple(x for x in (self._augment, self.transform) if x is not None)
        if [*map(id, transforms)] != [*map(id, self._pipeline.transforms)]:
            self._pipeline = Pipeline(transforms, self.selection, self.samples.members)
        return self._pipeline

    @property
    def class_names(self) -> list[str]:
        """The names that `labels`, `label` and `frame_labels` index."""
        return list(self.selection.classes.names)

    @property
    def release_id(self) -> str:
        return self.selection.release_id

    @property
    def video_ids(self) -> list[str]:
        return list(self.selection.videos.ids)

    @property
    def skeletons(self) -> dict[str, Skeleton]:
        """By label: the names of its keypoints, their edges and their symmetries."""
        pairs = zip(self.selection.vocabulary, self.selection.classes.skeletons, strict=True)
        return {name: skeleton for name, skeleton in pairs if skeleton is not None}

    @cached_property
    def track_names(self) -> dict[str, dict[int, str]]:
        """`{video_id: {track_id: name}}` for the individuals that had a name when they were imported."""
        with open_parquet(self.selection.table_location) as file:
            names = track_names(file.read(["video_id", "track_id", "extra"], use_threads=False))
        return {video_id: names[video_id] for video_id in self.video_ids if video_id in names}

    @cached_property
    def sample_classes(self) -> Ints:
        """Each sample's `label`, or without markers its rarest object class. Balance and weights go by it."""
        return weighting_classes(self.selection, self.samples)

    def describe(self) -> dict[str, Any]:
        """The release, options, counts and library versions, as JSON values to log with a run."""
        selection, options = self.selection, self.selection.options.model_dump(mode="json")
        for key in ("roots", "allow_urls"):  # a URL's signature must not reach a log
            options[key] = list(map(shown, options[key])) if isinstance(options[key], list) else options[key]
        return {
            "release": self.release_id,
            "class_names": self.class_names,
            "options": options,
            "clip": self.clip and self.clip.model_dump(mode="json"),
            "counts": {
                "samples": len(self),
                "videos": len(selection.videos),
                "views": len(selection.views.ids or ()),
                "frames": int(np.sum(selection.videos.lengths)),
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
            if key not in ("videos", "exclude", "videos_with", "views", "fraction", "group_by")
        }
        return self.selection.fingerprint() | brief

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Any:
        """A `Sample`; with `together`, a list of them."""
        asked = _asked.get()
        if asked is None or asked.dataset is not self or asked.draw != index:
            return _read(self, *_plan(self.samples, [index]))[0]
        # Once only: a subclass that reads its sample again, for a second view of it, wants another augmentation.
        draw, asked.draw = asked.draw, None
        sample = _read(self, *_plan(self.samples, [draw]))[0]
        asked.is_padding |= any(isinstance(x, dict) and bool(x["is_padding"]) for x in _members(self, sample))
        return sample

    def __getitems__(self, indices: Sequence[int]) -> Any:
        """The list of these samples. Each run of frames is decoded once for all of them."""
        if not isinstance(indices, Request):
            samples = (
                _one_by_one(self, indices)
                if has_own_getitem(type(self))
                else _read(self, *_plan(self.samples, indices))
            )
            return list(map(as_loaded, samples))
        plan, reader_key = _plan(self.samples, indices)
        reader = self._readers[reader_key]
        try:
            if has_own_getitem(type(self)):
                batch: Any = _one_by_one(self, indices)
                finish = None
            else:
                batch, finish = self.pipeline.batch(reader, plan, indices.wants_samples, indices.leaves_tail)
        except VidlabelError as error:
            return Delivery(None, reader.take_report(), error)
        return Delivery(batch, reader.take_report(), None, finish)

    def __repr__(self) -> str:
        counts = f"{len(self):,} samples, {len(self.selection.videos):,} videos, {len(self.class_names)} classes"
        return f"{type(self).__name__}({self.release_id}: {counts})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "sample_classes"}  # no worker needs it


def has_own_getitem(kind: type[VideoDataset]) -> bool:
    """A subclass that changes its samples there expects that of batches too, unless it makes those itself."""
    return kind.__getitem__ is not VideoDataset.__getitem__ and kind.__getitems__ is VideoDataset.__getitems__


def members_at(dataset: VideoDataset, index: int) -> list[Sample]:
    """`dataset[index]` as a group, also without `together`."""
    return _members(dataset, dataset[index])


def _members(dataset: VideoDataset, item: Any) -> list[Any]:
    return list(item) if dataset.selection.options.together and isinstance(item, list | tuple) else [item]


def _one_by_one(dataset: VideoDataset, indices: Sequence[int]) -> list[Sample]:
    """Through a subclass's `__getitem__`, which may pass on the index as a plain one and return a new dict."""
    if (planned := as_plan(indices)) is None:
        return [dataset[index] for index in indices]

    def drawn(row: int) -> Any:
        token = _asked.set(asked := _Asked(dataset, indices[row], bool(planned[0].is_padding[row])))
        try:
            sample = dataset[int(indices[row])]
        finally:
            _asked.reset(token)
        for each in _members(dataset, sample):
            if isinstance(each, dict):
                each["is_padding"] = torch.tensor(asked.is_padding or bool(each.get("is_padding")))
        return sample

    # Other seeds than the transforms', so that the two do not draw alike.
    return under_seeds(drawn, range(len(indices)), (~planned[0].seed).tolist())


def _plan(samples: Samples, indices: Sequence[int]) -> tuple[BatchPlan, ReaderKey]:
    if planned := as_plan(indices):
        return planned
    index = from_zero(indices, len(samples))
    start = samples.start[index]
    if samples.jitter is not None:
        start = samples.jitter.starts(index, torch.rand(len(index), dtype=torch.float64).numpy())
    seed = torch.randint(2**62, (len(index),)).numpy().astype(np.uint64) if samples.varies else None
    return BatchPlan.alone(index, start, seed), PLAIN


def _read(dataset: VideoDataset, plan: BatchPlan, key: ReaderKey) -> list[Sample]:
    return dataset.pipeline.samples(dataset._readers[key], plan, is_seeded=key is not PLAIN)


def check_transform(transform: Any) -> None:
    if transform is not None and not callable(transform):
        raise ConfigError(f"transform is {transform!r}, but it must be a function from sample to sample.")
    _refuse_bare_torchvision(transform)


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
    The options are those of `DatasetOptions`; `docs/reference/options.md` lists them and a sample's keys.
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
    The options are those of `Clip` and `DatasetOptions`; `docs/reference/options.md` lists them.
    """

    def __init__(self, dataset: Folder, *, transform: Transform | None = None, **options: Any) -> None:
        known = Clip.model_fields | DatasetOptions.model_fields
        if unknown := sorted(options.keys() - known):
            raise ConfigError(f"ClipDataset: unknown key {unknown[0]!r}. {suggest(unknown[0], known)}")
        clip = Clip.parse({key: options.pop(key) for key in Clip.model_fields if key in options}, "ClipDataset")
        self._open(dataset, options, clip, transform)

    __signature__ = signature_with(__init__, Clip, DatasetOptions)
