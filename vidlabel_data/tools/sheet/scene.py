"""A frame sample or a clip sample in the one form that is drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from vidlabel_data.batches.collation import Sample
from vidlabel_data.batches.fields import is_extra
from vidlabel_data.errors import ConfigError
from vidlabel_data.spec.keypoints import Skeleton

KEPT_SIDE = 800  # no picture is drawn larger, so larger samples are not held at their own size
_NEEDED = ("video_id", "frame_index", "time_s", "class_names")


@dataclass(frozen=True)
class Thing:
    """One object in one frame. Coordinates are in the sample's pixels."""

    label: int
    track: int
    box: NDArray[np.float32]
    mask: Image.Image | None
    keypoints: NDArray[np.float32] | None
    skeleton: Skeleton | None
    is_ignored: bool = False
    actions: tuple[int, ...] = ()  # the classes of its `track_labels`


@dataclass(frozen=True)
class Frame:
    pixels: torch.Tensor  # (3, h, w), in the sample's own range of values
    number: int
    time_s: float
    is_padding: bool
    is_annotated: bool
    markers: list[int]
    things: list[Thing]


@dataclass(frozen=True)
class Scene:
    index: int
    source: str  # the video, the view, the followed track and the sample's texts
    size: tuple[int, int]
    is_clip: bool
    label: int
    frames: list[Frame]
    source_size: tuple[int, int] | None
    outline: NDArray[np.float64] | None  # (4, 2): the corners of the first frame, in source pixels
    member: int | None = None
    key_position: int | None = None  # of the frame whose objects and class are the sample's

    @classmethod
    def of(cls, index: int, sample: Sample, skeletons: Mapping[int, Skeleton], key_position: int | None) -> Self:
        """`skeletons` are by class. Labels that a transform has removed are simply not drawn."""
        pixels = _pixels(sample)
        height, width = pixels.shape[-2:]
        scale = min(KEPT_SIDE / max(width, height), 1)
        kept = max(round(width * scale), 1), max(round(height * scale), 1)
        things = _things(sample, len(pixels), kept, skeletons)

        def per_frame(key: str, default: Any) -> NDArray[Any]:
            return (
                np.asarray(sample[key]).reshape(len(pixels), -1)
                if key in sample
                else np.full((len(pixels), 1), default)
            )

        numbers, times, markers = per_frame("frame_index", 0), per_frame("time_s", 0), per_frame("frame_labels", 0)
        valid, annotated = per_frame("valid", True), per_frame("annotated", True)
        frames = [
            Frame(
                pixels=_shrunk(image, kept),
                number=int(numbers[at, 0]),
                time_s=float(times[at, 0]),
                is_padding=not valid[at, 0],
                is_annotated=bool(annotated[at, 0]),
                markers=np.flatnonzero(markers[at]).tolist(),
                things=things[at],
            )
            for at, image in enumerate(pixels)
        ]
        source_size = outline = None
        if "source_matrix" in sample and "source_size" in sample:
            corners = np.array([[0, 0, 1], [width, 0, 1], [width, height, 1], [0, height, 1]])
            corners = corners @ per_frame("source_matrix", 0)[0].reshape(3, 3).T
            source_size, outline = tuple(sample["source_size"].tolist()), corners[:, :2] / corners[:, 2:]
        track = int(sample.get("track_id", -1))
        video, view = sample["video_id"], sample.get("view_id") or ""
        names = ["" if view.startswith(f"{video}-") else video, view, f"track {track}" if track >= 0 else ""]
        if (member := int(sample["member"]) if "member" in sample else None) is not None:
            names.insert(0, f"member {member}")
        names += [" ".join(x.split()) for key, x in sample.items() if is_extra(key) and isinstance(x, str)]
        source, label = " · ".join(filter(None, names)), int(sample.get("label", -1))
        is_clip = "video" in sample or sample["frame_index"].ndim > 0
        return cls(index, source, (width, height), is_clip, label, frames, source_size, outline, member, key_position)

    def strip(self, count: int) -> list[int]:
        """Positions of `count` frames at even distances, among them the first, the last and the key frame."""
        positions: list[int] = np.linspace(0, len(self.frames) - 1, count).round().astype(int).tolist()
        if (key := self.key_position) is not None and key not in positions and key < len(self.frames) and count > 2:
            positions[min(range(1, count - 1), key=lambda at: abs(positions[at] - key))] = key
        return positions

    @property
    def classes(self) -> set[int]:
        """Those of its objects, its markers and its `label`."""
        found = {thing.label for frame in self.frames for thing in frame.things}
        return found.union([self.label], *(frame.markers for frame in self.frames)) - {-1}


def _pixels(sample: Sample) -> torch.Tensor:
    """(T, 3, H, W). A clip may have its channels first, as 3-D convolutions want them."""
    if not isinstance(sample, Mapping) or not all(key in sample for key in _NEEDED):
        raise ConfigError(
            f"A preview needs samples that are dicts with {', '.join(_NEEDED)} and their pixels. "
            "Have `transform` keep those keys, or preview the dataset without it."
        )
    pixels, length = sample.get("video", sample.get("image")), sample["frame_index"].numel()
    if pixels is None and "image_size" in sample:  # `pixels: none`: the labels are drawn on black
        return torch.zeros((), dtype=torch.uint8).expand(length, 3, *sample["image_size"].tolist()[::-1])
    if isinstance(pixels, torch.Tensor):
        frames = pixels.as_subclass(torch.Tensor).detach().cpu()
        frames = frames if "video" in sample else frames[None]
        if frames.ndim == 4:
            for layout in (frames, frames.transpose(0, 1)):
                if layout.shape[:2] in ((length, 1), (length, 3)):
                    return layout.expand(-1, 3, -1, -1)
    found = f"the shape {tuple(pixels.shape)}" if isinstance(pixels, torch.Tensor) else f"a {type(pixels).__name__}"
    raise ConfigError(
        f"A preview draws an `image` (3, H, W) or a `video` ({length}, 3, H, W), but `transform` gives {found}. "
        "Preview the dataset without that step."
    )


def _shrunk(image: torch.Tensor, size: tuple[int, int]) -> torch.Tensor:
    if image.shape[-2:] == size[::-1]:
        return image
    small = torch.nn.functional.interpolate(image[None].float(), size[::-1], mode="bilinear", antialias=True)[0]
    return (small if image.is_floating_point() else small.round()).to(image.dtype)


def _things(
    sample: Sample, length: int, mask_size: tuple[int, int], skeletons: Mapping[int, Skeleton]
) -> list[list[Thing]]:
    things: list[list[Thing]] = [[] for _ in range(length)]
    if "boxes" not in sample or "labels" not in sample:
        return things
    for row, (label, box) in enumerate(zip(sample["labels"].tolist(), sample["boxes"].numpy(), strict=True)):
        mask = None
        if "masks" in sample and sample["masks"][row].any():
            mask = Image.fromarray((sample["masks"][row] > 0).numpy()).resize(mask_size, Image.Resampling.NEAREST)
        track = int(sample["track_ids"][row]) if "track_ids" in sample else -1
        keypoints = sample["keypoints"][row].numpy() if "keypoints" in sample else None
        position = int(sample["clip_position"][row]) if "clip_position" in sample else 0
        is_ignored = "is_ignored" in sample and bool(sample["is_ignored"][row])
        actions = tuple(
            np.flatnonzero(sample["track_labels"][row].numpy()).tolist() if "track_labels" in sample else ()
        )
        things[position].append(Thing(label, track, box, mask, keypoints, skeletons.get(label), is_ignored, actions))
    return things
