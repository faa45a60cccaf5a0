"""Follows the tutorial's page, command by command."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import torch

import vidlabel_data as vd
from vidlabel_data.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.h5py]
ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/start/tutorial.md").read_text()


@pytest.fixture
def run(shared, tmp_path, monkeypatch, capsys):
    """Runs one command in the folder that the page asks for, and returns what it printed."""
    shutil.copytree(ROOT / "examples/flies", tmp_path, dirs_exist_ok=True)
    for name in ("clip.mp4", "clip.2node.slp"):
        shutil.copy(shared / "samples/labels/sleap_slp" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def command(line):
        program, *arguments = shlex.split(line, comments=True)
        if program == "python":
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(arguments[0], run_name="__main__")
        else:
            assert program == "vidlabel-data"
            with pytest.raises(SystemExit, match=r"^0$"):
                main(arguments)
        return capsys.readouterr().out

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield command
    torch.set_num_threads(threads)
    sys.modules.pop("pose_net", None)


def frames_of(split):
    return {int(sample["frame_index"]) for sample in vd.load_config("flies.yaml").dataset(split)}


def test_each_round_gives_a_better_model(run):
    printed = "".join(map(run, "".join(re.findall(r"^```bash\n(.*?)^```", PAGE, re.M | re.S)).splitlines()))
    steps, flies, errors = zip(*re.findall(r"(\d+) steps on (\d+) flies; held-out error (\S+)", printed), strict=True)
    assert steps == ("250",) * 3 and "Passed: 0 errors, 0 warnings." in printed
    assert list(flies) == re.findall(r"^\| `model-\d.pt` \| (\d+) \|", PAGE, re.M)

    # Over five seeds, the third model's error is 0.44 to 0.61 of the first's, and each round lowers it.
    first, second, third = map(float, errors)
    assert third < second < first and third < 0.75 * first and third < 9

    # Training saw what the stand-in saw, less the held-out frames, and none of the other predictions.
    assert frames_of("train") == {0, 300, 600, 900, *range(1000, 1220, 10), *range(1220, 1275, 5)}
    assert frames_of("test") == set(range(1300, 1500, 10))
    dataset = vd.Dataset.open("flies")
    assert len(dataset.annotations(origin="model", status="unreviewed")) == 44 and "44 model unreviewed" in printed
    approved, rejected = (len(dataset.annotations(origin="model", status=x)) for x in ("approved", "rejected"))
    assert approved + rejected == 2 * (22 + 11) and rejected == len(dataset.annotations(origin="human")) - 2 * 24
    assert not dataset.validate() and vd.load_config("flies.yaml").is_pinned
