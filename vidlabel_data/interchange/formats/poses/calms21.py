"""CalMS21: the tracks of a resident and an intruder mouse, and one behaviour per frame."""

import re
from typing import Any

import numpy as np

from vidlabel_data.errors import some
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.mosaic.track_tables import add_tracks, track_table
from vidlabel_data.interchange.parsing.documents import read_json
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.numpy_files import check_npy_size
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import marker
from vidlabel_data.spec.keypoints import Skeleton

# True of the published data, but not in its files.
MOUSE = Skeleton.named(
    ["nose", "left_ear", "right_ear", "neck", "left_hip", "right_hip", "tail_base"],
    [(0, 1), (0, 2), (1, 3), (2, 3), (3, 4), (3, 5), (4, 6), (5, 6)],
)
ANIMALS = {0: "resident", 1: "intruder"}
BEHAVIOURS = {"attack": 0, "investigation": 1, "mount": 2, "other": 3}
_RECORDS = Fields("sequences", read="keypoints|scores|annotations|metadata", harmless="features")


def recognises_json(file: LabelFile) -> bool:
    return file.has_suffix(".json") and bool(re.search(r'"annotator-id|"keypoints"\s*:(\s*\[){4}', file.head))


def read(reading: Reading) -> None:
    if reading.path.suffix.lower() == ".json":
        groups = read_json(reading.path, "CalMS21 file")
    else:
        reading.require_pickle()
        check_npy_size(reading.path)
        groups = np.load(reading.path, allow_pickle=True).item()
    records = [(name, record) for sequences in groups.values() for name, record in sequences.items()]
    video_ids = reading.several_videos([[name.replace("/", "__"), name] for name, _ in records])
    for (name, record), video_id in zip(records, video_ids, strict=True):
        keypoints = np.asarray(record["keypoints"], np.float64)
        if keypoints.ndim != 4 or keypoints.shape[2] != 2:
            raise reading.error(f"{name!r} has keypoints of shape {keypoints.shape}, not (frames, animals, 2, points).")
        if video_id is None:
            reading.leave_out("of another video", keypoints.shape[0] * keypoints.shape[1])
            continue
        reading.check_fields(_RECORDS, record)
        metadata = record.get("metadata") or {}
        reading.cover(video_id, frame_count=len(keypoints), fps=metadata.get("fps") or metadata.get("frame_rate"))
        frames, ids = np.indices(keypoints.shape[:2]).reshape(2, -1)
        scores = np.asarray(record["scores"], np.float64)[frames, ids] if "scores" in record else None
        is_published = keypoints.shape[1:] == (len(ANIMALS), 2, len(MOUSE.names))
        add_tracks(
            reading,
            video_id,
            track_table(frames, ids, name, keypoints[frames, ids].transpose(0, 2, 1), scores),
            skeleton=MOUSE if is_published else None,
            names=ANIMALS if is_published else None,
            label=reading.options.label or "mouse",
        )
        if "annotations" in record:
            reading.add_rows(video_id, _bouts(reading, record))


def _bouts(reading: Reading, record: dict[str, Any]) -> list[dict[str, Any]]:
    """One marker for each run of frames with the same behaviour. It is the pair's, so it has no track."""
    classes = np.asarray(record["annotations"], np.int64)
    if classes.ndim == 2:
        reading.leave_out("further column of annotations", classes.shape[1] - 1)
        classes = classes[:, 0]
    if len(classes) != len(record["keypoints"]):
        problem = f"a sequence has {len(classes):,} annotations for {len(record['keypoints']):,} frames."
        reading.doubt("annotations of another length", problem)
    vocab = (record.get("metadata") or {}).get("vocab") or BEHAVIOURS
    label_of = {int(number): reading.label(name) for name, number in sorted(vocab.items(), key=lambda x: x[1])}
    if unknown := sorted(set(classes.tolist()) - set(label_of)):
        raise reading.error(f"its annotations use the classes {some(unknown)}, which metadata.vocab does not name.")
    starts = np.flatnonzero(np.diff(classes, prepend=classes[:1] - 1)).tolist()
    ends = [*starts[1:], len(classes)]
    return [marker(label_of[classes[start]], start, end - 1) for start, end in zip(starts, ends, strict=False)]


CALMS21_NPY = Format("calms21_npy", "calms21", lambda f: f.has_suffix(".npy"), read, ("label",), "mosaic_v1")
CALMS21_JSON = Format("calms21_json", "calms21", recognises_json, read, ("label",), "mosaic_v1")
