import os

import pytest

from tests.datasets import make_dataset, marker

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", GLOO_SOCKET_IFNAME="lo")

CONFIG = """
dataset: dataset
release: latest
frames: all
output_size: [24, 16]
clip: {length: 2}
loader: {batch_size: 4}
splits:
  train: {videos: [a, b], loader: {shuffle: true, num_workers: 2}}
  val: {videos: [c]}
"""


@pytest.fixture(scope="session")
def config(tmp_path_factory):
    """53 clips to train on and 15 to evaluate, in runs of 12 frames. Two ranks need padding for both."""
    folder = tmp_path_factory.mktemp("events")
    make_dataset(folder, {video: [marker(10, 19)] for video in "abc"}, frames={"a": 60, "b": 46, "c": 30})
    (folder / "events.yaml").write_text(CONFIG)
    return folder / "events.yaml"
