"""`videos_with`: choosing videos by their attributes."""

import json
from pathlib import Path

import pytest

import vidlabel_data as vd
from tests.interchange.helpers import dataset_of, write
from vidlabel_data.config.text import ConfigText
from vidlabel_data.selection.pinning import pin

CONFIG = """
dataset: dataset
release: latest
pixels: none
frames: all
splits:
  train: {videos_with: {split: train}}
  val: {videos_with: {split: val}}
"""
IDS = [f"v{number:02}" for number in range(24)]  # so many that the release's table speaks for them


@pytest.fixture
def data(tmp_path):
    data = dataset_of(tmp_path, *IDS, frames=1)
    for path in Path(data.root).glob("videos/*/metadata.json"):  # a lock needs a hash, or else the file
        write(path, json.loads(path.read_text()) | {"content_hash": "sha256:" + "0" * 64})
    with data.transaction() as change:
        change.add_labels(["a"])
        for at, video_id in enumerate(IDS[:4]):
            change.set_video_extra(video_id, {"split": ["train", "val", ["train", "val"], "test"][at], "fold": at % 2})
    data.build()
    return data


def chosen(samples):
    return [sample["video_id"] for sample in samples]


def frames(data, **options):
    return vd.FrameDataset(data.root, release="latest", pixels="none", frames="all", **options)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"split": "train"}, ["v00", "v02"]),
        ({"split": ["test", "val"]}, ["v01", "v02", "v03"]),
        ({"split": "val", "fold": 1}, ["v01"]),
    ],
)
def test_videos_need_every_attribute_and_any_of_its_values(data, wanted, expected):
    assert chosen(frames(data, videos_with=wanted)) == expected
    assert chosen(frames(data, videos_with=wanted, exclude="v02")) == [x for x in expected if x != "v02"]


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ({"splits": "val"}, "Did you mean 'split'"),
        ({"split": "valid"}, "there are 'test', 'train', 'val'"),
        ({"split": "test", "fold": 0}, "has all of"),
    ],
)
def test_an_empty_choice_says_what_there_is(data, wanted, said):
    with pytest.raises(vd.ConfigError, match=said):
        frames(data, videos_with=wanted)


@pytest.mark.filterwarnings("ignore:The dataset has changed")
def test_a_lock_keeps_the_videos_whatever_their_attributes_become(data, tmp_path):
    path = write(tmp_path / "run.yaml", CONFIG)
    data.set_video_extra("v10", {"split": "val"})  # since the build, so the table does not know it
    pin(ConfigText(path))
    data.set_video_extra("v00", {"split": "val"})
    assert [chosen(vd.load_config(path).dataset(x)) for x in ("train", "val")] == [
        ["v00", "v02"],
        ["v01", "v02", "v10"],
    ]
    assert chosen(frames(data, videos_with={"split": "train"})) == ["v02"]
    write(path, path.read_text().replace("split: val", "split: test"))
    with pytest.raises(vd.ConfigError, match="videos_with was"):
        vd.load_config(path).dataset("val")
