"""What each export held, so that a corrected copy of it can be compared with what went out.

A record is one file, `export-records/<id>.parquet`: a row for each object or bout, and an `ExportRecord` in the
schema's metadata. Releases, locks and validation never look there, and the folder can be deleted.
"""

from datetime import datetime
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from vidlabel_data.errors import DatasetError, warn
from vidlabel_data.files.atomic import atomic_writer
from vidlabel_data.files.locations import list_folder, writable_path
from vidlabel_data.spec.labelled import Ranges
from vidlabel_data.store.folder import Folder
from vidlabel_data.store.parquet import open_parquet, read_table

RECORDS = "export-records"
_KEY = b"vidlabel_data.export"
Part = Literal[
    "box", "mask", "keypoints", "visibility", "label", "track", "name", "confidence", "scores", "ignore", "attributes"
]
SENT_SCHEMA = pa.schema(
    {
        "video_id": pa.string(),
        "start_frame": pa.int64(),
        "end_frame": pa.int64(),
        "annotation_id": pa.int64(),  # the marker or box row, else the mask row. COCO has it as `vidlabel_id`
        "mask_id": pa.int64(),  # the mask row, whether or not the format holds masks
        "label": pa.string(),
        "track_id": pa.int64(),  # the row's
        "file_track": pa.int64(),  # the number in the file, which may be made up; null if it has none
        "file_name": pa.string(),  # the track's or subject's name in the file
        "lacks": pa.list_(pa.string()),  # the `Part`s that it has and the file does not
    }
)


class SentVideo(BaseModel):
    frames: Ranges  # those that went out, with objects or without. For bouts, all that were chosen
    shown: Ranges = []  # all that were chosen, if an editor plays the whole video: a person may fill any of them in
    file: str | None = None  # its own file, within the export's folder, where a format holds only one video


class ExportRecord(BaseModel):
    export_id: str  # the same for the same export. A COCO file has it as `info.vidlabel_export`
    format: str  # as `import` names it
    file_name: str
    created_at: datetime
    release: str | None = None
    sort: Literal["objects", "markers"]
    holds: list[Part]  # any other part of an object was not in the file, so its absence is no correction
    rounding_px: float  # how far writing, or saving in the format's editor, may move a coordinate
    labels: list[str]  # those that the file offers, in its order
    videos: dict[str, SentVideo]


def save_record(folder: Folder, record: ExportRecord, sent: pa.Table) -> None:
    path = writable_path(folder.root) / RECORDS / f"{record.export_id}.parquet"
    with atomic_writer(path) as file:
        pq.write_table(sent.replace_schema_metadata({_KEY: record.model_dump_json()}), file, compression="zstd")


def export_records(folder: Folder) -> list[ExportRecord]:
    """The newest first. Their rows are not read."""
    records = []
    for name in list_folder(folder.location(RECORDS)):
        if name.endswith(".parquet"):
            location = folder.location(f"{RECORDS}/{name}")
            try:
                with open_parquet(location) as file:
                    records.append(ExportRecord.model_validate_json((file.schema_arrow.metadata or {})[_KEY]))
            except (DatasetError, KeyError, ValidationError):
                warn(f"{location} is not the record of an export, and is ignored. Delete it, or export again.")
    return sorted(records, key=lambda record: record.created_at, reverse=True)


def sent_rows(folder: Folder, record: ExportRecord) -> pa.Table:
    """One row of `SENT_SCHEMA` for each object or bout that went out."""
    return read_table(folder.location(f"{RECORDS}/{record.export_id}.parquet")).replace_schema_metadata(None)
