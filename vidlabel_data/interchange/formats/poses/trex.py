"""TRex: one `.npz` per individual, with the body's centre in centimetres and keypoints in pixels."""

import re
import zipfile
from pathlib import Path

import numpy as np

from vidlabel_data.interchange.declared_sizes import npy_bytes
from vidlabel_data.interchange.format import Format, LabelFile, never
from vidlabel_data.interchange.mosaic.track_tables import (
    Columns,
    add_tracks,
    pose_columns,
    scale_of,
    schema_named,
    track_table,
)
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.limits import check_unpacked

_FILE_NAME = re.compile(r"(?:(?P<sequence>.*)_)?(?:id|fish|bee|animal|ind)(?P<id>\d+)", re.IGNORECASE)
_CENTRE = ("X#wcentroid", "Y#wcentroid")
_PER_FRAME = re.compile(r"[XY]#wcentroid|frame|detection_p|pose[XYP].+")


def _individuals(path: Path) -> list[Path]:
    """The file itself, or the track files of a folder, which also holds others such as `*_vi_probs.npz`."""
    if not path.is_dir():
        return [] if path.name.endswith("_vi_probs.npz") else [path]
    return sorted(file for file in path.glob("*.npz") if _FILE_NAME.fullmatch(file.stem))


def _recognises(file: LabelFile) -> bool:
    return file.has_suffix(".npz") or (file.path.is_dir() and bool(_individuals(file.path)))


def read(reading: Reading) -> None:
    with zipfile.ZipFile(reading.path) as archive:
        check_unpacked(sum(npy_bytes(archive.open(name)) for name in archive.namelist()), reading.path)
    with np.load(reading.path) as file:
        if not all(name in file for name in _CENTRE):
            raise reading.error("it lacks X#wcentroid and Y#wcentroid, so it is not a TRex track file.")
        length = len(file["time" if "time" in file else _CENTRE[0]])
        per_frame = list(filter(_PER_FRAME.fullmatch, file))
        check_unpacked(8 * length * len(per_frame), reading.path)
        raw: Columns = {name: _fitted(file[name], length) for name in per_frame}
        facts = {name: np.ravel(file[name]) for name in ("id", "cm_per_pixel", "video_size") if name in file}
    name = _FILE_NAME.fullmatch(reading.path.stem)
    individual = facts["id"][0] if "id" in facts else int(name["id"]) if name else 0
    size = [int(side) for side in facts["video_size"]] if "video_size" in facts else None
    video_id = reading.video((name and name["sequence"]) or "", size=size)
    frames = raw.setdefault("frame", np.arange(length))
    _, points, scores = pose_columns(raw, "poseX", "poseY", "poseP")
    table = track_table(frames, np.full(length, individual), video_id, points, scores)
    if "detection_p" in raw:
        table["detection_p"] = raw["detection_p"]
    scale = scale_of(reading, facts)
    if schema_named(reading.format.schema or "").unit == "cm":
        table["cm_per_pixel"], scale = np.full(length, scale), 1
    add_tracks(reading, video_id, table | {"X": raw[_CENTRE[0]] / scale, "Y": raw[_CENTRE[1]] / scale})


def _fitted(values: np.ndarray, length: int) -> np.ndarray:
    """Cut, or padded with NaN, to one value per frame."""
    cut = np.ravel(values)[:length].astype(np.float64)
    return np.pad(cut, (0, length - len(cut)), constant_values=np.nan)


def _recognises_unscaled(file: LabelFile) -> bool:
    return file.options.cm_per_pixel is None and _recognises(file)


_OPTIONS = ("label", "cm_per_pixel")
TREX_NPZ = Format("trex_npz", "trex", _recognises_unscaled, read, _OPTIONS, "trex_v2", _individuals)
TREX_NPZ_SCALED = Format("trex_npz_scaled", "trex", never, read, _OPTIONS, "trex_v2", _individuals, _recognises)
TREX_NPZ_CM = Format("trex_npz_cm", "trex", never, read, _OPTIONS, "mosaic_cm_v1", _individuals)
