import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.store.datasets import box, edit_json
from tests.videos import write_video
from vidlabel_data.cli import main
from vidlabel_data.store import Dataset, summary


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        """Standard output, or standard error for a command that must fail."""
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed.out + printed.err if status else printed.out

    return run


@pytest.fixture
def folder(run, tmp_path):
    write_video(tmp_path / "footage/a.mp4", frames=30)
    write_video(tmp_path / "footage/old/b.avi", frames=10, codec="mpeg4")
    run("init", tmp_path / "data")
    run("add-video", tmp_path / "data", tmp_path / "footage")
    run("add-labels", tmp_path / "data", "car", "[red]\x1b[2J")
    return tmp_path / "data"


def test_from_video_files_to_a_release(run, folder):
    dataset = Dataset.open(folder)
    view = ["--region", "8,8,40,20", "--output-size", "20x10", "--frames", "0-4", "--frames", "9-12"]
    assert run("add-view", folder, "lane", "--video", "a", *view, "--label", "car") == "lane\n"
    assert dataset.views()["lane"].windows == [(0, 4), (9, 12)]
    dataset.add_annotations([box(), box(view_id="lane", box=(9, 9, 20, 20))], "a")
    assert "Valid" in run("validate", folder, "--deep")
    assert run("build", folder).strip() == dataset.release().release_id
    assert json.loads(run("build", folder, "--whole-frame", "--json"))["extra"]["view_ids"] == [None]
    info = json.loads(run("info", folder, "--json"))
    assert [(x["video_id"], x["frames"], x["rows"]) for x in info["videos"]] == [("a", 30, 2), ("b", 10, 0)]
    assert (info["labels"]["car"], info["views"][0]["rows"], len(info["releases"])) == (2, 1, 2)


def test_add_video_takes_a_pattern_and_an_id(run, folder, tmp_path):
    added = json.loads(run("add-video", folder, tmp_path / "**/*.mp4", "--id", "again", "--json"))
    assert [video["video_id"] for video in added] == ["again"]
    assert "2 files" in run("add-video", folder, tmp_path / "footage", "--id", "x", status=2)
    assert "No file or folder matches" in run("add-video", folder, tmp_path / "*.mov", status=1)


def test_tiles(run, folder):
    assert run("add-view", folder, "t", "--video", "a", "--tile", "64x64").split() == ["t-r0c0", "t-r0c1"]
    assert [view.region.x for view in Dataset.open(folder).views().values()] == [0, 32]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--region", "1,2,3"], 2, "0,0,640,360"),
        (["--region", "-1,2,3,4"], 2, "0,0,640,360"),
        (["--region", "0,0,0,4"], 1, "'region.width' is 0"),
        (["--frames", "9-3"], 1, "first <= last"),
        (["--tile", "200x20"], 1, "does not fit in 96x64"),
        (["--tile", "20x20", "--overlap", "8"], 1, "share of a tile"),
    ],
)
def test_a_bad_view_is_one_message(run, folder, options, status, message):
    assert message in run("add-view", folder, "v", "--video", "a", *options, status=status)
    assert Dataset.open(folder).views() == {}


def test_info_says_which_videos_are_slow_or_missing(run, folder, tmp_path, monkeypatch):
    slow = run("info", folder).partition("seeks slowly")[2].splitlines()[1:]
    assert [line.split()[0] for line in slow] == ["b"]
    assert "avi" in slow[0]
    (tmp_path / "footage").rename(tmp_path / "moved")
    assert "'a' was not found" in run("info", folder)
    monkeypatch.setattr(summary, "LONG_RUN", 11)
    text = run("info", folder, "--root", tmp_path / "moved")
    assert "up to 12 frames" in text
    assert r"[red]\x1b[2J" in text


def test_validate_fails_until_index_has_mended_the_dataset(run, folder):
    edit_json(folder / "videos/a/metadata.json", frame_count=31)
    assert [x["code"] for x in json.loads(run("validate", folder, "--json", status=1))] == ["frame_index_length"]
    assert "no release was built" in run("build", folder, status=1)
    assert "a: 30 frames, 3 keyframes" in run("index", folder)
    run("validate", folder)


def test_schemas_describe_the_files(run, folder):
    schemas = json.loads(run("schema"))
    assert {"config", "lock", "view", "release"} <= set(schemas)
    assert json.loads(run("schema", "metadata")) == schemas["metadata"]
    written = json.loads(Path(folder, "videos/a/metadata.json").read_text())
    assert set(schemas["metadata"]["required"]) <= set(written) <= set(schemas["metadata"]["properties"])
    assert "Did you mean 'vocab'" in run("schema", "vocabs", status=1)


def test_these_commands_do_not_import_torch(folder):
    script = (
        "import sys; from vidlabel_data.cli import app\n"
        "for name in ('info', 'validate', 'build'): app([name, sys.argv[1]], standalone_mode=False)\n"
        "app(['schema'], standalone_mode=False); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, folder], check=True, capture_output=True)
