"""mosaic's track tables: `mosaic_v1` in pixels, or `mosaic_cm_v1`, whose X and Y alone are in centimetres."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vidlabel_data.interchange.export.formats.mosaic_runs import save_run
from vidlabel_data.interchange.export.items import VideoItems
from vidlabel_data.interchange.export.record import Part
from vidlabel_data.interchange.export.tracks import give_all_a_track
from vidlabel_data.interchange.export.writer import Export, Writer, Written, refuse_ignored
from vidlabel_data.interchange.footage.frame_times import frame_edges_s
from vidlabel_data.interchange.formats.poses.mosaic_index import root_in
from vidlabel_data.interchange.mosaic.track_tables import BOX, track_table
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.table import EXTRA_KEY

_HOLDS: set[Part] = {"box", "keypoints", "scores", "label", "track", "name", "confidence"}


def write(export: Export) -> Written:
    export.note_made_up_tracks(sum(give_all_a_track(video.items) for video in export.videos))
    return save_run(export, root_in(export.target, "tracks"), ".parquet", partial(_save, export), _HOLDS)


def _save(export: Export, video: VideoItems, path: Path) -> dict[str, Any]:
    items, places = video.items, {label.name: at for at, label in enumerate(export.labels)}
    count = max((len(item.points) for item in items), default=0)
    points, scores = np.full((len(items), count, 2), np.nan), np.full((len(items), count), np.nan)
    for at, item in enumerate(items):
        if item.points:
            points[at, : len(item.points)] = [point[:2] if point else (np.nan, np.nan) for point in item.points]
            scores[at, : len(item.points)] = item.scores or 1  # as mosaic takes a point without a score
    frames, ids = np.array([(item.frame, item.file_track) for item in items], np.int64).reshape(-1, 2).T
    boxes = np.array([item.box for item in items], np.float64).reshape(-1, 4)
    columns = track_table(frames, ids, video.id, points, scores if any(item.scores for item in items) else None)
    columns["time"] = frame_edges_s(export.source.folder, video.metadata, export.locator).take(frames, mode="clip")
    for axis, centres in zip("XY", (boxes[:, :2] + boxes[:, 2:]).T / 2, strict=True):
        columns[axis] = np.where(np.isnan(columns[axis]), centres, columns[axis]) * (export.cm_per_pixel or 1)
    columns |= dict(zip(BOX, boxes.T, strict=True))
    columns["det_cls"] = np.array([places[item.label] for item in items], np.int64)
    if any(item.confidence is not None for item in items):
        columns["det_conf"] = np.array([item.confidence for item in items], np.float64)
    if export.cm_per_pixel:
        columns["cm_per_pixel"] = np.full(len(items), float(export.cm_per_pixel))
    table = pa.table({name: np.ascontiguousarray(values) for name, values in columns.items()})
    pq.write_table(table.replace_schema_metadata({EXTRA_KEY: _names(export, video)}), path)
    return {
        "std_format": "mosaic_cm_v1" if export.cm_per_pixel else "mosaic_v1",
        "n_rows": len(items),
        "n_keypoints": count,
        "frame_min": items[0].frame if items else "",
        "frame_max": items[-1].frame if items else "",
    }


def _names(export: Export, video: VideoItems) -> str:
    """The table has no column for names, so they go into the file's metadata, where an import finds them."""
    skeletons = {label.name: export.source.skeletons.get(label.name, Skeleton(())) for label in export.labels}
    labels = [
        {"name": name, "keypoints": x.names, "skeleton": x.edges, "symmetries": x.symmetries}
        for name, x in skeletons.items()
    ]
    names = {item.file_track: item.name for item in video.items if item.name}
    return json.dumps({"export": export.id, "labels": labels, "names": names})


MOSAIC_TRACKS = Writer("mosaic_tracks", write, refuses=refuse_ignored)
