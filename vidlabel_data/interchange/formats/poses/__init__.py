"""The files of pose estimators and animal trackers."""

from vidlabel_data.interchange.formats.poses import (
    calms21,
    deeplabcut,
    mosaic_labels,
    mosaic_pose,
    mosaic_tracks,
    sleap_analysis,
    sleap_slp,
    trex,
    ultralytics,
)

FORMATS = (
    sleap_analysis.SLEAP_ANALYSIS_H5,
    sleap_slp.SLEAP_SLP,
    deeplabcut.DEEPLABCUT,
    ultralytics.ULTRALYTICS_TRACKS,
    trex.TREX_NPZ,
    trex.TREX_NPZ_SCALED,
    trex.TREX_NPZ_CM,
    mosaic_tracks.MOSAIC_TRACKS,
    mosaic_labels.MOSAIC_LABELS,
    mosaic_pose.MOSAIC_POSE,
    calms21.CALMS21_NPY,
    calms21.CALMS21_JSON,
)
