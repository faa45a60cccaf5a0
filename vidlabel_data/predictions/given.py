"""The dataset whose samples a model has seen."""

from vidlabel_data.errors import ConfigError
from vidlabel_data.loading.datasets import VideoDataset
from vidlabel_data.loading.mixing.mixture import Mixture


def one_dataset(dataset: object, taker: str) -> VideoDataset:
    if isinstance(dataset, Mixture):
        raise ConfigError(f"Rows belong to one dataset. Predict with each part of the mix, and give {taker} that part.")
    if not isinstance(dataset, VideoDataset):
        raise ConfigError(f"{taker} takes the FrameDataset or ClipDataset of the images, not {dataset!r:.60}.")
    return dataset
