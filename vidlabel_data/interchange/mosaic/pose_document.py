"""`mosaic-pose-annotations`, version 1: the payload, its rules, and a revision's manifest."""

import hashlib
import json
from collections import Counter
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from vidlabel_data.errors import some
from vidlabel_data.interchange.geometry.boxes import BoxPolicy

FORMAT_NAME = "mosaic-pose-annotations"
PAYLOAD_FILE = "annotations.mosaic.json"
COCO_FILE = "annotations.coco.json"
MANIFEST_FILE = "manifest.json"
Origin = Literal["human", "model", "heuristic"]
ORIGINS: dict[Origin, str] = {
    "human": "human",
    "model": "model",
    "heuristic": "x-heuristic",
}  # as rows say it


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Alias(_Part):
    id: int
    name: str


class Pose(_Part):
    id: int
    name: str
    keypoints: list[str]
    skeleton: list[tuple[int, int]] = []
    symmetries: list[tuple[int, int]] = []
    aliases: list[Alias] = []

    @model_validator(mode="after")
    def _symmetries_are_disjoint_pairs(self) -> Self:
        if wrong := [(a, b) for a, b in self.symmetries if not 0 <= a < b < len(self.keypoints)]:
            raise ValueError(f"a symmetry needs 0 <= a < b < {len(self.keypoints)}, unlike {some(wrong)}")
        _refuse_repeats("keypoint in symmetries", [index for pair in self.symmetries for index in pair])
        return self


class PoseObject(_Part):
    pose: int
    keypoints: list[tuple[float, float, int] | None]
    alias: int | None = None
    origin: Origin | None = None
    source_ref: str | None = None
    track_id: str | None = None
    bbox: tuple[float, float, float, float] | None = None  # drawn, as x, y, width, height

    @field_validator("keypoints")
    @classmethod
    def _are_occluded_or_visible(cls, points: list[Any]) -> list[Any]:
        if any(point and point[2] not in (1, 2) for point in points):
            raise ValueError("a keypoint's v must be 1 or 2; one that is not placed is null")
        return points

    @field_validator("track_id")
    @classmethod
    def _empty_is_none(cls, track_id: str | None) -> str | None:
        return track_id or None


class PoseFrame(_Part):
    image: str
    width: int
    height: int
    usable: bool
    sequence: str | None = None
    frame_index: int | None = None
    objects: list[PoseObject] = []

    @model_validator(mode="after")
    def _unknown_is_none(self) -> Self:
        self.sequence = self.sequence or None
        if self.frame_index is not None and self.frame_index < 0:
            self.frame_index = None
        return self


class PoseAnnotations(_Part):
    format: Literal["mosaic-pose-annotations"]
    version: int = Field(le=1)
    bbox_policy: BoxPolicy
    poses: list[Pose]
    frames: list[PoseFrame]

    @model_validator(mode="after")
    def _objects_fit_their_poses(self) -> Self:
        _refuse_repeats("pose id", [pose.id for pose in self.poses])
        _refuse_repeats("alias id", [alias.id for pose in self.poses for alias in pose.aliases])
        poses, aliases = {pose.id: pose for pose in self.poses}, self.alias_names()
        for frame in self.frames:
            for item in frame.objects:
                subject = f"an object in {frame.image!r}"
                if (pose := poses.get(item.pose)) is None:
                    raise ValueError(f"{subject} has the pose {item.pose}, which is not declared")
                if item.alias is not None and (pose.id, item.alias) not in aliases:
                    raise ValueError(f"{subject} has the alias {item.alias}, which {pose.name!r} does not have")
                if (count := len(item.keypoints)) != len(pose.keypoints):
                    raise ValueError(f"{subject} has {count} keypoints, but {pose.name!r} has {len(pose.keypoints)}")
        return self

    def alias_names(self) -> dict[tuple[int, int | None], str]:
        """By the ids of the pose and the alias."""
        return {(pose.id, alias.id): alias.name for pose in self.poses for alias in pose.aliases}

    def to_json(self) -> bytes:
        """The same content always gives the same bytes, so that digests can be compared."""
        _refuse_repeats("image", [frame.image for frame in self.frames])
        document = self.model_dump()
        document["frames"].sort(key=lambda frame: frame["image"])
        document["poses"].sort(key=lambda pose: pose["id"])
        for pose in document["poses"]:
            pose["aliases"].sort(key=lambda alias: alias["id"])
            pose["skeleton"].sort()
            pose["symmetries"].sort()
        return compact_json(document)


class RevisionManifest(BaseModel):
    """What an import needs of `manifest.json`. Other keys are tolerated."""

    digest: str
    format: Literal["mosaic-pose-annotations"] = "mosaic-pose-annotations"
    key: str = ""
    payload: str = PAYLOAD_FILE
    image_root: str = "../../../.."


def _refuse_repeats(what: str, values: list[Any]) -> None:
    if repeated := [value for value, count in Counter(values).items() if count > 1]:
        raise ValueError(f"a {what} may occur only once, but {some(repeated)} repeats")


def compact_json(document: object) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def digest_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()
