"""The examples on two gloo processes. One launch of torchrun runs them all, since importing is what takes time."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

REPOSITORY = Path(__file__).parents[2]
FRAMEWORKS = ["ddp", "lightning", "accelerate", "transformers"]
TRAIN_CLIPS = [[video, None, frame] for video, frames in [("a", 60), ("b", 46)] for frame in range(0, frames, 2)]
VAL_FRAMES = list(range(0, 30, 2))
STEPS = 7
# Stopped after 12 batches, and so from a checkpoint inside epoch 1. Two of the examples accumulate two batches.
SAVE_EVERY = {"ddp": 4, "lightning": 11, "accelerate": 2, "transformers": 6}
STOP_AFTER, SAVED_AFTER = 12, 11


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="module")
def results(config, tmp_path_factory):
    """For each run's name, the record of each rank."""
    folder = tmp_path_factory.mktemp("ranks")
    runs = {"others": ([Path(__file__).with_name("mistakes_and_predictions.py"), config, folder / "others"], None)}
    for name in FRAMEWORKS:
        command = [REPOSITORY / f"examples/frameworks/with_{name}.py", config, "--epochs", 3]
        command += ["--save-every", SAVE_EVERY[name], "--output"]
        runs[f"{name}-whole"] = [*command, folder / f"{name}-1"], None
        runs[f"{name}-stopped"] = [*command, folder / f"{name}-2"], STOP_AFTER
        runs[f"{name}-resumed"] = [*command, folder / f"{name}-2", "--resume"], None
    port, *ports = free_ports(len(runs) + 1)
    jobs = [
        {"command": list(map(str, command)), "stop_after": stop, "port": ports.pop(), "result": str(folder / name)}
        for name, (command, stop) in runs.items()
    ]
    (folder / "jobs.json").write_text(json.dumps(jobs))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run(
        [*torchrun, f"--master-port={port}", "-m", "tests.integrations.recorder", folder / "jobs.json"],
        cwd=REPOSITORY,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        check=True,
    )
    return {
        name: [
            json.loads((folder / f"{name}-{rank}.json").read_text())
            | {"printed": (folder / f"{name}-{rank}.txt").read_text(encoding="utf-8")}
            for rank in (0, 1)
        ]
        for name in runs
    }


@pytest.fixture(scope="module")
def others(results):
    return [json.loads(rank["printed"].splitlines()[-1]) for rank in results["others"]]


def in_epoch(rank, epoch):
    return [batch for batch in rank["train"] if batch["epoch"] == epoch]


def samples(batches):
    return [sample for batch in batches for sample in batch["samples"]]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_each_epoch_has_each_sample_once_in_a_new_order(results, framework):
    ranks = results[f"{framework}-whole"]
    assert [len(rank["train"]) for rank in ranks] == [3 * STEPS] * 2
    orders = [samples(in_epoch(ranks[0], epoch) + in_epoch(ranks[1], epoch)) for epoch in range(3)]
    assert all(sorted(order) == TRAIN_CLIPS for order in orders)
    assert len({str(order) for order in orders}) == 3


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_footage_is_decoded_about_once(results, framework):
    for epoch in range(3):
        decoded = sum(in_epoch(rank, epoch)[-1]["decoded"] for rank in results[f"{framework}-whole"])
        assert 106 <= decoded <= 106 + 3 * 12  # each cut between the four lanes may split a run


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_evaluation_counts_each_sample_once(results, framework):
    assert results[f"{framework}-whole"][0]["printed"].count(f"of {len(VAL_FRAMES)} clips right") == 3


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_resumed_run_gets_the_same_batches_and_weights(results, framework):
    runs = (results[f"{framework}-{run}"] for run in ("whole", "stopped", "resumed"))
    for whole, stopped, resumed in zip(*runs, strict=True):
        assert samples(stopped["train"]) == samples(whole["train"][:STOP_AFTER])
        assert [x["samples"] for x in resumed["train"]] == [x["samples"] for x in whole["train"][SAVED_AFTER:]]
        assert in_epoch(resumed, 1)[-1]["decoded"] <= in_epoch(whole, 1)[-1]["decoded"]
        assert resumed["weights"] == whole["weights"] != stopped["weights"]


def test_gather_for_metrics_says_when_it_keeps_padding(others):
    for rank in others:
        assert len(rank["padded"]) == 1 and "is_padding" in rank["padded"][0]
        assert rank["even"] == []


def test_a_batch_sampler_is_not_sharded_twice(others):
    assert all("vd.make_loader" in rank["sharded twice"] for rank in others)


def test_predictions_have_each_sample_once(others):
    assert sorted(others[0]["lightning"] + others[1]["lightning"]) == VAL_FRAMES
    for rank in others:
        assert sorted(rank["trainer"]["first"]) == VAL_FRAMES
        assert rank["trainer"]["loss"] == pytest.approx(sum(VAL_FRAMES) / len(VAL_FRAMES))
