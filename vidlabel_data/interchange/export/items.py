"""What a writer is given: objects and bouts, each in one piece, by video."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.export.record import Part
from vidlabel_data.interchange.geometry.pixel_centres import is_unshifted
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.ignored import IGNORE
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.objects import object_heads
from vidlabel_data.spec.table import BOX_COLUMNS, EXTRA_KEY

Point = tuple[float, float, int]
_IN_THE_ROW = {"track_id", "ignored", "origin", "alias", "alias_id", "bbox_source"}


@dataclass(slots=True)
class Item:
    """An object with its box, mask and keypoints, or a bout. Pixels are those of the whole displayed frame."""

    id: int
    video_id: str
    frame: int
    last_frame: int
    label: str
    view_id: str | None
    track_id: int | None
    origin: str
    status: str
    confidence: float | None
    box: tuple[float, ...]  # x0, y0, x1, y1; empty for a bout
    points: list[Point | None]  # one for each keypoint of its label; empty if none is placed
    ours: dict[str, Any]  # this package's part of `extra`
    is_unshifted: bool
    mask: bytes | None = None
    mask_id: int | None = None
    file_track: int | None = None  # the track's number and name in the file
    name: str | None = None

    @property
    def is_ignored(self) -> bool:
        return bool(self.ours.get(IGNORE))

    @property
    def is_predicted(self) -> bool:
        """Among imported rows, a confidence gives a model's away."""
        return self.origin == "model" or (self.origin == "imported" and self.confidence is not None)

    @property
    def awaits_review(self) -> bool:
        return self.is_predicted and self.status != "approved"

    @property
    def attributes(self) -> dict[str, Any]:
        return own_attributes(self.ours)

    @property
    def row_count(self) -> int:
        return 1 + (self.mask_id not in (None, self.id))

    @property
    def scores(self) -> list[float]:
        """One for each of `points`, or none."""
        scores = self.ours.get("scores") or []
        return [*scores, *[0.0] * len(self.points)][: len(self.points)] if scores else []

    def parts(self) -> Iterator[Part]:
        """What it has that some format lacks."""
        has: dict[Part, object] = {
            "box": self.box and self.mask_id != self.id,
            "mask": self.mask,
            "keypoints": self.points,
            "visibility": any(point and point[2] == 1 for point in self.points),
            "scores": self.scores,
            "confidence": self.confidence is not None,
            "name": self.ours.get("name"),
            "attributes": self.attributes or self.ours.get("modifiers"),
        }
        return (part for part, value in has.items() if value)


@dataclass
class VideoItems:
    metadata: VideoMetadata
    items: list[Item]  # by frame
    frames: list[int] = field(default_factory=list)  # those that go out, with objects or without
    incomplete: set[int] = field(default_factory=set)  # those of them that must not pass for fully labelled

    @property
    def id(self) -> str:
        return self.metadata.video_id

    def by_frame(self) -> dict[int, list[Item]]:
        found: dict[int, list[Item]] = defaultdict(list)
        for item in self.items:
            found[item.frame].append(item)
        return {frame: found[frame] for frame in self.frames}


def own_attributes(ours: Mapping[str, Any]) -> dict[str, Any]:
    """What an editor's file said of an object, less what its row now says itself."""
    kept = ours.get("attributes")
    return {name: kept[name] for name in kept if name not in _IN_THE_ROW} if isinstance(kept, dict) else {}


def items_of(rows: pa.Table, skeletons: Mapping[str, Skeleton]) -> list[Item]:
    """The rows, joined into objects, in an order that does not depend on their random ids."""
    heads, listed, boxes = object_heads(rows).tolist(), rows.to_pylist(), _shortest(rows, *BOX_COLUMNS)
    confidences = _shortest(rows, "confidence")
    unshifted = is_unshifted(rows).tolist() if skeletons else [False] * len(rows)
    items = {}
    for at, row in enumerate(listed):
        if heads[at] == at:
            ours = json.loads(row["extra"] or "{}").get(EXTRA_KEY) or {}
            is_object = row["kind"] != "marker"
            items[at] = Item(
                id=row["annotation_id"],
                frame=row["start_frame"],
                last_frame=row["end_frame"],
                **{name: row[name] for name in ("video_id", "label", "view_id", "track_id", "origin", "status")},
                confidence=None if row["confidence"] is None else confidences[at][0],
                box=tuple(boxes[at]) if is_object else (),
                points=_points(row, ours, skeletons.get(row["label"])) if is_object else [],
                ours=ours,
                is_unshifted=unshifted[at],
            )
    for head, row in zip(heads, listed, strict=True):
        if row["kind"] == "mask":
            items[head].mask, items[head].mask_id = row["mask"], row["annotation_id"]
    return sorted(
        items.values(), key=lambda x: (x.frame, x.ours.get("order", 0), x.track_id or 0, x.box, x.label, x.last_frame)
    )


def _shortest(rows: pa.Table, *names: str) -> list[list[float]]:
    """These float32 columns as they are written: 0.1, not 0.100000001."""
    columns = [rows[name].cast(pa.string()).cast(pa.float64()).to_numpy() for name in names]
    return list(np.column_stack(columns).tolist())


def _points(row: dict[str, Any], ours: dict[str, Any], skeleton: Skeleton | None) -> list[Point | None]:
    try:
        points = [(float(x), float(y), int(v)) if v else None for x, y, v in ours.get("keypoints") or []]
    except (TypeError, ValueError):
        raise LabelFileError(f"The row {row['annotation_id']} has a keypoint that is not [x, y, v].") from None
    if len(points) > (count := len(skeleton.names) if skeleton else 0):
        raise LabelFileError(
            f"The row {row['annotation_id']} has {len(points)} keypoints, but its label {row['label']!r} names {count}."
        )
    return points + [None] * (count - len(points)) if any(points) else []
