"""A dataset's box rows as pose annotations. What an import kept in `extra` comes back out."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.boxes import BoxPolicy
from vidlabel_data.interchange.mosaic.coco_export import derived_box
from vidlabel_data.interchange.mosaic.pose_document import (
    ORIGINS,
    Alias,
    Pose,
    PoseAnnotations,
    PoseFrame,
    PoseObject,
)
from vidlabel_data.spec.documents import Label
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.table import BOX_COLUMNS, EXTRA_KEY

_POSE_ORIGINS = {ours: theirs for theirs, ours in ORIGINS.items()}
_SAME_BOX_PX = 0.01  # rows hold float32


class PoseBuilder:
    """Collects frames. Labels that have keypoints or are `used` become poses; names become aliases."""

    def __init__(self, labels: Sequence[Label], used: set[str]) -> None:
        labels = [label for label in labels if label.name in used or Skeleton.of(label)]
        kept = [label.extra.get(EXTRA_KEY, {}) for label in labels]
        self._policy = BoxPolicy.model_validate(next((x["bbox_policy"] for x in kept if "bbox_policy" in x), {}))
        self._frames: list[PoseFrame] = []
        self._poses: dict[str, Pose] = {}
        self._pose_ids, self._alias_ids = _Ids(), _Ids()
        self._aliases: dict[tuple[int, str], int] = {}  # ids, by the pose's id and the name
        # Those that came with ids go first, so that they keep them.
        for label, ours in sorted(zip(labels, kept, strict=True), key=lambda pair: "pose_id" not in pair[1]):
            skeleton = Skeleton.of(label) or Skeleton(())
            pose = self._poses[label.name] = Pose(
                id=self._pose_ids.take(ours.get("pose_id")),
                name=label.name,
                keypoints=list(skeleton.names),
                skeleton=list(skeleton.edges),
                symmetries=[(min(pair), max(pair)) for pair in skeleton.symmetries],
            )
            for alias in ours.get("aliases", []):
                self._alias(pose, alias["name"], alias["id"])

    def add_frames(self, frames: dict[int, PoseFrame], rows: pa.Table) -> None:
        """Add one video's frames, by number, with the box rows that lie on them."""
        by_frame: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for row in rows.to_pylist():
            row["ours"] = json.loads(row["extra"] or "{}").get(EXTRA_KEY, {})
            by_frame[row["start_frame"]].append(row)
        for number, frame in frames.items():
            ordered = sorted(by_frame[number], key=lambda x: (x["ours"].get("order", 0), x["track_id"] or 0, x["x0"]))
            frame.objects = [self._object(row, frame) for row in ordered]
            self._frames.append(frame)

    def document(self) -> PoseAnnotations:
        return PoseAnnotations(
            format="mosaic-pose-annotations",
            version=1,
            bbox_policy=self._policy,
            poses=list(self._poses.values()),
            frames=self._frames,
        )

    def _object(self, row: dict[str, Any], frame: PoseFrame) -> PoseObject:
        pose, ours = self._poses[row["label"]], row["ours"]
        points = [(x, y, int(v)) if v else None for x, y, v in ours.get("keypoints", [])]
        if len(points) > len(pose.keypoints):
            raise LabelFileError(
                f"The row {row['annotation_id']} has {len(points)} keypoints, "
                f"but its label {pose.name!r} names {len(pose.keypoints)}."
            )
        track = ours.get("track", None if row["track_id"] is None else str(row["track_id"]))
        item = PoseObject(
            pose=pose.id,
            keypoints=points + [None] * (len(pose.keypoints) - len(points)),
            alias=None if ours.get("name") in (None, ours.get("track")) else self._alias(pose, ours["name"]),
            origin=_POSE_ORIGINS.get(row["origin"]),
            source_ref=ours.get("source_ref"),
            track_id=track,
        )
        x0, y0, x1, y1 = (float(str(np.float32(row[name]))) for name in BOX_COLUMNS)  # 0.1, not 0.100000001
        box = x0, y0, round(x1 - x0, 6), round(y1 - y0, 6)
        if not np.allclose(box, derived_box(item, frame, self._policy), rtol=0, atol=_SAME_BOX_PX):
            item.bbox = box
        return item

    def _alias(self, pose: Pose, name: str, wanted_id: int | None = None) -> int:
        if (pose.id, name) not in self._aliases:
            pose.aliases.append(alias := Alias(id=self._alias_ids.take(wanted_id), name=name))
            self._aliases[pose.id, name] = alias.id
        return self._aliases[pose.id, name]


class _Ids:
    def __init__(self) -> None:
        self._taken: set[int] = set()
        self._highest = 0

    def take(self, wanted: int | None) -> int:
        """The wanted id if that is free, else the one after the highest."""
        given = wanted if wanted is not None and wanted not in self._taken else self._highest + 1
        self._highest = max(self._highest, given) if self._taken else given
        self._taken.add(given)
        return given
