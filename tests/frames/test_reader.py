import pickle
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import make_dataset, marker, shown
from tests.memory import peak_bytes
from vidlabel_data.frames import drawing
from vidlabel_data.frames.cuts import Memory
from vidlabel_data.frames.reader import FrameReader
from vidlabel_data.loading.indices import as_plan

MIB = 2**20


def test_it_needs_no_torch():
    code = "import sys, vidlabel_data.frames.reader; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


class TensorSource:
    """Fills each image with its frame's number, in tensors that NumPy cannot see, like those on a GPU."""

    packets_decoded, resize_s = 0, 0.0

    @classmethod
    def open(cls, video):
        return cls()

    def close(self):
        pass

    def images(self, wanted):
        for frame, _, (width, height), out, *_ in wanted:
            yield (empty((3, height, width)) if out is None else out).fill_(frame)


class Opaque(torch.Tensor):
    def __array__(self, *_, **__):
        raise TypeError("this is not in main memory")


def empty(shape):
    return torch.empty(shape, dtype=torch.uint8).as_subclass(Opaque)


class Elsewhere(Memory):
    empty = staticmethod(empty)


def test_a_source_may_give_tensors(street, monkeypatch):
    monkeypatch.setattr(drawing, "source_for", lambda *_: TensorSource)
    clips = vd.ClipDataset(street, release="latest", length=3, step=1, output_size=(12, 12))
    reader = FrameReader(clips.selection, clips.samples, None, MIB, Elsewhere())
    for indices in vd.BatchSampler(clips, batch_size=8, shuffle=True, memory=MIB):
        plan, _ = as_plan(indices)
        frames, pixels = clips.samples.frames(plan.index, plan.start)[0], empty((3 * len(plan), 3, 12, 12))
        later = reader.patches(clips.samples.frames(plan.later_index, plan.later_start)[0])
        assert not reader.fill(reader.patches(frames), list(pixels), plan.is_awaited, [later])
        assert pixels[:, 0, 6, 6].tolist() == (frames.ravel() % 2**32).tolist() and not pixels[:, :, :2].any()
    assert reader.held.peak_bytes > 0 == reader.held.bytes


@pytest.fixture(scope="module")
def one_run(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("long"), {"a": [marker(0, 1999)]}, frames=2000, gop=10_000)


@pytest.mark.parametrize(("length", "is_cached", "memory"), [(256, False, 14 * MIB), (100, True, 2 * MIB)])
def test_the_lists_of_a_long_run_fit_in_the_budget_too(one_run, tmp_path, length, is_cached, memory):
    clips = partial(vd.ClipDataset, one_run, release="latest", output_size=(32, 32), cache=is_cached and tmp_path)
    next(iter(vd.make_loader(clips(length=1, step=2000))))  # imports do not count
    loader = vd.make_loader(clips(length=length, step=1), shuffle=True, memory=memory)

    def first_batch():
        assert np.ptp(next(iter(loader))["frame_index"].numpy()) == length - 1

    assert peak_bytes(first_batch) <= memory


@pytest.mark.parametrize("options", [{}, {"verify": False}])
def test_a_file_that_is_replaced_during_a_run_reaches_neither_a_sample_nor_the_cache(tmp_path, options):
    dataset = make_dataset(tmp_path, {"a": [marker(0, 59)], "b": []})
    frames = partial(vd.FrameDataset, dataset, release="latest", videos="a", cache=tmp_path / "cache", **options)
    running, path = frames(), tmp_path / "videos/a.mp4"
    expected = frames(cache=None)[45]["image"]
    assert shown(running[0]["image"]) == 0
    shutil.move(path, tmp_path / "original.mp4")
    shutil.copy(tmp_path / "videos/b.mp4", path)
    with pytest.raises(vd.VideoError):
        pickle.loads(pickle.dumps(running))[45]  # as a new worker gets it
    shutil.move(tmp_path / "original.mp4", path)
    assert frames()[45]["image"].equal(expected)


@pytest.mark.parametrize("limit", [("_OPEN_VIDEOS", 2), ("_OPEN_PIXELS", 2 * 96 * 64)])
def test_only_the_videos_used_last_stay_open(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(drawing, *limit)
    dataset = make_dataset(tmp_path, {video: [marker(0, 1)] for video in "abcd"}, frames=2)
    frames = vd.FrameDataset(dataset, release="latest")
    for index in (0, 2, 0, 4, 0, 6):
        frames[index]
    files = [link.resolve() for link in Path("/proc/self/fd").iterdir()]
    assert sorted(file.stem for file in files if file.parent == tmp_path / "videos") == ["a", "d"]
