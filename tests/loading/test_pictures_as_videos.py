"""Folders of pictures in datasets and loaders, against a lossless video of the same frames."""

import shutil

import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, marker, shown, visited
from tests.picture_folders import write_pictures
from tests.videos import draw_frame, write_video
from vidlabel_data.cli import main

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


def test_a_shuffled_epoch_decodes_each_picture_once_and_holds_none(data):
    loader = vd.make_loader(frames_of(data, exclude=["s02"]), batch_size=4, shuffle=True, memory=1)
    assert_right(batches := list(loader), 24)
    assert sum(batch.costs.frames_decoded for batch in batches) == 24
    assert all(batch.costs.frames_decoded == 4 for batch in batches)


@pytest.mark.parametrize("context", ["fork", "forkserver"])
def test_workers(data, context):
    loader = vd.make_loader(frames_of(data), batch_size=4, shuffle=True, num_workers=1, multiprocessing_context=context)
    assert_right(list(loader), 36)


@pytest.mark.decord
def test_decord_reads_the_files_and_leaves_the_folders(data):
    assert_right(list(vd.make_loader(frames_of(data, backend="decord"), batch_size=6)), 36)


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
def test_a_cache_never_takes_in_or_hides_a_changed_picture(tmp_path, cache_format, verify):
    data, options = make(tmp_path, 1), {"cache": tmp_path / "cache", "cache_format": cache_format, "verify": verify}
    dataset = frames_of(data, **options)
    assert_right(list(vd.make_loader(dataset, batch_size=4)), 12)
    write_pictures(tmp_path / "all/s00/img1", [3], first=77)
    assert_right(batches := list(vd.make_loader(dataset, batch_size=4)), 12)
    assert sum(batch.costs.frames_decoded for batch in batches) == 0
    if verify:
        with pytest.raises(vd.VideoError, match=r"'00003.png' was touched last"):
            frames_of(data, **options)[3]
    else:
        assert shown(frames_of(data, **options)[3]["image"]) == 77


def test_a_damaged_picture_costs_only_its_own_sample(tmp_path):
    folder = write_pictures(tmp_path / "s00", range(12))
    (folder / "00007.png").write_bytes((folder / "00007.png").read_bytes()[:500])
    (data := vd.Dataset.create(tmp_path / "dataset")).add_video(folder, fps=10)
    data.add_labels(["car"])
    data.add_annotations([box(0)], video_id="s00")
    data.build()
    with pytest.warns(vd.VidlabelWarning, match=r"00007.png"):
        batches = list(vd.make_loader(frames_of(data), batch_size=4, on_error="skip"))
    assert {frame for *_, frame in visited(batches)} == set(range(12)) - {7}


def test_a_lock_survives_a_move_and_a_corrected_rate(tmp_path):
    data = make(tmp_path / "old", count=24, frames=4)  # more than are looked at on opening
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
