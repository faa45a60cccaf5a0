"""See what a model will get: samples after view and augmentation, with their labels drawn on them."""

import io
import os
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from vidlabel_data.augment.seeding import under_seeds
from vidlabel_data.errors import ConfigError
from vidlabel_data.files.atomic import atomic_writer, write_atomically
from vidlabel_data.files.locations import local_path
from vidlabel_data.limits import PREVIEW_SAMPLES
from vidlabel_data.loading.config import Config, MixConfig, load_config
from vidlabel_data.loading.datasets import VideoDataset, members_at
from vidlabel_data.loading.mixing.mixture import Mixture
from vidlabel_data.sampling.chance import derive_seed
from vidlabel_data.tools.preview_choice import candidates, classes_named
from vidlabel_data.tools.sheet.layout import card, contact_sheet, fitted
from vidlabel_data.tools.sheet.painter import Painter
from vidlabel_data.tools.sheet.scene import KEPT_SIDE, Scene

Names = str | Sequence[str] | None
_TRIES = 4  # per sample shown: jitter or a random crop may take away the label that was asked for
_SLOWEST_RATE, _FASTEST_RATE = 2, 60


def preview(
    dataset: VideoDataset | Config | str | os.PathLike[str],
    split: str | None = None,
    *,
    count: int | None = None,
    label: Names = None,
    view: Names = None,
    video: Names = None,
    seed: int = 0,
) -> "Preview":
    """Draw `count` random samples (12 frames or 6 clips) of a dataset, or of a config's split.

    `preview(clips, label="jump").save("jumps.png")`; in a notebook the result shows itself. `label`, `view` and
    `video` each take names or globs. The same seed gives the same samples and the same augmentation.
    """
    if count is not None and not (isinstance(count, int) and 1 <= count <= PREVIEW_SAMPLES.most):
        raise ConfigError(f"count is {count!r}, but a preview shows from 1 to {PREVIEW_SAMPLES.most} samples.")
    dataset = _dataset(dataset, split)
    members = dataset.samples.members.count
    PREVIEW_SAMPLES.check((count or 1) * members, f"The preview would show {(count or 1) * members}", "Lower count.")
    count = count or max((12 if dataset.clip is None else 6) // members, 1)
    filters = {"label": _listed(label), "view": _listed(view), "video": _listed(video)}
    asked = [f"{name} {' or '.join(map(repr, values))}" for name, values in filters.items() if values]
    classes = classes_named(dataset, filters["label"])
    indices = islice(candidates(dataset, classes, filters["view"], filters["video"], seed), _TRIES * count)

    groups: list[list[Scene]] = []
    without_label: list[list[Scene]] = []
    for group in _scenes(dataset, indices, seed):
        (groups if not classes or any(classes & scene.classes for scene in group) else without_label).append(group)
        if len(groups) == count:
            break
    if not (scenes := [scene for group in groups or without_label[:count] for scene in group]):
        raise ConfigError(f"None of the {len(dataset):,} samples has {' and '.join(asked)}.")
    return Preview(dataset, sorted(scenes, key=lambda scene: scene.index), [split, *asked] if split else asked)


class Preview:
    """Made by `preview`. `indices` are those of its samples in the dataset, and `image` is the contact sheet."""

    def __init__(self, dataset: VideoDataset, scenes: list[Scene], notes: list[str]) -> None:
        self._scenes, self._painter = scenes, Painter(scenes, dataset.class_names)
        self.indices = list(dict.fromkeys(scene.index for scene in scenes))
        kind = f"clips of {len(scenes[0].frames)} frames" if scenes[0].is_clip else "frames"
        if dataset.selection.options.together:
            kind = f"groups of {dataset.samples.members.count} {kind}"
        sizes = {"{}x{}".format(*scene.size) for scene in scenes}
        values = "no pixels" if dataset.selection.options.pixels == "none" else self._painter.pixel_note
        pixels = f"{sizes.pop() if len(sizes) == 1 else 'several sizes'}, {values}"
        self.title = " · ".join([f"{len(self.indices)} of {len(dataset):,} {kind}", *notes, pixels, dataset.release_id])

    @cached_property
    def image(self) -> Image.Image:
        return contact_sheet(self._scenes, self._painter, self.title)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the contact sheet as a PNG file."""
        path = local_path(path)
        if path.suffix.lower() != ".png" or path.is_dir():
            raise ConfigError(f"The contact sheet is a PNG file, so it cannot be saved as {str(path)!r}. Name a .png.")
        write_atomically(path, self._repr_png_())
        return path

    def save_clips(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write every frame of each clip as `sample-<index>.mp4`, at the footage's speed within 2 to 60 fps."""
        if not self._scenes[0].is_clip:
            raise ConfigError("These samples are single frames. For videos, preview clips: `clip: {length: 16}`.")
        names = [x.index if x.member is None else f"{x.index}-{x.member}" for x in self._scenes]
        paths = [local_path(folder) / f"sample-{name}.mp4" for name in names]
        for scene, path in zip(self._scenes, paths, strict=True):
            self._write_video(scene, path)
        return paths

    def __repr__(self) -> str:
        return f"Preview({self.title})"

    def _repr_png_(self) -> bytes:
        """Notebooks show this."""
        data = io.BytesIO()
        self.image.save(data, "PNG")
        return data.getvalue()

    def _write_video(self, scene: Scene, path: Path) -> None:
        steps = np.diff([frame.time_s for frame in scene.frames if not frame.is_padding])
        step = np.clip(steps.mean() if len(steps) else 1, 1 / _FASTEST_RATE, 1 / _SLOWEST_RATE)
        size = fitted(scene.size, (KEPT_SIDE, KEPT_SIDE))
        with atomic_writer(path) as file, av.open(file, "w", format="mp4") as container:
            stream = container.add_stream("libx264", 1 / Fraction(step).limit_denominator(1001), {"crf": "16"})
            for position in range(len(scene.frames)):
                picture = card(scene, self._painter, [position], size)
                # Players want 4:2:0, which wants even sides. The margin has a pixel to spare.
                picture = picture.crop((0, 0, picture.width // 2 * 2, picture.height // 2 * 2))
                if position == 0:
                    stream.codec_context.width, stream.codec_context.height = picture.size
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
            container.mux(stream.encode())


def _dataset(given: object, split: str | None) -> VideoDataset:
    if isinstance(given, str | os.PathLike):
        given = load_config(given)
    if isinstance(given, MixConfig):
        raise given.refusal("a preview")
    if isinstance(given, Mixture):
        raise ConfigError("A preview shows one dataset. Give it one of the mixture's `parts`.")
    if isinstance(given, Config):
        return given.dataset(split)
    if not isinstance(given, VideoDataset):
        raise ConfigError(f"preview takes a FrameDataset, a ClipDataset or a config, not a {type(given).__name__}.")
    if split is not None:
        raise ConfigError(f"split is {split!r}, but only a config has splits. Give other options by keyword.")
    return given


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _scenes(dataset: VideoDataset, indices: Iterator[int], seed: int) -> Iterator[list[Scene]]:
    classes = dataset.selection.classes
    pairs = {(label, x) for label, x in zip(classes.of_label.tolist(), classes.skeletons, strict=True) if x}
    # A class that merges labels with different skeletons has no edges that are right for all of them.
    skeletons = {label: x for label, x in pairs if sum(label == other for other, _ in pairs) == 1}
    for index in indices:
        (group,) = under_seeds(partial(members_at, dataset), [index], [derive_seed(seed, index)])
        yield [Scene.of(index, sample, skeletons, dataset.samples.at) for sample in group]
