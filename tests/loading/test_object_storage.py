"""From s3:// URLs to batches, against a real server on loopback that counts what it serves."""

import shutil

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import assert_same, mask, shown, visited
from tests.s3 import s3, s3_server  # noqa: F401
from tests.video.test_changing_files import grainy
from tests.videos import write_video
from vidlabel_data.config.text import ConfigText
from vidlabel_data.selection.pinning import pin

pytestmark = pytest.mark.slow

FRAMES, RUN, SIZE = 240, 12, (96, 64)
LABELLED = range(120, 144)  # two runs of twenty


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A folder with `dataset` and `videos`. The recorded paths are stale, as they are on another machine."""
    folder = tmp_path_factory.mktemp("stored")
    dataset = vd.Dataset.create(folder / "dataset")
    dataset.add_labels(["car"])
    for video_id in "ab":
        path = write_video(folder / "camera" / f"{video_id}.mp4", FRAMES, (192, 128), gop=RUN, draw=grainy)
        dataset.add_video(path, video_id=video_id)
        squares = np.zeros((len(LABELLED), 128, 192), bool)
        for at, square in enumerate(squares):
            square[80:100, 2 * at : 2 * at + 20] = True
        dataset.add_annotations(list(map(mask, LABELLED, squares)), video_id=video_id)
    dataset.build()
    (folder / "camera").rename(folder / "videos")
    return folder


@pytest.fixture
def bucket(s3, local):  # noqa: F811
    s3.upload(local / "dataset", "dataset")
    s3.upload(local / "videos", "footage")
    return s3


def open_at(kind, dataset, root, **options):
    return kind(dataset, release="latest", roots=[root], masks=True, output_size=SIZE, **options)


def from_bucket(bucket, kind=vd.FrameDataset, **options):
    return open_at(kind, f"{bucket.url}/dataset", f"{bucket.url}/footage", **options)


def from_disk(local, kind=vd.FrameDataset, **options):
    return open_at(kind, local / "dataset", local / "videos", **options)


def loader_of(dataset, **options):
    return vd.make_loader(dataset, batch_size=4, shuffle=True, **options)


def assert_same_batches(ours, expected):
    for one, other in zip(ours, expected, strict=True):
        assert_same(one, other)


def footage_bytes(local):
    return sum(path.stat().st_size for path in (local / "videos").iterdir())


def test_making_a_dataset_and_its_loader_fetches_no_video(bucket):
    assert len(loader_of(from_bucket(bucket))) == 12
    assert bucket.reads(".mp4") == [] and bucket.reads(".parquet")


@pytest.mark.parametrize(
    ("context", "kind", "options"),
    [
        ("fork", vd.FrameDataset, {}),
        ("spawn", vd.ClipDataset, {"length": 2}),
    ],
)
def test_workers_read_the_same_batches_in_few_ranges(bucket, local, context, kind, options):
    dataset = from_bucket(bucket, kind, **options)
    dataset[0]  # so the workers inherit a client and an open video
    bucket.reset_counts()
    batches = list(loader_of(dataset, num_workers=2, multiprocessing_context=context, timeout=120))
    assert_same_batches(batches, loader_of(from_disk(local, kind, **options), num_workers=2))
    assert all(batch["masks"].flatten(1).any(1).all() and len(batch["masks"]) >= 4 for batch in batches)
    reads = bucket.reads(".mp4")
    assert sum(reads) < 0.6 * footage_bytes(local) and max(reads) < footage_bytes(local) / 8
    assert len(reads) <= 16  # two for each run, and two for each video that a worker opens


def test_an_epoch_of_all_frames_takes_fewer_requests_than_batches(bucket, local):
    loader = loader_of(from_bucket(bucket, frames="all"))
    assert len(set(visited(loader))) == 2 * FRAMES
    reads = bucket.reads(".mp4")
    assert sum(reads) < 2 * footage_bytes(local) and len(reads) < len(loader) / 2


def test_a_second_epoch_comes_from_the_cache(bucket, tmp_path):
    first = list(loader_of(from_bucket(bucket, cache=tmp_path), num_workers=2, multiprocessing_context="fork"))
    bucket.reset_counts()
    again = loader_of(from_bucket(bucket, cache=tmp_path), num_workers=2, multiprocessing_context="fork")
    assert_same_batches(again, first)
    assert bucket.reads(".mp4") == [] and again.report()["measured"]["frames_from_cache"] == 2 * len(LABELLED)


def test_a_pinned_config_reads_its_release_after_a_newer_upload(bucket, local, tmp_path):
    path = tmp_path / "stored.yaml"
    path.write_text(
        f"dataset: {bucket.url}/dataset\nrelease: latest\nroots: [{bucket.url}/footage]\n"
        f"masks: true\noutput_size: {list(SIZE)}\n"
        "loader: {batch_size: 4, shuffle: true, num_workers: 2, multiprocessing_context: fork}\n"
    )
    pin(ConfigText(path))
    assert bucket.reads(".mp4") == []
    newer = vd.Dataset.open(shutil.copytree(local / "dataset", tmp_path / "newer"))
    newer.add_annotations([mask(0, np.ones((128, 192), bool))], video_id="a")
    newer.build()
    bucket.upload(tmp_path / "newer", "dataset")
    assert len(from_bucket(bucket)) == 2 * len(LABELLED) + 1
    assert_same_batches(vd.load_config(path).loader(), loader_of(from_disk(local), num_workers=2))


def test_a_passing_fault_is_retried(bucket, local, s3_server):  # noqa: F811
    loader = loader_of(from_bucket(bucket), num_workers=2, multiprocessing_context="fork")
    bucket.fail_next_reads(2)
    assert_same_batches(loader, loader_of(from_disk(local), num_workers=2))
    assert s3_server.faults == 0


def test_a_lasting_fault_names_the_video_and_the_loader_recovers(bucket, local, monkeypatch):
    monkeypatch.setattr("vidlabel_data.files.remote.RETRY_DELAYS_S", (0,))
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    loader = loader_of(from_bucket(bucket))
    batches = iter(loader)
    bucket.fail_next_reads(10**6)
    with pytest.raises(vd.StorageError, match=rf"{bucket.url}/footage/[ab]\.mp4"):
        next(batches)
    bucket.fail_next_reads(0)
    loader.set_epoch(0)
    assert_same_batches(loader, loader_of(from_disk(local)))


def test_a_url_in_the_metadata_is_followed_only_if_allowed_or_beside_the_dataset(bucket, tmp_path):
    url = bucket.upload(write_video(tmp_path / "elsewhere.mp4", 12), "private/plain.mp4")
    dataset = vd.Dataset.create(tmp_path / "dataset")
    dataset.add_video(url, video_id="plain")
    dataset.build()
    bucket.reset_counts()
    options = {"release": "latest", "frames": "all"}
    for refused in [{}, {"allow_urls": [f"{bucket.url}/priv"]}]:
        with pytest.raises(vd.VideoError, match="allow_urls"):
            vd.FrameDataset(tmp_path / "dataset", **options | refused)
    assert bucket.reads() == []
    allowed = vd.FrameDataset(tmp_path / "dataset", allow_urls=[f"{bucket.url}/private"], **options)
    beside = vd.FrameDataset(bucket.upload(tmp_path / "dataset", "linked"), **options)
    assert shown(allowed[7]["image"]) == 7 and torch.equal(allowed[7]["image"], beside[7]["image"])
