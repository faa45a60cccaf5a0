"""Folders of pictures in datasets and loaders, beside a video file."""

import pickle
import shutil
import sys
from collections import OrderedDict

import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, marker, shown, visited
from tests.picture_folders import write_pictures
from tests.videos import draw_frame, write_video
from vidlabel_data.cli import main
from vidlabel_data.files import picture_lists
from vidlabel_data.frames.held import HeldFrames

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")


def make(folder, count=2, frames=12):
    data = vd.Dataset.create(folder / "dataset")
    data.add_labels(["car", "jump"])
    pictures = [
        write_pictures(folder / "all" / f"s{x:02}" / "img1", range(frames), first=x * 100) for x in range(count)
    ]
    ids = [video.video_id for video in data.add_videos(pictures, fps=10)]
    rows = [*(box(frame) for frame in range(frames)), marker(0, 1)]
    data.add_annotations([row | {"video_id": video_id} for video_id in ids for row in rows])
    data.build()
    return data


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    data = make(folder := tmp_path_factory.mktemp("pictures"))
    data.add_view(vd.View(view_id="part", video_id="s01", region={"x": 7, "y": 9, "width": 40, "height": 50}))
    data.add_video(write_video(folder / "z.mp4", 12, first=200), "s02")
    data.build()
    return data


def frames_of(data, **options):
    return vd.FrameDataset(data.root, **{"release": "latest", "frames": "all"} | options)


def assert_right(batches, count):
    found = [shown(image) for batch in batches for image in batch["image"]]
    assert (
        found == [int(video[1:]) * 100 % 1000 + frame for video, _, frame in visited(batches)] and len(found) == count
    )


def test_a_shuffled_epoch_decodes_each_picture_once_and_holds_none(data, monkeypatch):
    loader = vd.make_loader(frames_of(data, exclude=["s02"]), batch_size=4, shuffle=True)
    monkeypatch.setattr(HeldFrames, "hold", lambda _, images: images and pytest.fail("a frame was held"))
    assert_right(list(loader), 24)
    assert loader.report()["measured"]["frames_decoded"] == 24


def test_a_clip_decodes_none_of_the_pictures_that_it_steps_over(data):
    clips = vd.ClipDataset(data.root, release="latest", videos=["s00"], frames="all", length=3, stride=2, step=6)
    loader = vd.make_loader(clips, shuffle=True)
    assert sorted([shown(x) for x in batch["video"][0]] for batch in loader) == [[0, 2, 4], [6, 8, 10], [7, 9, 11]]
    assert loader.report()["measured"]["frames_decoded"] == 9


def test_a_worker(data):
    assert_right(list(vd.make_loader(frames_of(data), batch_size=4, shuffle=True, num_workers=1)), 36)


def test_a_pickled_dataset_lists_its_folders_anew(data, monkeypatch):
    """As in a spawned worker, which would take seconds to start."""
    pickled = pickle.dumps(frames_of(data))
    monkeypatch.setattr(picture_lists._kept, "_lists", OrderedDict())
    assert [shown(pickle.loads(pickled)[at]["image"]) for at in (3, 20)] == [3, 108]


@pytest.mark.decord
def test_decord_reads_the_files_and_leaves_the_folders(data):
    assert_right(list(vd.make_loader(frames_of(data, backend="decord"), batch_size=6)), 36)


def test_a_missing_backend_is_named_at_once_though_the_first_video_needs_none(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "decord", None)
    with pytest.raises(ImportError, match="decord"):
        frames_of(data, backend="decord")


def test_a_clip_of_a_view_by_time_and_without_sound(data):
    clip = vd.ClipDataset(data.root, release="latest", views=["part"], length=3, fps=5, audio={"rate": 8000})[0]
    assert clip["frame_index"].tolist() == [0, 2, 4] and not clip["has_audio"] and not clip["audio"].any()
    expected = torch.stack([torch.from_numpy(draw_frame(x)[9:59, 7:47]).permute(2, 0, 1) for x in (100, 102, 104)])
    assert torch.equal(clip["video"], expected)


def test_a_folded_crop_shows_what_its_box_does(data):
    plain = frames_of(data, videos=["s00"])[5]
    sample = frames_of(
        data, videos=["s00"], augment=[{"CenterCrop": {"size": [60, 80]}}, {"RandomHorizontalFlip": {"p": 1}}]
    )[5]
    assert torch.equal(sample["image"], plain["image"][:, 2:62, 8:88].flip(2))
    assert sample["boxes"].tolist() == [[58, 34, 78, 54]]


@pytest.mark.parametrize("cache_format", ["raw", "compact"])
@pytest.mark.parametrize("verify", [True, False])
def test_a_full_cache_does_not_hide_a_changed_picture_from_the_next_run(tmp_path, cache_format, verify):
    data, options = make(tmp_path, 1), {"cache": tmp_path / "cache", "cache_format": cache_format, "verify": verify}
    dataset = frames_of(data, **options)
    assert_right(list(vd.make_loader(dataset, batch_size=4)), 12)
    write_pictures(tmp_path / "all/s00/img1", [3], first=77)
    assert_right(list(loader := vd.make_loader(dataset, batch_size=4)), 12)  # the pictures as they were labelled
    assert loader.report()["measured"]["frames_decoded"] == 0
    if verify:
        with pytest.raises(vd.VideoError, match=r"'00003.png' was touched last"):
            frames_of(data, **options)[3]
    else:
        assert shown(frames_of(data, **options)[3]["image"]) == 77


@pytest.mark.parametrize("cache_format", [None, "raw", "compact"])
def test_a_damaged_picture_costs_only_its_own_sample(tmp_path, cache_format):
    cache = {"cache": tmp_path / "cache", "cache_format": cache_format} if cache_format else {}
    folder = write_pictures(tmp_path / "s00", range(12))
    (folder / "00007.png").write_bytes((folder / "00007.png").read_bytes()[:500])
    (data := vd.Dataset.create(tmp_path / "dataset")).add_video(folder, fps=10)
    data.add_labels(["car"])
    data.add_annotations([box(0)], video_id="s00")
    data.build()
    with pytest.warns(vd.VidlabelWarning, match=r"00007.png"):
        batches = list(vd.make_loader(frames_of(data, **cache), batch_size=4, on_error="skip"))
    assert {frame for *_, frame in visited(batches)} == set(range(12)) - {7}


def test_a_lock_survives_a_move_and_a_corrected_rate(tmp_path):
    data = make(tmp_path / "old", count=24, frames=3)  # more than are looked at on opening
    (tmp_path / "old/run.yaml").write_text(
        "dataset: dataset\nrelease: latest\nroots: [all]\nclip: {length: 2, fps: 5}\n"
    )
    with pytest.raises(SystemExit, match="0"):
        main(["pin", str(tmp_path / "old/run.yaml")])
    with pytest.warns(vd.VidlabelWarning, match="now has 5"):
        data.add_video(tmp_path / "old/all/s01/img1", fps=5)
    shutil.copytree(tmp_path / "old", tmp_path / "new", copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "old")
    clips = vd.load_config(tmp_path / "new/run.yaml").dataset()
    assert [[shown(x) for x in clip["video"]] for clip in clips] == [
        [x % 10 * 100, x % 10 * 100 + 2] for x in range(24)
    ]


@pytest.mark.parametrize("cache_format", ["raw", "compact"])
def test_a_picture_that_changes_after_opening_reaches_neither_a_batch_nor_the_cache(tmp_path, cache_format):
    data, options = make(tmp_path, 1), {"cache": tmp_path / "cache", "cache_format": cache_format}
    dataset = frames_of(data, **options)
    write_pictures(tmp_path / "all/s00/img1", [3], first=77)
    with pytest.raises(vd.VideoError, match="changed, added"):
        list(vd.make_loader(dataset, batch_size=4))
    write_pictures(tmp_path / "all/s00/img1", [3], first=3)
    assert_right(list(vd.make_loader(frames_of(data, **options), batch_size=4)), 12)


def test_a_lost_picture_is_noticed_even_without_verification(tmp_path):
    data = make(tmp_path, 1)
    (tmp_path / "all/s00/img1/00000.png").unlink()
    with pytest.raises(vd.VideoError, match="it has 11 pictures, but 12 are recorded"):
        frames_of(data, verify=False)[0]
