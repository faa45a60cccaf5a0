import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import vidlabel_data as vd
from vidlabel_data.tools.demo import make_demo

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(*arguments, **environment):
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_demo_runs_with_no_programs_on_the_path(tmp_path):
    printed = run("-m", "vidlabel_data", "demo", tmp_path / "demo", PATH="")
    assert "(8, 8, 3, 64, 64)" in printed and "ball, block, rest, slide, hop" in printed and "clips/s" in printed
    assert (tmp_path / "demo/preview.png").exists() and vd.load_config(tmp_path / "demo/demo.yaml").is_pinned


def test_the_demo_leaves_other_folders_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(vd.DatasetError, match="not empty"):
        make_demo(tmp_path)


def test_the_demos_masks_lie_on_its_objects(demo_folder):
    for sample in vd.load_config(demo_folder / "demo.yaml").dataset("val").__getitems__(range(0, 96, 7)):
        bright = sample["video"].float().mean(1) > 120
        assert (bright != sample["masks"].bool()).float().mean() < 0.015


def test_clips_by_view(beside_demo):
    assert "'right-7': 13" in run(EXAMPLES / "clips_by_view.py")


@pytest.mark.slow
def test_the_training_example_learns(beside_demo):
    accuracy, chance = re.search(r"accuracy (\S+) \(chance (\S+)\)", run(EXAMPLES / "train.py")).groups()
    assert float(accuracy) > 0.85 and float(chance) < 0.4
