import json
import shutil
import subprocess
import sys

import pytest

from tests.batches.test_damage import ruin_keyframe
from tests.datasets import box, make_dataset, marker
from vidlabel_data.cli import main

SPLITS = "splits: {train: {videos: [a, b]}, val: {videos: c}}\n"


@pytest.fixture
def project(tmp_path):
    rows = {"a": [box(1), box(2), marker(0, 9)], "b": [box(0, label="person")], "c": [box(30)]}
    return make_dataset(tmp_path, rows, frames={"a": 60, "b": 3, "c": 60})


@pytest.fixture
def run(tmp_path, capsys):
    def run(command, config, *arguments):
        (tmp_path / "run.yaml").write_text(f"dataset: dataset\nrelease: latest\n{config}")
        with pytest.raises(SystemExit) as stop:
            main([command, str(tmp_path / "run.yaml"), *arguments])
        out, err = capsys.readouterr()
        return stop.value.code, json.loads(out) if "--json" in arguments else out + err

    return run


def test_check_counts_what_the_samples_reach(project, run):
    code, report = run("check", "clip: {length: 4, stride: 2}\n" + SPLITS, "--json")
    train = report["splits"]["train"]
    assert (code, train["samples"], train["too_short_videos"], train["unreached_classes"]) == (0, 2, ["b"], ["rest"])
    assert train["classes"]["car"]["objects"] == 1  # the stride passes over frame 1
    assert train["classes"]["jump"] == {"objects": 0, "markers": 1, "samples": 1}
    assert train["cache_bytes"] == (4 + 2) * 3 * 64 * 96
    code, text = run("check", SPLITS)
    assert code == 0 and "Passed" in text and "has no lock" in text


def test_check_fails_on_a_leak_also_under_two_ids(project, run, tmp_path):
    project.add_video(shutil.copy(tmp_path / "videos/a.mp4", tmp_path / "again.mp4"))
    project.add_annotations([box(3)], video_id="again")
    project.build()
    splits = "splits: {train: {videos: a}, val: {videos: again}}\n"
    assert run("check", splits)[0] == 0
    code, text = run("check", splits + "clip: {length: 4}")
    assert code == 1 and "Leak: a in train and again in val share 4 frames" in text


def test_check_lists_every_missing_and_changed_file(project, run, tmp_path):
    (tmp_path / "videos/b.mp4").replace(tmp_path / "videos/c.mp4")
    code, report = run("check", SPLITS, "--json")
    assert code == 1 and report["splits"]["train"]["videos"] == 1
    assert [("'b'" in error, "'c'" in error) for error in report["errors"]] == [(True, False), (False, True)]


def test_check_warns_of_frames_labelled_twice(project, run):
    project.add_annotations([box(2, origin="model"), box(3, origin="model")], video_id="a")
    project.build()
    assert "label the same 1 frames" in run("check", "")[1]
    assert "label the same" not in run("check", "origins: [human]")[1]


def test_check_decodes_on_request(project, run, tmp_path):
    ruin_keyframe(tmp_path / "videos/a.mp4", 2)
    assert run("check", "verify: false", "--decode")[0] == 0
    code, report = run("check", "verify: false\nframes: all", "--decode", "--json")
    assert code == 1 and report["splits"]["all"]["damaged"] == {"a": [[24, 35]]}


def test_cache_is_shared_out_among_ranks_and_resumes(project, run, monkeypatch):
    config = "cache: frames\nframes: all\nvideos: [a, c]"
    assert "2.1 MiB" in run("cache", config, "--estimate")[1]
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        assert f"5 runs (rank {rank} of 2), 60 frames decoded" in run("cache", config)[1]
    assert "10 runs, 0 frames decoded" in run("cache", config, "--no-share")[1]


def test_cache_says_what_it_could_not_do(project, run):
    assert run("cache", "") == (1, "error: The config has no cache. Add `cache: FOLDER` to it.\n")
    code, text = run("cache", "cache: frames\ncache_size: 1KB", "--workers", "0")
    assert code == 1 and "4 frames of all are not in the cache" in text


def test_bench_measures_and_advises(project, run):
    code, report = run("bench", "frames: all\nloader: {batch_size: 8, shuffle: uniform}", "--json")
    assert (code, report["samples"], report["whole_epoch"]) == (0, 123, True) and report["decoded_per_used"] > 1
    assert sum(report["time_shares"].values()) == pytest.approx(1, abs=0.01)
    assert "Use `shuffle: true`" in run("bench", "frames: all\nloader: {shuffle: uniform}", "--device", "cpu")[1]


def test_pinning_needs_no_torch(project, tmp_path):
    (tmp_path / "run.yaml").write_text("dataset: dataset\nrelease: latest\n")
    code = "import sys; sys.modules['torch'] = None; from vidlabel_data.cli import main; main(['pin', 'run.yaml'])"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and project.release("latest").release_id in done.stdout, done.stderr


def test_check_says_what_mixing_many_ranks_reach(tmp_path, run):
    make_dataset(tmp_path, {"a": [box(0)]}, frames=24 * 30, gop=30)
    config = "frames: all\nloader: {shuffle: true, batch_size: 16, num_workers: 2"
    (alone,), (shared,) = (run("check", config + "}", "--json", *x)[1]["splits"].values() for x in ([], ["--ranks=4"]))
    assert (alone["ranks"], alone["shares_runs"], shared["ranks"], shared["shares_runs"]) == (1, False, 4, True)
    assert shared["mixing"] > 0.8 * alone["uniform_mixing"] and 1.5 < shared["decoded_per_used"] <= 3
    assert "workers share runs" in run("check", config + "}", "--ranks=4")[1]
    assert "Leave out order_version" in run("check", config + ", order_version: 2}", "--ranks=4")[1]
