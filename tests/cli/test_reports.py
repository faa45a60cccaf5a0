"""What the commands print is what a first-time user can act on."""

import pytest

from tests.datasets import box, make_dataset, marker
from vidlabel_data.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(*arguments, config=""):
        (tmp_path / "run.yaml").write_text(f"dataset: dataset\nrelease: latest\n{config}")
        with pytest.raises(SystemExit, match=r"^0$"):
            main(arguments)
        return "".join(capsys.readouterr())

    return command


def test_check_counts_samples_by_label_only_where_there_are_markers(run, tmp_path):
    make_dataset(tmp_path, {"a": [box(1)], "b": [box(1), marker(0, 3)]}, frames=4)
    boxes, both = (run("check", "run.yaml", config=f"videos: [{video}]") for video in "ab")
    assert "1 in 1 step, from 1 video " in boxes
    assert "samples with this label" not in boxes and "samples with this label" in both


@pytest.mark.parametrize("model", ["approved", "unreviewed"])
@pytest.mark.parametrize("human", ["approved", "unreviewed"])
def test_a_corrected_frame_is_not_taken_for_one_labelled_twice(run, tmp_path, model, human):
    make_dataset(tmp_path, {"a": [box(1, origin="model", status=model), box(1, status=human)]}, frames=4)
    assert ("label the same" in run("check", "run.yaml")) == ("unreviewed" in (model, human))


def test_an_untrimmed_video_is_pointed_to_its_marker(run, tmp_path):
    make_dataset(tmp_path, {"a": [marker(10, 19)]}, frames=40)
    config = "clip: {length: 4}\nanchor: "
    assert "set anchor: marker" in run("check", "run.yaml", config=config + "video")
    assert "leaves out much" not in run("check", "run.yaml", config=config + "marker")


def test_diff_tells_labelled_frames_from_views(run, tmp_path):
    dataset = make_dataset(tmp_path, {"a": [box(1)]}, frames=4)
    dataset.mark_labelled("a", range(3))
    dataset.build()
    assert run("diff", "dataset").splitlines()[1:] == ["videos with other labelled frames: 'a'"]


def test_a_video_whose_id_begins_with_a_dash_is_removed(run, tmp_path):
    make_dataset(tmp_path, {"a": [box(1)], "-jump": [box(1)]}, frames=4)
    assert "videos removed: '-jump'" in run("remove-video", "dataset", "--", "-jump")
