"""The formats that can be written, and which of them is meant."""

from pathlib import Path

from vidlabel_data.errors import LabelFileError, suggest
from vidlabel_data.interchange.export.formats.bouts_csv import BOUTS_CSV
from vidlabel_data.interchange.export.formats.coco import COCO
from vidlabel_data.interchange.export.formats.cvat_video import CVAT_VIDEO
from vidlabel_data.interchange.export.formats.mosaic_labels import MOSAIC_LABELS
from vidlabel_data.interchange.export.formats.mosaic_pose import MOSAIC_POSE
from vidlabel_data.interchange.export.formats.mosaic_tracks import MOSAIC_TRACKS
from vidlabel_data.interchange.export.formats.mot import MOT
from vidlabel_data.interchange.export.formats.sleap_slp import SLEAP_SLP
from vidlabel_data.interchange.export.writer import Writer

_WRITERS = (MOSAIC_POSE, COCO, SLEAP_SLP, CVAT_VIDEO, MOT, MOSAIC_TRACKS, MOSAIC_LABELS, BOUTS_CSV)
WRITERS = {writer.name: writer for writer in _WRITERS} | {
    "slp": SLEAP_SLP,
    "mosaic_v1": MOSAIC_TRACKS,
    "mosaic_cm_v1": MOSAIC_TRACKS,
}
_BY_SUFFIX = {writer.suffixes[0]: writer for writer in _WRITERS if writer.suffixes}


def writer_for(format: str | None, target: Path, cm_per_pixel: float | None) -> Writer:
    if format is None:
        # A folder that is there stays a mosaic dataset, whatever its name ends in.
        by_suffix = _BY_SUFFIX.get(target.suffix.lower())
        writer = by_suffix if by_suffix and (by_suffix is COCO or not target.is_dir()) else MOSAIC_POSE
        writer = MOSAIC_TRACKS if writer is MOSAIC_POSE and cm_per_pixel is not None else writer
    elif format in WRITERS:
        writer = WRITERS[format]
    else:
        raise LabelFileError(f"Labels cannot be exported as {format!r}. {suggest(format, WRITERS)}")
    if cm_per_pixel is None:
        if format == "mosaic_cm_v1":
            raise LabelFileError("mosaic_cm_v1 is in centimetres. Pass --cm-per-pixel, or write mosaic_v1.")
    elif writer is not MOSAIC_TRACKS or format == "mosaic_v1":
        raise LabelFileError(f"{format or writer.name} is not in centimetres: --cm-per-pixel is for mosaic_cm_v1.")
    elif not 0 < cm_per_pixel < float("inf"):
        raise LabelFileError(f"--cm-per-pixel must be above 0, not {cm_per_pixel}.")
    return writer
