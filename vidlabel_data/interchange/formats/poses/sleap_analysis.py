"""SLEAP's analysis HDF5 export."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.poses.pieces import pieces
from vidlabel_data.interchange.formats.poses.sleap_facts import are_confidences, as_confidences, check_video
from vidlabel_data.interchange.mosaic.track_tables import add_tracks, track_table
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.hdf5 import HDF5_SUFFIXES, check_data_sets, holds_data_frame, open_hdf5
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.intervals import Floats
from vidlabel_data.spec.keypoints import Skeleton

_DATA_SETS = Fields(
    "data sets",
    read="tracks|point_scores|instance_scores|node_names|track_names|edge_inds|video_path",
    harmless="track_occupancy|tracking_scores|edge_names|labels_path|video_ind|provenance",
)
_ATTRIBUTES = Fields(
    "attributes",
    read="transpose|skeleton_symmetries|video_backend_metadata",
    harmless="preset|format|sleap_io_version|skeleton_name",
)
_SYNONYMS = {"frames": "frame", "tracks": "track", "nodes": "node", "coord": "xy", "coords": "xy"}
_OURS = ("frame", "track", "node", "xy")
_TRANSPOSED = ("track", "xy", "node", "frame")  # for MATLAB, and what SLEAP writes unless told otherwise
_UNTRANSPOSED = _TRANSPOSED[::-1]


class _Array:
    """A data set, whose pieces come with their axes in the order frame, track, node, xy."""

    def __init__(self, reading: Reading, data_set: Any, usual_axes: Sequence[str]) -> None:
        stated = _texts(data_set.attrs.get("dims", usual_axes))
        names = json.loads(stated[0]) if len(stated) == 1 else stated
        axes = [_SYNONYMS.get(name.lower(), name.lower()) for name in names]
        if sorted(axes) != sorted(usual_axes) or data_set.ndim != len(axes):
            raise reading.error(
                f"{data_set.name} has the shape {data_set.shape} and axes {axes}, not {list(usual_axes)}."
            )
        self.axes, self._data_set = axes, data_set
        self._order = [axes.index(name) for name in _OURS if name in axes]
        self.shape = tuple(data_set.shape[at] for at in self._order)

    def __getitem__(self, frames: slice) -> Floats:
        stored = self._data_set[tuple(frames if name == "frame" else slice(None) for name in self.axes)]
        return np.asarray(stored, np.float64).transpose(self._order)


def recognises(file: LabelFile) -> bool:
    if not file.has_suffix(*HDF5_SUFFIXES) or holds_data_frame(file):
        return False
    with open_hdf5(file.path) as opened:
        return "tracks" in opened


def read(reading: Reading) -> None:
    with open_hdf5(reading.path) as file:
        check_data_sets(file, reading.path)
        reading.check_fields(_DATA_SETS, file)
        reading.check_fields(_ATTRIBUTES, file.attrs)
        nodes, tracks, paths = (_texts(file.get(key, [])) for key in ("node_names", "track_names", "video_path"))
        points = _Array(reading, file["tracks"], _usual_axes(reading, file, len(nodes), len(tracks)))
        if points.shape[3] != 2 or len(nodes) not in (0, points.shape[2]):
            raise reading.error(
                f"read as (frame, track, node, xy), 'tracks' has the shape {points.shape}, "
                f"which does not fit x and y of {len(nodes)} named nodes."
            )
        scores, confidences = _scores(reading, file, "point_scores", points, 3), _confidences(reading, file, points)
        edges = np.reshape(file.get("edge_inds", []), (-1, 2)).tolist()
        mirrored = [sorted(map(nodes.index, pair)) for pair in json.loads(file.attrs.get("skeleton_symmetries", "[]"))]
        skeleton = Skeleton.named(nodes, edges, mirrored or None) if nodes else None
        video_id, count = reading.video(*paths), 0
        check_video(reading, video_id, json.loads(file.attrs.get("video_backend_metadata", "{}")))
        # Most of a file with many tracks is empty, and a compressed block spans many frames: so take more at once.
        for rows in pieces(points.shape[0], points.shape[1] * points.shape[2] * 3 // min(points.shape[1] or 1, 8)):
            piece = points[rows]
            present = np.nonzero(~np.isnan(piece).all(axis=(2, 3)))
            reading.check_rows(count := count + len(present[0]))
            piece, scored = piece[present], None if scores is None else scores[rows][present]
            own = confidences and as_confidences(confidences[rows][present], scored)
            for part in pieces(len(piece), 3 * points.shape[2]):
                frames, ids = present[0][part] + rows.start, present[1][part]
                table = track_table(frames, ids, video_id, piece[part], None if scored is None else scored[part])
                table |= {} if own is None else {"det_conf": own[part]}
                add_tracks(reading, video_id, table, skeleton=skeleton, names=dict(enumerate(tracks)))


def _usual_axes(reading: Reading, file: Any, nodes: int, tracks: int) -> Sequence[str]:
    """For a file without `dims`. SLEAP's own does not say whether it is transposed, but its lists of names do."""
    if "transpose" in file.attrs:
        return _TRANSPOSED if file.attrs["transpose"] else _UNTRANSPOSED
    shape = file["tracks"].shape
    if "dims" in file["tracks"].attrs or len(shape) != len(_OURS):
        return _TRANSPOSED
    fitting = [
        axes
        for axes in (_TRANSPOSED, _UNTRANSPOSED)
        if shape[axes.index("xy")] == 2
        and nodes in (0, shape[axes.index("node")])
        and tracks in (0, shape[axes.index("track")])
    ]
    if len(fitting) == 2 and shape[0] > 1 and shape[0] >= shape[3]:
        problem = f"'tracks' has the shape {shape}, and was read as (track, xy, node, frame). It fits the reverse too."
        reading.doubt("axes in doubt", f"{problem} If it was saved with transpose=False, import the .slp instead.")
    return fitting[0] if fitting else _TRANSPOSED


def _scores(reading: Reading, file: Any, name: str, points: _Array, axis_count: int) -> _Array | None:
    if name not in file:
        return None
    scores = _Array(reading, file[name], [axis for axis in points.axes if axis in _OURS[:axis_count]])
    if scores.shape != points.shape[:axis_count]:
        raise reading.error(f"its {name} have the shape {scores.shape}, but its points {points.shape}.")
    return scores


def _confidences(reading: Reading, file: Any, points: _Array) -> _Array | None:
    scores = _scores(reading, file, "instance_scores", points, 2)
    return scores if scores and all(are_confidences(scores[rows]) for rows in pieces(*points.shape[:2])) else None


def _texts(values: Any) -> list[str]:
    return [item.decode() if isinstance(item, bytes) else str(item) for item in np.ravel(values)]


SLEAP_ANALYSIS_H5 = Format("sleap_analysis_h5", "sleap", recognises, read, ("label",), schema="mosaic_v1")
