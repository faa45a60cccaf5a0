"""Registering folders of numbered pictures, and knowing them again."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import fsspec
import pytest
from PIL import Image

import vidlabel_data as vd
from tests.picture_folders import write_pictures
from tests.video.test_picture_folder import overwrite, swap, turned
from tests.videos import frame_number, write_video
from vidlabel_data.cli import main
from vidlabel_data.files import hashing
from vidlabel_data.store import verify_video
from vidlabel_data.store.ingest import ingester


@pytest.fixture
def data(tmp_path):
    return vd.Dataset.create(tmp_path / "dataset")


def shown_by(data, video_id, **where):
    metadata, location = data.metadata(video_id), data.resolve_video_path(video_id, **where)
    verify_video(location, metadata)
    video = vd.VideoReader(location, metadata=metadata)
    return [frame_number(image) for image in video.read(range(len(video)))]


@pytest.mark.parametrize(
    ("name", "numbers"),
    [("{:06}.jpg", range(1, 5)), ("{:05}.jpg", range(90, 110, 5)), ("cam2_{}_v1.PNG", range(8, 12)), ("{}.png", [7])],
)
def test_any_start_and_any_even_step_give_frames_from_0(data, tmp_path, name, numbers):
    folder = write_pictures(tmp_path / "walk", numbers, name)
    for other in ("Thumbs.db", ".DS_Store", "._000001.jpg", "seqinfo.ini", "__MACOSX/._1.jpg", "sub.jpg/5.jpg"):
        (folder / other).parent.mkdir(exist_ok=True)
        (folder / other).write_text("no picture")
    video = data.add_video(folder, fps=30000 / 1001)
    assert (video.video_id, video.fps.num, video.fps.den, video.is_vfr) == ("walk", 30000, 1001, False)
    assert shown_by(data, "walk") == data.frame_index("walk").keyframes == list(range(len(numbers)))
    digests = "".join(hashlib.sha256((folder / name.format(x)).read_bytes()).hexdigest() + "\n" for x in numbers)
    assert video.content_hash == f"sha256:{hashlib.sha256(digests.encode()).hexdigest()}"
    data.build()
    assert data.validate(deep=True) == []


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda x: (x / "00001.png").unlink(), "steps of 1, but '00000.png' is followed by '00002.png'"),
        (lambda x: write_pictures(x, [3], "{}.jpg"), "'00003.png' and '3.jpg' have the same number"),
        (lambda x: write_pictures(x, [0, 1], "{:05}_mask.png"), "it has '00000_mask.png', '00001_mask.png'"),
        (lambda x: write_pictures(x, [0], "cover.png"), "it has 'cover.png'"),
        (lambda x: write_pictures(x, [4], size=(48, 64)), "'00004.png' is 48x64, but '00000.png' is 96x64"),
        (lambda x: write_pictures(x, [4], **turned(3)), "'00004.png' has the EXIF orientation 3"),
        (lambda x: Image.new("I;16", (96, 64)).save(x / "00004.png"), "'00004.png' has 16-bit values"),
        (lambda x: (x / "00005.png").write_bytes(b""), "'00005.png' is no picture"),
        (lambda x: (x / "00000.png").write_bytes(b"<html>"), "'00000.png' is"),
        (lambda x: (x / "00006.png").symlink_to("nowhere"), "'00006.png' cannot be read"),
        (lambda x: [path.unlink() for path in x.iterdir()], "it holds no .png"),
    ],
)
def test_what_is_no_single_series_is_refused_by_name(data, tmp_path, spoil, said):
    spoil(folder := write_pictures(tmp_path / "walk"))
    with pytest.raises(vd.VideoError, match=re.escape(said)):
        data.add_video(folder, fps=30)
    assert data.video_ids == []


def test_two_cameras_in_one_folder_are_two_series(data, tmp_path):
    write_pictures(tmp_path / "rig", range(3), "cam1_{}.png")
    with pytest.raises(vd.VideoError, match=re.escape("beside 'cam1_0.png' it has 'cam2_3.png'")):
        data.add_video(write_pictures(tmp_path / "rig", range(3, 6), "cam2_{}.png"), fps=30)


def test_a_folder_needs_a_sound_rate_and_a_file_takes_none(data, tmp_path):
    folder = write_pictures(tmp_path / "walk")
    for path, fps in [(folder, None), (folder / "00000.png", 30), *((folder, x) for x in (0, float("nan"), "30"))]:
        with pytest.raises(vd.VidlabelError, match="fps"):
            data.add_video(path, fps=fps)


def test_adding_again_corrects_the_rate_but_takes_no_other_pictures(data, tmp_path):
    data.add_video(folder := write_pictures(tmp_path / "walk"), fps=30)
    with pytest.warns(vd.VidlabelWarning, match="had 30 frames a second, and now has 6"):
        assert data.add_video(folder, fps=6).duration_s == 1
    assert float(data.frame_index("walk").timebase) == 1 / 6
    with pytest.raises(vd.DatasetError, match="other pictures"):
        data.add_video(write_pictures(folder, [6]), fps=6)


def test_the_command_finds_folders_and_names_them(data, tmp_path, capsys, monkeypatch):
    for first, name in enumerate(["MOT17-02/img1", "MOT17-04/img1", "day1/cam", "day2/cam", "take.2", ".cache/x"]):
        write_pictures(tmp_path / "all" / name, range(2), first=first)
    write_video(tmp_path / "all" / "clip.mp4", 2)
    monkeypatch.setattr(ingester, "MANY_FILES", 2)  # so that other processes do the work

    def added(*more):
        with pytest.raises(SystemExit, match="0"):
            main(["add-video", data.root, str(tmp_path / "all"), "--json", *more])
        return [video["video_id"] for video in json.loads(capsys.readouterr().out)]

    monkeypatch.setattr(ingester, "examine", lambda *_: pytest.fail("the work was left to this process"))
    ids = added("--fps", "25", "--workers", "2")
    assert ids == ["MOT17-02", "MOT17-04", "day1_cam", "day2_cam", "take.2"]
    assert [shown_by(data, x)[0] for x in ids] == [0, 1, 2, 3, 4]
    monkeypatch.undo()
    assert added() == ["clip"]


@pytest.mark.parametrize(
    "change", [swap, overwrite, lambda x: (x / "00005.bmp").unlink(), lambda x: write_pictures(x, [6], "{:05}.bmp")]
)
def test_a_changed_folder_is_not_the_recorded_video(data, tmp_path, change):
    data.add_video(folder := write_pictures(tmp_path / "walk", name="{:05}.bmp"), fps=30)
    change(folder)
    for use in (lambda: shown_by(data, "walk"), lambda: data.index_videos(["walk"])):
        with pytest.raises(vd.VideoError, match="does not hold the 6 pictures"):
            use()


def test_an_unchanged_folder_is_not_hashed_again(data, tmp_path, monkeypatch):
    data.add_video(folder := write_pictures(tmp_path / "walk"), fps=30)
    (folder / "Thumbs.db").write_text("new")
    monkeypatch.setattr(hashing, "hash_file", lambda file: pytest.fail(f"{file} was hashed"))
    assert shown_by(data, "walk") == list(range(6))


def test_moved_namesakes_are_told_apart_by_their_pictures(data, tmp_path):
    folders = [write_pictures(tmp_path / "old" / x / "img1", range(2), first=at * 10) for at, x in enumerate("ab")]
    data.add_videos(folders, fps=30)
    for old, new in ("ab", "ba"):
        shutil.copytree(tmp_path / "old" / old, tmp_path / "new" / new, copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "old")
    with pytest.raises(vd.VideoError, match="no folder of that name"):
        shown_by(data, "a")
    assert [shown_by(data, x, roots=[str(tmp_path / "new")]) for x in "ab"] == [[0, 1], [10, 11]]
    (tmp_path / "new").rename(Path(data.root, "footage"))
    assert [shown_by(data, x) for x in "ab"] == [[0, 1], [10, 11]]


def test_frames_in_a_folder_with_a_files_name_are_not_taken_for_the_file(data, tmp_path):
    data.add_video(write_video(tmp_path / "old" / "a.mp4", 2))
    shutil.rmtree(tmp_path / "old")
    write_pictures(tmp_path / "old" / "a.mp4", range(2))
    with pytest.raises(vd.VideoError, match="was not found"):
        data.resolve_video_path("a")


def test_a_remote_folder_is_found_checked_and_read(data, tmp_path):
    store, url = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    data.add_video(folder := write_pictures(tmp_path / "walk"), fps=30)
    store.put(str(folder), f"{url}/walk", recursive=True)
    shutil.rmtree(folder)
    data.add_video(f"{url}/walk", "there", fps=30)
    assert shown_by(data, "walk", roots=[url]) == shown_by(data, "there", roots=[url]) == list(range(6))
    one, other = (f"{url}/walk/0000{x}.png" for x in (1, 4))
    store.pipe({one: store.cat(other), other: store.cat(one)})
    for video_id in ("walk", "there"):
        with pytest.raises(vd.VideoError, match="does not hold the 6 pictures"):
            shown_by(data, video_id, roots=[url])
