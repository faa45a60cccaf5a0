"""TRex: one `.npz` per individual, with the body's centre in centimetres and keypoints in pixels."""

import re
from pathlib import Path

import numpy as np

from vidlabel_data.interchange.format import Format, LabelFile, never
from vidlabel_data.interchange.formats.poses.pieces import pieces
from vidlabel_data.interchange.mosaic.track_tables import (
    Columns,
    add_tracks,
    pose_columns,
    scale_of,
    schema_named,
    track_table,
)
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.folder_walk import children
from vidlabel_data.interchange.parsing.numpy_files import check_npz_size, holds_array
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.limits import check_unpacked
from vidlabel_data.spec.keypoints import Skeleton

# What TRex can export beside positions. Each may have a source after it, as in SPEED#pcentroid.
MEASURES = (
    "X|Y|VX|VY|AX|AY|SPEED|SPEED_SMOOTH|SPEED_OLD|ACCELERATION|ACCELERATION_SMOOTH|ANGLE|ORIENTATION|ANGULAR_V|"
    "ANGULAR_A|BORDER_DISTANCE|NEIGHBOR_DISTANCE|NEIGHBOR_VECTOR_T|RELATIVE_ANGLE|DOT_V|L_V|MIDLINE_OFFSET|"
    "MIDLINE_DERIV|BINARY|midline_x|midline_y|midline_length|midline_segment_length|segment_length|"
    "normalized_midline|num_pixels|pixels_squared|outline_size|outline_std|variance|amplitude|compactness|sqrt_a|"
    "v_direction|tailbeat_peak|tailbeat_threshold|threshold_reached|events|event_energy|event_acceleration|"
    "event_direction_change|blobid|blob_x|blob_y|blob_width|blob_height|qr_id|qr_p|category|average_category|"
    "detection_class|visual_identification_p|consecutive|global|missing|time|timestamp|tracklets|tracklet_id|"
    "tracklet_length|tracklet_vxys|frame_segments|segment_vxys|detect_type|detect_format|frame_rate|video_size"
)
_FACTS = ("id", "cm_per_pixel", "video_size", "frame_rate")
_ARRAYS = Fields("arrays", read="|".join(_FACTS), harmless=MEASURES)
_FILE_NAME = re.compile(r"(?:(?P<sequence>.*)_)?(?:id|fish|bee|animal|ind)(?P<id>\d+)", re.IGNORECASE)
_OTHER_EXPORT = re.compile(
    r"_(posture|recognition|visual_field)_[^_]+$|_(vi_probs|statistics|memory|tracklet_images\w*)$"
)
_CENTRE = ("X#wcentroid", "Y#wcentroid")
_PER_FRAME = re.compile(r"[XY]#wcentroid|frame|detection_p|pose[XYP].+|.+_[XY]")


def measure_of(name: str) -> str:
    return re.split("[#.]", name)[0]


def sequence_in_name(stem: str) -> str:
    return ((name := _FILE_NAME.fullmatch(stem)) and name["sequence"]) or ""


def _is_other_export(path: Path) -> bool:
    return bool(_OTHER_EXPORT.search(path.stem)) and not holds_array(path, _CENTRE[0])


def _individuals(path: Path) -> list[Path]:
    """The file itself, or the track files of a folder, which also holds others such as `*_posture_id0.npz`."""
    return [file for file in (_named_files(path) if path.is_dir() else [path]) if not _is_other_export(file)]


def _named_files(folder: Path) -> list[Path]:
    return [file for file in children(folder, ".npz") if _FILE_NAME.fullmatch(file.stem)]


def _recognises(file: LabelFile) -> bool:
    files = [file.path] if file.has_suffix(".npz") else _named_files(file.path)
    return bool(files) and not holds_array(files[0], "individual_ids")  # as mosaic's label files do


def read(reading: Reading) -> None:
    length, raw, facts = _load(reading)
    name = _FILE_NAME.fullmatch(reading.path.stem)
    individual = facts["id"][0] if "id" in facts else int(name["id"]) if name else 0
    video_id, scale = reading.video(sequence_in_name(reading.path.stem)), scale_of(reading, facts)
    origin = _check_picture(reading, video_id, raw, facts, scale)
    skeleton, unit = _named_keypoints(raw), schema_named(reading.format.schema or "").unit
    for rows in pieces(length, len(raw)):
        count = rows.stop - rows.start
        piece = {"frame": np.arange(rows.start, rows.stop)} | {x: _padded(raw[x][rows], count) for x in raw}
        _, points, scores = pose_columns(piece, "poseX", "poseY", "poseP")
        table = track_table(piece["frame"], np.full(count, individual), video_id, points - origin, scores)
        table |= {key: piece[key] for key in ("detection_p",) if key in piece}
        if unit == "cm":
            table["cm_per_pixel"] = np.array([scale])
        x, y = (piece[key] / (1 if unit == "cm" else scale) for key in _CENTRE)
        add_tracks(reading, video_id, table | {"X": x, "Y": y}, skeleton=skeleton)


def _load(reading: Reading) -> tuple[int, Columns, Columns]:
    """The number of frames, the arrays that have a value for each, and those about the whole file."""
    check_npz_size(reading.path)
    with np.load(reading.path) as file:
        if not all(name in file for name in _CENTRE):
            raise reading.error("it lacks X#wcentroid and Y#wcentroid, so it is not a TRex track file.")
        length = len(file["time" if "time" in file else _CENTRE[0]])
        per_frame = list(filter(_PER_FRAME.fullmatch, file))
        check_unpacked(8 * length * len(per_frame), reading.path)
        reading.check_rows(length)
        reading.check_fields(_ARRAYS, (measure_of(name) for name in file if name not in per_frame))
        facts = {name: np.ravel(file[name]) for name in _FACTS if name in file}
        return length, {name: np.ravel(file[name]) for name in per_frame}, facts


def _named_keypoints(raw: Columns) -> Skeleton | None:
    """Where the model names its first keypoints, TRex writes `nose_X` for `poseX0`. They get those keys here."""
    names = sorted(key[:-2] for key in raw if key.endswith("_X") and f"{key[:-2]}_Y" in raw)
    if not names:
        return None
    numbered = sorted(int(key[5:]) for key in raw if re.fullmatch(r"poseX\d+", key) and f"poseY{key[5:]}" in raw)
    old = [f"{name}_{{}}" for name in names] + [f"pose{{}}{number}" for number in numbered]
    raw |= {f"pose{axis}{at}": raw.pop(key.replace("{}", axis)) for at, key in enumerate(old) for axis in "XY"}
    return Skeleton.named([*names, *(f"point{number}" for number in numbered)])


def _check_picture(reading: Reading, video_id: str, raw: Columns, facts: Columns, scale: float) -> tuple[float, float]:
    """Hold the file against the video. Return the part of `--offset` that is for centres, and not for keypoints.

    `output_centered` and `output_origin` move the origin of centres alone, and the file does not record them.
    """
    video, offset = reading.videos.metadata(video_id), reading.options.offset
    size = (int(facts["video_size"][0]), int(facts["video_size"][1])) if "video_size" in facts else None
    is_origin = offset is not None and size == video.display_size and reading.options.scale is None
    rate = float(facts.get("frame_rate", [0])[0])
    is_same_rate = video.fps.num > 0 and abs(rate - float(video.fps)) < 1  # TRex cuts 29.97 to 29
    reading.cover(video_id, None if is_origin else size, fps=None if is_same_rate else rate)
    x, y = (raw[key][np.isfinite(raw[key])] / scale for key in _CENTRE)
    if offset is None and max((x < -1).sum(), (y < -1).sum()) > len(x) / 100:
        width, height = video.display_size
        raise reading.error(
            "many of its positions are negative, so they do not count from the picture's corner. If TRex ran with "
            f"output_centered, pass --offset {width / 2:g},{height / 2:g}. If with output_origin, pass that point."
        )
    return offset if offset and is_origin else (0.0, 0.0)


def _padded(values: np.ndarray, length: int) -> np.ndarray:
    return np.pad(values.astype(np.float64), (0, length - len(values)), constant_values=np.nan)


def _recognises_unscaled(file: LabelFile) -> bool:
    return file.options.cm_per_pixel is None and _recognises(file)


_OPTIONS = ("label", "cm_per_pixel")
TREX_NPZ = Format("trex_npz", "trex", _recognises_unscaled, read, _OPTIONS, "trex_v2", _individuals)
TREX_NPZ_SCALED = Format("trex_npz_scaled", "trex", never, read, _OPTIONS, "trex_v2", _individuals, _recognises)
TREX_NPZ_CM = Format("trex_npz_cm", "trex", never, read, _OPTIONS, "mosaic_cm_v1", _individuals)
