"""A dataset's objects as pose annotations. What an import kept in `extra` comes back out."""

from collections.abc import Sequence

from vidlabel_data.interchange.export.items import Item
from vidlabel_data.interchange.geometry.boxes import BoxPolicy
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
from vidlabel_data.spec.table import EXTRA_KEY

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

    def add_frame(self, frame: PoseFrame, items: Sequence[Item]) -> None:
        frame.objects = [self._object(item, frame) for item in items]
        self._frames.append(frame)

    def document(self) -> PoseAnnotations:
        return PoseAnnotations(
            format="mosaic-pose-annotations",
            version=1,
            bbox_policy=self._policy,
            poses=list(self._poses.values()),
            frames=self._frames,
        )

    def _object(self, item: Item, frame: PoseFrame) -> PoseObject:
        pose, ours = self._poses[item.label], item.ours
        number = None if item.file_track is None else str(item.file_track)
        made = PoseObject(
            pose=pose.id,
            keypoints=item.points or [None] * len(pose.keypoints),
            alias=None if ours.get("name") in (None, ours.get("track")) else self._alias(pose, ours["name"]),
            origin=_POSE_ORIGINS.get(item.origin),
            source_ref=ours.get("source_ref"),
            track_id=ours.get("track", number),
        )
        x0, y0, x1, y1 = item.box
        box = x0, y0, round(x1 - x0, 6), round(y1 - y0, 6)
        derived = derived_box(made, frame, self._policy)
        if any(abs(one - other) > _SAME_BOX_PX for one, other in zip(box, derived, strict=True)):
            made.bbox = box
        return made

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
