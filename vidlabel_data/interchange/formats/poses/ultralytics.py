"""mosaic's record of an Ultralytics tracking run: `*.predictions.parquet`."""

import re

import pyarrow.parquet as pq

from vidlabel_data.errors import some
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.poses.parquet_tracks import ParquetTracks
from vidlabel_data.interchange.mosaic.track_tables import BOX, CORE, use_schema
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.reading import Reading

_RENAMED = dict(zip(("x1", "y1", "x2", "y2"), BOX, strict=True)) | {
    "conf": "det_conf",
    "cls": "det_cls",
    "track_id": "source_track_id",
}
_KEYPOINT = re.compile("kp([xyp])(.+)")
_COLUMNS = Fields("columns", read="|".join(["frame", *_RENAMED]), harmless="time|__index_level_0__")


def recognises(file: LabelFile) -> bool:
    return file.has_suffix(".parquet") and {"track_id", "x1"} <= set(pq.read_schema(file.path).names)


def read(reading: Reading) -> None:
    names = pq.read_schema(reading.path).names
    if missing := [name for name in ("frame", *_RENAMED, "kpx0", "kpy0") if name not in names]:
        raise reading.error(f"the columns {some(missing)} are missing.")
    keypoints = {x[0]: f"pose{x[1].upper()}{x[2]}" for x in map(_KEYPOINT.fullmatch, names) if x}
    others = set(names).difference(keypoints)
    reading.check_fields(_COLUMNS, others)
    unused = {name: f"unused {name}" for name in _COLUMNS.dropped(others)}  # one may have a name of the schema's
    table = ParquetTracks(reading, reading.path, _RENAMED | keypoints | unused)
    table.add(reading.video(), use_schema(reading, "mosaic_v1", [*CORE, "X", "Y", *table.names]))


ULTRALYTICS_TRACKS = Format("ultralytics_tracks", "ultralytics", recognises, read, ("label", "classes"), "mosaic_v1")
