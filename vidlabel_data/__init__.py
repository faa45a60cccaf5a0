"""A PyTorch data loader for labelled video. Names load on first use, so importing this costs no torch."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from vidlabel_data.augment.augment import Augment
    from vidlabel_data.batches.collation import Batch, collate
    from vidlabel_data.errors import (
        ConfigError,
        DatasetError,
        LabelFileError,
        StorageError,
        VideoError,
        VidlabelError,
        VidlabelWarning,
    )
    from vidlabel_data.interchange import export_labels, import_labels
    from vidlabel_data.loading.config import Config, load_config
    from vidlabel_data.loading.datasets import ClipDataset, FrameDataset
    from vidlabel_data.loading.loader import Loader, make_loader
    from vidlabel_data.loading.mixing.mixture import Mixture, mix
    from vidlabel_data.loading.sampler import BatchSampler
    from vidlabel_data.predictions.detection import to_detection, to_source
    from vidlabel_data.predictions.rows import to_rows
    from vidlabel_data.predictions.scores import Scores
    from vidlabel_data.spec.documents import Label
    from vidlabel_data.spec.keypoints import Skeleton
    from vidlabel_data.spec.table import ANNOTATION_COLUMNS
    from vidlabel_data.spec.tiles import tile_views
    from vidlabel_data.spec.view import Region, View
    from vidlabel_data.store import Compiled, Dataset, Issue
    from vidlabel_data.tools.preview import preview
    from vidlabel_data.video import VideoReader, probe_frame_index

_MODULES = {
    "errors": [
        "ConfigError",
        "DatasetError",
        "LabelFileError",
        "StorageError",
        "VideoError",
        "VidlabelError",
        "VidlabelWarning",
    ],
    "interchange": ["export_labels", "import_labels"],
    "augment.augment": ["Augment"],
    "batches.collation": ["Batch", "collate"],
    "loading.config": ["Config", "load_config"],
    "predictions.detection": ["to_detection", "to_source"],
    "loading.datasets": ["ClipDataset", "FrameDataset"],
    "loading.loader": ["Loader", "make_loader"],
    "loading.mixing.mixture": ["Mixture", "mix"],
    "predictions.rows": ["to_rows"],
    "predictions.scores": ["Scores"],
    "loading.sampler": ["BatchSampler"],
    "spec.documents": ["Label"],
    "spec.keypoints": ["Skeleton"],
    "spec.table": ["ANNOTATION_COLUMNS"],
    "spec.tiles": ["tile_views"],
    "spec.view": ["Region", "View"],
    "store": ["Compiled", "Dataset", "Issue"],
    "tools.preview": ["preview"],
    "video": ["VideoReader", "probe_frame_index"],
}
__all__ = [
    "ANNOTATION_COLUMNS",
    "Augment",
    "Batch",
    "BatchSampler",
    "ClipDataset",
    "Compiled",
    "Config",
    "ConfigError",
    "Dataset",
    "DatasetError",
    "FrameDataset",
    "Issue",
    "Label",
    "LabelFileError",
    "Loader",
    "Mixture",
    "Region",
    "Scores",
    "Skeleton",
    "StorageError",
    "VideoError",
    "VideoReader",
    "VidlabelError",
    "VidlabelWarning",
    "View",
    "collate",
    "export_labels",
    "import_labels",
    "load_config",
    "make_loader",
    "mix",
    "preview",
    "probe_frame_index",
    "tile_views",
    "to_detection",
    "to_rows",
    "to_source",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
