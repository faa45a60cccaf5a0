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
from vidlabel_data.loading.mixing.mixture import Mixture
from vidlabel_data.predictions.merging import Boxes, merged_box, same_objects
from vidlabel_data.spec.masks import decode_mask, encode_mask

_RESULT_KEYS = ("video_id", "view_id", "frame_index", "is_padding", "boxes", "labels")
_WHOLE_PICTURE = np.array([-1e6, -1e6, 1e6, 1e6])


@dataclass(frozen=True)
class _Detection:
    image: int
    view_id: str | None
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
    `dataset` is the one that gave the images. Merging views needs it, to know where each lies.
    """
    if not 0 <= min_score <= 1 or not (merge_iou is None or 0 < merge_iou <= 1):
        raise ConfigError(f"min_score ({min_score}) must be from 0 to 1, and merge_iou ({merge_iou}) above 0, to 1.")
    regions = _regions(dataset)
    found: defaultdict[tuple[str, int, str], list[_Detection]] = defaultdict(list)
    for image, result in enumerate(results):
        if not isinstance(result, Mapping) or not all(key in result for key in _RESULT_KEYS):
            raise ConfigError(
                f"to_rows takes one flat list of what `to_source` gives, but item {image} is {result!r:.60}. "
                "Gather them with `results += vd.to_source(batch, predictions)`."
            )
        for label, detection in _detections(image, result, min_score):
            found[result["video_id"], result["frame_index"], label].append(detection)

    source = {"origin": "model", "tool": tool, "tool_version": tool_version}
    return [
        {"video_id": video_id, "start_frame": frame, "label": label} | _row(box, score, parts) | source
        for (video_id, frame, label), detections in sorted(found.items())
        for box, score, parts in _objects(detections, regions, merge_iou)
    ]


def _regions(dataset: VideoDataset | None) -> dict[str | None, Boxes]:
    """By view id, the part of the source picture that its images show."""
    regions: dict[str | None, Boxes] = {None: _WHOLE_PICTURE}
    if isinstance(dataset, Mixture):
        raise ConfigError("Rows belong to one dataset. Predict with each part of the mix, and give to_rows that part.")
    if dataset is not None:
        if not isinstance(dataset, VideoDataset):
            raise ConfigError(f"to_rows takes the FrameDataset or ClipDataset of the images, not {dataset!r:.60}.")
        views = dataset.selection.views
        boxes = np.hstack([views.geometry.region_corner, views.geometry.region_end]).astype(np.float64)
        regions.update(zip(views.ids or (), boxes, strict=False))
    return regions


def _detections(image: int, result: Mapping[str, Any], min_score: float) -> Iterator[tuple[str, _Detection]]:
    if result["is_padding"]:
        return
    boxes = np.array(result["boxes"].tolist()).reshape(-1, 4)
    scores = result["scores"].tolist() if "scores" in result else [None] * len(boxes)
    for at, (label, box, score) in enumerate(zip(result["labels"], boxes, scores, strict=True)):
        if score is not None and not 0 <= score <= 1:
            raise ConfigError(
                f"A prediction for frame {result['frame_index']} of {result['video_id']!r} has the score {score:.4g}, "
                "but scores go from 0 to 1. Apply a sigmoid or a softmax to logits."
            )
        if (score is None or score >= min_score) and (box[2:] > box[:2]).all():
            has_mask = "masks" in result and result["masks"][at].any()
            mask = encode_mask(result["masks"][at].numpy()) if has_mask else None
            keypoints = np.array(result["keypoints"][at].tolist()) if "keypoints" in result else None
            yield label, _Detection(image, result["view_id"], box, score, mask, keypoints)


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
    boxes, shown = np.array([x.box for x in ranked]), np.array([regions.get(x.view_id, _WHOLE_PICTURE) for x in ranked])
    for group in same_objects(boxes, shown, np.array([x.image for x in ranked]), merge_iou):
        box, used = merged_box(boxes[group], shown[group])
        yield box, ranked[group[0]].score, [ranked[group[at]] for at in used]


def _row(box: Boxes, score: float | None, parts: list[_Detection]) -> dict[str, Any]:
    row: dict[str, Any] = {"kind": "box", "box": tuple(box.tolist()), "confidence": score}
    if masks := [part.mask for part in parts if part.mask]:
        joined = masks[0] if len(masks) == 1 else encode_mask(reduce(np.maximum, map(decode_mask, masks)))
        row |= {"kind": "mask", "mask": joined}
    if poses := [part.keypoints for part in parts if part.keypoints is not None]:
        row["keypoints"] = _joined_keypoints(np.array(poses)).tolist()
    return row


def _joined_keypoints(poses: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each point from the first of (n, K, 2 or 3) poses that has it. A third number above 0 means visible."""
    is_found = np.asarray(poses[..., 2] > 0 if poses.shape[-1] > 2 else poses.any(axis=-1))
    points = poses[is_found.argmax(axis=0), np.arange(poses.shape[1]), :2]
    return np.where(is_found.any(axis=0, keepdims=True).T, np.insert(points, 2, 2, axis=1), 0)
