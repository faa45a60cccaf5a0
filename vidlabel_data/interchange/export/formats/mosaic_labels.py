"""mosaic's label files (`individual_pair_v1`): one event for each frame of each bout."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vidlabel_data.interchange.export.formats.mosaic_runs import save_run
from vidlabel_data.interchange.export.items import VideoItems
from vidlabel_data.interchange.export.writer import Export, Writer, Written, refuse_ignored
from vidlabel_data.interchange.formats.poses.mosaic_index import root_in
from vidlabel_data.interchange.parsing.declared_sizes import check_frame_count

_KIND, _LAYOUT, _BACKGROUND, _NOBODY = "behavior", "individual_pair_v1", "none", -1


def write(export: Export) -> Written:
    # mosaic gives a frame without an event the class 0.
    names = list(dict.fromkeys([_BACKGROUND, *(label.name for label in export.labels)]))
    export.videos = [video for video in export.videos if video.items] or export.videos
    export.note(sum(map(_joined, export.videos)), "Bouts that touch an earlier one, and became one with it: {}.")
    export.note(sum("," in name for name in names), "Behaviours with a comma, which the index has as ';': {}.")
    folder = root_in(export.target, "labels") / _KIND
    return save_run(export, folder, ".npz", partial(_save, names), {"label", "track"})


def _joined(video: VideoItems) -> int:
    ends: dict[tuple[str, int | None], int] = {}
    joined = 0
    for item in video.items:
        end = ends.get(key := (item.label, item.file_track), -2)
        joined, ends[key] = joined + (item.frame <= end + 1), max(end, item.last_frame)
    return joined


def _save(names: list[str], video: VideoItems, path: Path) -> dict[str, Any]:
    check_frame_count(sum(item.last_frame + 1 - item.frame for item in video.items), f"The video {video.id!r}")
    classes, parts = {name: at for at, name in enumerate(names)}, [np.zeros((0, 4), np.int32)]
    for item in video.items:
        track = _NOBODY if item.file_track is None else item.file_track
        frames = np.arange(item.frame, item.last_frame + 1)
        parts.append(np.stack(np.broadcast_arrays(frames, classes[item.label], track, _NOBODY), 1).astype(np.int32))
    events = np.unique(np.concatenate(parts), axis=0)
    np.savez_compressed(
        path,
        group="",
        sequence=video.id,
        sequence_key=video.id,
        label_format=_LAYOUT,
        frames=events[:, 0],
        labels=events[:, 1],
        individual_ids=events[:, 2:],
        label_ids=np.arange(len(names)),
        label_names=np.array(names),  # as text, which loads without a pickle
        fps=float(video.metadata.fps),
    )
    return {
        "label_kind": _KIND,
        "label_format": _LAYOUT,
        "n_frames": int(events[:, 0].max(initial=-1)) + 1,
        "label_ids": ",".join(map(str, range(len(names)))),
        "label_names": ",".join(name.replace(",", ";") for name in names),
    }


MOSAIC_LABELS = Writer("mosaic_labels", write, sort="markers", refuses=refuse_ignored)
