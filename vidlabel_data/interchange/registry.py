"""The formats that can be imported."""

from vidlabel_data.errors import LabelFileError, suggest
from vidlabel_data.interchange.formats import (
    boris,
    calms21,
    classification,
    coco,
    cvat,
    deeplabcut,
    mosaic_pose,
    mosaic_tracks,
    mot,
    sleap_analysis,
    sleap_slp,
    trex,
    ultralytics,
)
from vidlabel_data.interchange.reading import Format, LabelFile

# The first to recognise a file gets it, so those with the looser tests come later.
FORMATS = {
    format.name: format
    for format in (
        sleap_analysis.SLEAP_ANALYSIS_H5,
        sleap_slp.SLEAP_SLP,
        deeplabcut.DEEPLABCUT,
        ultralytics.ULTRALYTICS_TRACKS,
        trex.TREX_NPZ,
        trex.TREX_NPZ_SCALED,
        trex.TREX_NPZ_CM,
        mosaic_tracks.MOSAIC_TRACKS,
        mosaic_pose.MOSAIC_POSE,
        calms21.CALMS21_NPY,
        calms21.CALMS21_JSON,
        coco.COCO,
        cvat.CVAT_VIDEO,
        boris.BORIS_AGGREGATED_CSV,
        boris.BORIS_PANDAS_PICKLE,
        mot.MOT,
        classification.CLASS_LIST,
        classification.CLASS_FOLDERS,
    )
}


def format_of(file: LabelFile) -> Format:
    """The format that the options name, else the one that the file looks like."""
    if (name := file.options.format) is not None:
        if name not in FORMATS:
            raise LabelFileError(f"There is no format {name!r}. {suggest(name, FORMATS)}")
        return FORMATS[name]
    for format in FORMATS.values():
        if format.recognises(file):
            return format
    if file.path.is_file() and not file.head.strip():
        raise LabelFileError(f"{file.path} is empty, so its format cannot be recognised. Name it with --format.")
    raise LabelFileError(
        f"{file.path}: its format is not recognised. If it is one of these, name it with --format: "
        f"{', '.join(sorted(FORMATS))}."
    )
