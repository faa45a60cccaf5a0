"""A COCO file's records. The annotations go into columns as they are parsed, since there may be millions."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange.formats.objects.coco_annotations import Annotation, Columns, Key
from vidlabel_data.interchange.formats.objects.coco_categories import Category
from vidlabel_data.interchange.geometry.inset import stated_size
from vidlabel_data.interchange.parsing.documents import read_json, validated
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.reading import Reading

_ABOUT = "license|flickr_url|coco_url|date_captured|url|extra|metadata|neg_category_ids"
_FIELDS = {
    "images": Fields(
        "images",
        "id|file_name|width|height|seq_id|frame_num|video_id|frame_id|vid_id|frame_index|mot_frame_id|prev_image_id"
        "|is_labeled|not_exhaustive_category_ids|ignore_regions_x|ignore_regions_y",
        f"{_ABOUT}|next_image_id|nframes|has_no_densepose|has_labeled_person|mask_file|crowdIndex|video|path"
        "|_scale_task_id|is_vid_train_frame|seq_num_frames|location|background",
    ),
    "videos": Fields(
        "videos", "id|name|file_name|width|height|fps|length", f"{_ABOUT}|frame_range|not_exhaustive_category_ids"
    ),
}
_SECTIONS = Fields("sections", "images|annotations|categories|videos|info|licenses", "tracks|type")


class Video(BaseModel):
    id: Key
    name: str | None = None
    file_name: str | None = None
    width: int | None = None
    height: int | None = None
    fps: float | None = None
    length: int | None = None


@dataclass(slots=True)
class Image:
    id: Key
    file_name: str
    width: int | None = None
    height: int | None = None
    seq_id: Key | None = None  # with frame_num: mosaic's export
    frame_num: int | None = None
    video_id: Key | None = None  # with frame_id: COCO for video
    frame_id: int | None = None
    frame_index: int | None = None  # TAO, whose frame_id counts only the labelled frames
    mot_frame_id: int | None = None  # MMTracking, from 1
    prev_image_id: Any = None  # CenterTrack
    vid_id: Any = None  # PoseTrack, whose frame_id is the image's id
    is_labeled: bool | None = None
    not_exhaustive_category_ids: Any = None
    ignore_regions_x: list[list[float]] | None = None
    ignore_regions_y: list[list[float]] | None = None

    @property
    def size(self) -> tuple[int, int] | None:
        return stated_size(self.width, self.height)


class Coco(BaseModel):
    images: list[Image]
    annotations: list[Annotation]  # none stays here: see `read_coco`
    categories: list[Category]
    videos: list[Video] = []
    info: Any = None

    @property
    def is_ours(self) -> bool:
        return isinstance(self.info, dict) and "vidlabel_export" in self.info


class _Row(int):
    """What stands in the document for an annotation that went into the columns."""

    __slots__ = ()


def read_coco(reading: Reading) -> tuple[Coco, Columns, list[int]]:
    """The file without its annotations, their columns, and which rows of those it lists as annotations."""
    columns = Columns(keeps_ids=reading.options.corrects)

    def to_columns(record: dict[str, Any]) -> Any:
        if "image_id" not in record:
            return record
        try:
            annotation = Annotation.model_validate(record)
        except ValidationError:
            return record  # to be refused below, where its place is known
        return _Row(columns.append(annotation, record.keys()))

    document = read_sections(reading.path, "COCO file", to_columns)
    rows: list[int] = []
    if isinstance(listed := document.get("annotations"), list):
        rows = [item for item in listed if isinstance(item, _Row)]
        document["annotations"] = []
        if len(rows) < len(listed):
            at = next(at for at, item in enumerate(listed) if not isinstance(item, _Row))
            if isinstance(listed[at], dict) and "segments_info" in listed[at]:
                raise reading.error("it is COCO's panoptic file, which cannot be imported. Give the instances' file.")
            validated(reading.path, listed[at], Annotation, f"COCO file: in annotation number {at + 1}")
    coco = validated(reading.path, document, Coco, "COCO file")
    if coco.is_ours:
        reading.export_ids.add(str(coco.info["vidlabel_export"]))
    reading.check_fields(_SECTIONS, document)
    for section, fields in _FIELDS.items():
        reading.check_fields(fields, {name for record in document.get(section, ()) for name in record})
    return coco, columns, rows


def read_sections(path: Path, kind: str, compact: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    document = read_json(path, kind, compact)
    if not isinstance(document, dict):
        raise LabelFileError(
            f"{path} is not a valid {kind}: it is no JSON object. A model's list of results names no files: "
            "put it under 'annotations' in a copy of the file that the model was run on."
        )
    return document
