import json

import pytest

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from vidlabel_data.cli import main

POSES = "bodyparts,head,head,tail,tail\ncoords,x,y,x,y\n0,100,100,160,180\n1,,,,\n"


@pytest.fixture
def dataset(tmp_path):
    write(tmp_path / "a.csv", POSES)
    return dataset_of(tmp_path, "a")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, dataset):
    monkeypatch.chdir(tmp_path)

    def run(command, *arguments):
        with pytest.raises(SystemExit) as exit:
            main([command, dataset.root, *arguments])
        return exit.value.code, *capsys.readouterr()

    return run


def test_import_prints_rows_added_and_left_out(run, dataset):
    code, out, _ = run("import", "a.csv", "--dry-run")
    assert (code, rows_of(dataset)) == (0, [])
    assert "rows added: 1 (1 box)\nrows left out: 1\n  1 no position\n" in out
    policy = "oriented,head_index=0,tail_index=1"
    _, out, _ = run("import", "a.csv", "--box-policy", policy, "--rename", "animal=rat", "--json")
    assert json.loads(out)["rows_added"] == 1
    assert pick(rows_of(dataset), "label", "box") == [("rat", [57.5, 59.5, 203.5, 221.5])]


def test_subjects_take_track_ids(run, dataset, tmp_path):
    write(tmp_path / "e.csv", "Observation id,Subject,Behavior,Start (s),Stop (s)\na,Bo,run,1.16,2")
    assert run("import", "e.csv", "--subject", "Bo=3")[0] == 0
    assert pick(rows_of(dataset), "track_id", "start_frame", "end_frame") == [(3, 29, 50)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.csv"], "no file or folder 'gone.csv'"),
        (["a.csv", "--video", "b"], "no video 'b'"),
        (["a.csv", "--subject", "Bo"], "NAME=VALUE"),
        (["a.csv", "--box-size", "0"], "'box_size' is 0"),
        (["a.csv", "--box-policy", "loose"], "'tight'"),
    ],
)
def test_a_mistake_is_one_message(run, arguments, message):
    code, out, error = run("import", *arguments)
    assert (code, out, error.count("\n")) == (1, "", 1)
    assert message in error


def test_export_writes_a_revision_once(run, tmp_path):
    assert "no boxes or keypoints" in run("export", "out")[2]
    run("import", "a.csv")
    revision = tmp_path / "out/labels_raw/keypoints/dataset/rev1"
    assert run("export", "out", "--no-images")[1].startswith(f"wrote {revision}\nframes: 1\nobjects: 1\n")
    assert json.loads(run("export", "out", "--no-images", "--video", "a*", "--json")[1])["is_new"] is False
