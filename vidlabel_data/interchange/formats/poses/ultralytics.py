"""mosaic's record of an Ultralytics tracking run: `*.predictions.parquet`."""

import numpy as np
import pyarrow.parquet as pq

from vidlabel_data.errors import some
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.mosaic.track_tables import BOX, add_tracks, pose_columns, read_columns, track_table
from vidlabel_data.interchange.reading import Reading

_RENAMED = dict(zip(("x1", "y1", "x2", "y2"), BOX, strict=True)) | {
    "conf": "det_conf",
    "cls": "det_cls",
    "track_id": "source_track_id",
}


def recognises(file: LabelFile) -> bool:
    return file.has_suffix(".parquet") and {"track_id", "x1"} <= set(pq.read_schema(file.path).names)


def read(reading: Reading) -> None:
    raw = read_columns(reading.path)
    if missing := [name for name in ("frame", *_RENAMED, "kpx0", "kpy0") if name not in raw]:
        raise reading.error(f"the columns {some(missing)} are missing.")
    _, points, scores = pose_columns(raw, "kpx", "kpy", "kpp")
    ranks = np.unique(raw["track_id"], return_inverse=True)[1]
    video_id = reading.video()
    table = track_table(raw["frame"], ranks, video_id, points, scores)
    add_tracks(reading, video_id, table | {new: raw[old] for old, new in _RENAMED.items()})


ULTRALYTICS_TRACKS = Format("ultralytics_tracks", "ultralytics", recognises, read, ("label",), schema="mosaic_v1")
