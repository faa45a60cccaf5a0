"""A model's predictions, from any number of tiles, as annotation rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.errors import ConfigError, some
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.predictions.given import one_dataset
from vidlabel_data.predictions.merging import merged_box, same_objects
from vidlabel_data.spec.boxes import Boxes, area, common
from vidlabel_data.spec.masks import decode_mask, encode_mask
from vidlabel_data.spec.table import EXTRA_KEY

_RESULT_KEYS = ("video_id", "view_id", "frame_index", "is_padding", "boxes", "labels")
_ROUNDING = 1e-3  # pixels
_WHOLE_PICTURE = np.array([-1e6, -1e6, 1e6, 1e6])


@dataclass(frozen=True)
class _Detection:
    image: int
    view_id: str | None
    shown: Boxes  # the part of the picture that the image shows
    animal: int  # if the image follows this object, a number for it; else -1
    box: Boxes
    score: float | None
    mask: bytes | None  # encoded at once: as arrays, the masks of a long video would not fit in memory
    keypoints: NDArray[np.float64] | None


def to_rows(
    results: Iterable[Mapping[str, Any]],
    dataset: VideoDataset | None = None,
    *,
    tool: str,
    tool_version: str | None = None,
    min_score: float = 0.5,
    merge_iou: float | None = 0.5,
) -> list[dict[str, Any]]:
    """Results of `to_source` as rows for `Dataset.add_annotations`, with the origin `model`.

    Padding and scores below `min_score` are left out. Detections of one label in different images of one frame
    become one row if their boxes agree by `merge_iou` where both images show the frame, so an object that tiles
    repeat or cut comes out once and whole. Detections of one image are never merged; `None` merges nothing.
    `dataset` is the one that gave the images. It tells where each view lies, and each label's keypoints.

    A keypoint's third number is a visibility if all are 0, 1 or 2, and else a score, which the row keeps.
    """
    if not 0 <= min_score <= 1 or not (merge_iou is None or 0 < merge_iou <= 1):
        raise ConfigError(f"min_score ({min_score}) must be from 0 to 1, and merge_iou ({merge_iou}) above 0, to 1.")
    dataset = None if dataset is None else one_dataset(dataset, "to_rows")
    regions, point_counts = _regions(dataset), _point_counts(dataset)
    found: defaultdict[tuple[str, int, str], list[_Detection]] = defaultdict(list)
    for image, result in enumerate(results):
        if not isinstance(result, Mapping) or not all(key in result for key in _RESULT_KEYS):
            raise ConfigError(
                f"to_rows takes one flat list of what `to_source` gives, but item {image} is {result!r:.60}. "
                "Gather them with `results += vd.to_source(batch, predictions)`."
            )
        for label, detection in _detections(image, result, regions, min_score):
            found[result["video_id"], result["frame_index"], label].append(detection)

    source = {"origin": "model", "tool": tool, "tool_version": tool_version}
    return [
        {"video_id": video_id, "start_frame": frame, "label": label}
        | _row(box, score, parts, point_counts.get(label))
        | source
        for (video_id, frame, label), detections in sorted(found.items())
        for box, score, parts in _objects(detections, regions, merge_iou)
    ]


def _regions(dataset: VideoDataset | None) -> dict[str | None, Boxes]:
    """By view id, the part of the source picture that its images show."""
    regions: dict[str | None, Boxes] = {None: _WHOLE_PICTURE}
    if dataset is not None:
        views = dataset.selection.views
        boxes = np.hstack([views.geometry.region_corner, views.geometry.region_end]).astype(np.float64)
        regions.update(zip(views.ids or (), boxes, strict=False))
    return regions


def _point_counts(dataset: VideoDataset | None) -> dict[str, int]:
    """By class. Samples pad every skeleton to the longest, and so does a model that was trained on them."""
    if dataset is None or not any((classes := dataset.selection.classes).skeletons):
        return {}
    counts = dict.fromkeys(classes.names, 0)
    for number, skeleton in zip(classes.of_label.tolist(), classes.skeletons, strict=True):
        if number >= 0 and skeleton:
            counts[classes.names[number]] = max(counts[classes.names[number]], len(skeleton.names))
    return counts


def _detections(
    image: int, result: Mapping[str, Any], regions: Mapping[str | None, Boxes], min_score: float
) -> Iterator[tuple[str, _Detection]]:
    """Cut to the view: what lies on its black bars is in a part of the frame that the model never saw."""
    if result["is_padding"]:
        return
    region = regions.get(view_id := result["view_id"], _WHOLE_PICTURE)
    shown = np.array(result["shown"].tolist()) if "shown" in result else region
    boxes = common(np.array(result["boxes"].tolist()).reshape(-1, 4), region)
    scores = result["scores"].tolist() if "scores" in result else [None] * len(boxes)
    if wrong := [score for score in scores if score is not None and not 0 <= score <= 1]:
        raise ConfigError(
            f"A prediction for frame {result['frame_index']} of {result['video_id']!r} has the score {wrong[0]:.4g}, "
            "but scores go from 0 to 1. Apply a sigmoid or a softmax to logits."
        )
    kept = np.flatnonzero((area(boxes) > 0) & np.array([x is None or x >= min_score for x in scores], bool))
    followed, animal, seen = -1, result.get("followed_track", -1), common(shown, region)
    if "followed_track" in result and len(kept):  # the crop lies around its animal, and may show others beside it
        followed = kept[np.linalg.norm((boxes[kept] - shown).reshape(-1, 2, 2).sum(axis=1), axis=1).argmin()]
        animal = animal if animal >= 0 else 2**31 + image
    for at in kept.tolist():
        mask = _mask_within(result["masks"][at].numpy(), region) if "masks" in result else None
        keypoints = (
            _points_within(np.array(result["keypoints"][at].tolist()), region) if "keypoints" in result else None
        )
        own = animal if at == followed else -1
        yield result["labels"][at], _Detection(image, view_id, seen, own, boxes[at], scores[at], mask, keypoints)


def _mask_within(mask: NDArray[np.bool_], region: Boxes) -> bytes | None:
    x0, y0, x1, y1 = region.clip(min=0).astype(int).tolist()
    inside = mask[y0:y1, x0:x1]
    return encode_mask(inside, origin=(x0, y0), frame_size=mask.shape[::-1]) if inside.any() else None


def _points_within(points: NDArray[np.float64], region: Boxes) -> NDArray[np.float64]:
    is_inside = ((points[:, :2] >= region[:2] - _ROUNDING) & (points[:, :2] <= region[2:] + _ROUNDING)).all(axis=1)
    return np.where(np.expand_dims(is_inside, 1), points, 0)


def _objects(
    detections: list[_Detection], regions: Mapping[str | None, Boxes], merge_iou: float | None
) -> Iterator[tuple[Boxes, float | None, list[_Detection]]]:
    """Each object's box, its best score, and the detections that make it up; best first."""
    ranked = sorted(detections, key=lambda x: (-(x.score or 0), *x.box))
    if merge_iou is None:
        yield from ((x.box, x.score, [x]) for x in ranked)
        return
    views = dict.fromkeys(x.view_id for x in ranked)
    if len(views) > 1 and (unknown := [view for view in views if view not in regions]):
        raise ConfigError(
            f"To merge the views {some(unknown)}, to_rows must know where they lie. "
            "Pass the dataset that has them, as in `to_rows(results, loader.dataset, tool=...)`."
        )
    boxes, shown = np.array([x.box for x in ranked]), np.array([x.shown for x in ranked])
    images, animals = np.array([(x.image, x.animal) for x in ranked]).T
    for group in same_objects(boxes, shown, images, animals, merge_iou):
        box, used = merged_box(boxes[group], shown[group])
        yield box, ranked[group[0]].score, [ranked[group[at]] for at in used]


def _row(box: Boxes, score: float | None, parts: list[_Detection], point_count: int | None) -> dict[str, Any]:
    row: dict[str, Any] = {"kind": "box", "box": tuple(box.tolist()), "confidence": score}
    if masks := [part.mask for part in parts if part.mask]:
        joined = masks[0] if len(masks) == 1 else encode_mask(reduce(np.maximum, map(decode_mask, masks)))
        row |= {"kind": "mask", "mask": joined}
    if poses := [part.keypoints for part in parts if part.keypoints is not None]:
        row |= _pose(np.array(poses)[:, :point_count])
    return row


def _pose(poses: NDArray[np.float64]) -> dict[str, Any]:
    """A row's keys for (n, K, 2 or 3) poses: each point from the first that has it. A third number above 0 says so."""
    if not poses.shape[1]:
        return {}
    is_found = np.asarray(poses[..., 2] > 0 if poses.shape[-1] > 2 else poses.any(axis=-1))
    has_point = is_found.any(axis=0, keepdims=True).T
    points = np.where(has_point, poses[is_found.argmax(axis=0), np.arange(poses.shape[1])], 0)
    keys: dict[str, Any] = {"keypoints": np.column_stack([points[:, :2], 2 * has_point]).tolist()}
    if poses.shape[-1] > 2 and not np.isin(points[:, 2], (0, 1, 2)).all():
        keys["extra"] = {EXTRA_KEY: {"scores": points[:, 2].round(3).tolist()}}
    return keys
