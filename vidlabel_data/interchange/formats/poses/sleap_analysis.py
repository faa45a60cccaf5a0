"""SLEAP's analysis HDF5 export."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from vidlabel_data.interchange.boxes import Floats
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.hdf5 import HDF5_SUFFIXES, check_data_sets, holds_data_frame, open_hdf5
from vidlabel_data.interchange.mosaic.track_tables import add_tracks, track_table
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.spec.keypoints import Skeleton

_SYNONYMS = {"frames": "frame", "tracks": "track", "nodes": "node", "coord": "xy", "coords": "xy"}


def recognises(file: LabelFile) -> bool:
    if not file.has_suffix(*HDF5_SUFFIXES) or holds_data_frame(file):
        return False
    with open_hdf5(file.path) as opened:
        return "tracks" in opened


def read(reading: Reading) -> None:
    with open_hdf5(reading.path) as file:
        check_data_sets(file, reading.path)
        points = _array(reading, file["tracks"], ("track", "xy", "node", "frame"))
        has_scores = "point_scores" in file
        scores = _array(reading, file["point_scores"], ("track", "node", "frame")) if has_scores else None
        nodes, tracks, paths = (_texts(file.get(key, [])) for key in ("node_names", "track_names", "video_path"))
        edges = np.reshape(file.get("edge_inds", []), (-1, 2)).tolist()
        mirrored = json.loads(file.attrs.get("skeleton_symmetries", "[]"))
    if points.shape[3] != 2 or len(nodes) not in (0, points.shape[2]):
        raise reading.error(
            f"read as (frame, track, node, xy), 'tracks' has the shape {points.shape}, "
            f"which does not fit x and y of {len(nodes)} named nodes."
        )
    symmetries = [sorted(nodes.index(name) for name in pair) for pair in mirrored]
    frames, ids = np.nonzero(~np.isnan(points).all(axis=(2, 3)))
    video_id = reading.video(*paths)
    add_tracks(
        reading,
        video_id,
        track_table(frames, ids, video_id, points[frames, ids], None if scores is None else scores[frames, ids]),
        skeleton=Skeleton.named(nodes, edges, symmetries or None) if nodes else None,
        names=dict(enumerate(tracks)),
    )


def _array(reading: Reading, dataset: Any, default_axes: Sequence[str]) -> Floats:
    """The data set with its axes in the order frame, track, node, xy."""
    stated = _texts(dataset.attrs.get("dims", default_axes))
    names = json.loads(stated[0]) if len(stated) == 1 else stated
    axes = [_SYNONYMS.get(name.lower(), name.lower()) for name in names]
    if sorted(axes) != sorted(default_axes) or dataset.ndim != len(axes):
        raise reading.error(f"{dataset.name} has the shape {dataset.shape} and axes {axes}, not {list(default_axes)}.")
    order = [axes.index(name) for name in ("frame", "track", "node", "xy") if name in axes]
    return np.asarray(dataset, np.float64).transpose(order)


def _texts(values: Any) -> list[str]:
    return [item.decode() if isinstance(item, bytes) else str(item) for item in np.ravel(values)]


SLEAP_ANALYSIS_H5 = Format("sleap_analysis_h5", "sleap", recognises, read, ("label",), schema="mosaic_v1")
