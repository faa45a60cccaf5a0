"""Pose annotations as COCO Keypoints, laid out as mosaic exports them."""

from typing import Any

import numpy as np

from vidlabel_data.interchange.geometry.boxes import BoxPolicy
from vidlabel_data.interchange.mosaic.pose_document import PoseAnnotations, PoseFrame, PoseObject, compact_json


def to_coco(document: PoseAnnotations) -> bytes:
    numbers = {pose_id: number for number, pose_id in enumerate(sorted(x.id for x in document.poses), start=1)}
    frames = sorted((frame for frame in document.frames if frame.usable), key=lambda frame: frame.image)
    return compact_json(coco_lists(document, frames, numbers))


def coco_lists(document: PoseAnnotations, frames: list[PoseFrame], category_ids: dict[int, int]) -> dict[str, Any]:
    """Images and annotations in the order of `frames`. `category_ids` are by the poses' ids."""
    aliases = document.alias_names()
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, frame in enumerate(frames, start=1):
        image = {"id": image_id, "file_name": frame.image, "width": frame.width, "height": frame.height}
        images.append(image | _known(seq_id=frame.sequence, frame_num=frame.frame_index))
        for item in frame.objects:
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": category_ids[item.pose]}
            annotations.append(
                ids | _annotation(item, frame, aliases.get((item.pose, item.alias)), document.bbox_policy)
            )
    categories = [
        {
            "id": category_ids[pose.id],
            "name": pose.name,
            "supercategory": "animal",
            "keypoints": pose.keypoints,
            "skeleton": [[a + 1, b + 1] for a, b in sorted(pose.skeleton)],
            "attributes": {"pose_id": pose.id},
        }
        for pose in sorted(document.poses, key=lambda pose: category_ids[pose.id])
    ]
    return {"images": images, "annotations": annotations, "categories": categories}


def derived_box(item: PoseObject, frame: PoseFrame, policy: BoxPolicy) -> list[float]:
    """[x, y, width, height] around the placed keypoints."""
    if not any(item.keypoints):
        return [0.0] * 4
    points = np.array([[point[:2] if point else (np.nan, np.nan) for point in item.keypoints]])
    x0, y0, x1, y1 = policy.boxes(points, (frame.width, frame.height))[0].tolist()
    return [x0, y0, x1 - x0, y1 - y0]


def _annotation(item: PoseObject, frame: PoseFrame, alias: str | None, policy: BoxPolicy) -> dict[str, Any]:
    box = item.bbox or derived_box(item, frame, policy)
    attributes = _known(
        bbox_source="drawn" if item.bbox else "derived",
        alias=alias,
        alias_id=item.alias,
        origin=item.origin,
        source_ref=item.source_ref,
    )
    return _known(
        keypoints=[float(value) for point in item.keypoints for value in point or (0, 0, 0)],
        num_keypoints=sum(point is not None for point in item.keypoints),
        bbox=box,
        area=box[2] * box[3],
        iscrowd=0,
        track_id=item.track_id,
        attributes=attributes,
    )


def _known(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
