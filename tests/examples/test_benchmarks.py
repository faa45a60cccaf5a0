"""The benchmarks at tiny sizes: they run, and their arithmetic is right. No time is asserted."""

from importlib import import_module
from pathlib import Path

import pytest
import torch


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples" / "benchmarks")
    monkeypatch.setattr("gc.collect", lambda: 0)  # between contenders, it would take longer than they do
    threads = torch.get_num_threads()
    yield import_module
    torch.set_num_threads(threads)


def test_a_ratio_is_taken_within_each_round(module):
    rates = {"peer": iter([10, 20, 40]), "ours": iter([30, 20, 80])}
    contenders = {name: lambda name=name: {"Rate": next(rates[name])} for name in rates}
    table = module("speed_parts.table").Table("Work", contenders, "peer")
    assert table.markdown(table.measure(3, "ours")).endswith("| ours | 30 (20 to 80) | 2x (1 to 3) |")


def test_pixels_differ_by_known_amounts(module):
    reference = {"image": torch.full((1, 3, 10, 10), 100, dtype=torch.uint8), "source_matrix": torch.eye(3)}
    other = reference | {"image": reference["image"].clone()}
    other["image"][..., 0] = 90
    figures = module("speed_parts.pixels").difference([other], [reference])
    assert list(figures.values()) == pytest.approx([1, 10, 38.13], abs=0.01)


@pytest.mark.slow
def test_the_parts_without_peers_run(module, tmp_path):
    for name in ("hd", "short"):
        module("footage").make_dataset(tmp_path / name, [0], videos=1, frames=4, size=(340, 256), keyframe_every=2)
    setup, speed = module("speed_parts.setup").Setup(tmp_path, tmp_path, [0], 1), module("speed")
    parts = ("plain", "recipe", "cache", "pixels")
    results = {table.title: table.measure(1, "") for name in parts for table in speed.PARTS[name](setup)}
    assert results["The recipe from a warm cache"]["compact, shuffle: uniform"][0]["Decodes a frame"] == 0
    assert results["The cache, before augmentation"]["compact"][0]["Times smaller than raw"] > 1
    # Equal pixels would mean that the reference was folded too.
    assert results["Folded against two resamples"]["340x256 clips"][0]["Mean difference, levels"] > 0


@pytest.mark.slow
def test_every_run_of_the_learning_task_is_scored(module, tmp_path, monkeypatch):
    scenes, learning = module("scenes"), module("learning")
    monkeypatch.setattr(scenes, "VIDEOS", {"train": 4, "val": 4})
    monkeypatch.setattr(learning, "EPOCHS", 1)
    for seed in range(2):
        module("footage").encode(seed, tmp_path / f"{seed}.mp4", 96, (64, 48), 250)
    (tmp_path / "notes.md").write_text("Not a video.")
    scenes.make_scenes(tmp_path / "scenes", tmp_path)
    results = learning.run_seed(tmp_path, 0)
    assert list(results) == list(learning.RUNS)
    assert results["no shuffle (the control)"]["videos"] < 2 < results[learning.UNIFORM]["videos"]
