"""The task examples run as a user runs them, and learn."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import vidlabel_data as vd

pytestmark = pytest.mark.slow
ROOT = Path(__file__).resolve().parents[2]


def run(name, folder):
    """A copy of the config puts the data beside that copy. Returns it, the score and chance."""
    (folder / "configs").mkdir()
    config = shutil.copy(ROOT / "configs" / f"{name}.yaml", folder / "configs")
    command = [sys.executable, ROOT / "examples" / f"{name}.py", config]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert done.returncode == 0, done.stderr
    (folder / "printed.txt").write_text(done.stdout)
    score, chance = re.search(r"validation \w+ ([\d.]+) \(chance ([\d.]+)\)", done.stdout).groups()
    return vd.load_config(config), float(score), float(chance)


def test_the_clip_classifier_learns(tmp_path):
    config, accuracy, chance = run("classify_clips", tmp_path)
    assert accuracy > 0.85 and chance < 0.6
    assert not {*config.dataset("train").video_ids} & {*config.dataset("val").video_ids}


def test_the_behaviour_classifier_learns_and_stores_its_bouts(tmp_path):
    config, accuracy, chance = run("classify_behaviour", tmp_path)
    assert accuracy > 0.85 and chance < 0.6
    assert not {*config.dataset("train").video_ids} & {*config.dataset("val").video_ids}

    def frames(origin):
        rows = vd.Dataset.open(config.dataset_location).annotations(video_id="cage-5", kind="marker", origin=origin)
        return {
            (row["track_id"], row["label"], frame)
            for row in rows.to_pylist()
            for frame in range(row["start_frame"], row["end_frame"] + 1)
        }

    found, truth = frames("model"), frames("other")
    assert len(found & truth) > 0.7 * max(len(found), len(truth))


def test_the_localiser_learns(tmp_path):
    _, f1, chance = run("localise_actions", tmp_path)
    assert f1 > 0.85 and chance < 0.3


def test_contrastive_pairs_teach_more_than_an_untrained_network_knows(tmp_path):
    config, accuracy, chance = run("contrastive", tmp_path)
    untrained = float(re.search(r"untrained ([\d.]+)", (tmp_path / "printed.txt").read_text())[1])
    assert accuracy > max(0.6, untrained + 0.25) and chance < 0.05
    assert not {*config.dataset("train").video_ids} & {*config.dataset("val").video_ids}


def test_the_detector_learns_and_stores_its_rows(tmp_path):
    config, f1, chance = run("detect_tiles", tmp_path)
    assert f1 > 0.85 and chance < 0.1
    dataset = vd.Dataset.open(config.dataset_location)
    rows = dataset.annotations(origin="model").to_pylist()
    assert {(row["video_id"], row["view_id"], row["tool"]) for row in rows} == {("hedge-4", None, "tiny-faster-rcnn")}
    assert len(rows) == pytest.approx(len(dataset.annotations(video_id="hedge-4", origin="other")), rel=0.15)
    assert not dataset.validate()
