"""Shared runs and a lane's first batches with real reads, and what states and `order_version` mean together."""

import json
from itertools import islice

import numpy as np
import pytest

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset, shown, visited
from vidlabel_data.sampling import warm_up

RANKS, VIDEOS, LENGTH = 8, 24, 40


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    make_dataset(folder, {f"v{number:02}": [box(0)] for number in range(VIDEOS)}, frames=LENGTH, gop=LENGTH)
    return folder / "dataset"


@pytest.fixture(scope="module")
def frames(folder):
    return vd.FrameDataset(folder, release="latest", frames="all")


def on_ranks(make, dataset, state=None, ranks=RANKS, **options):
    made = [make(dataset, batch_size=16, shuffle=True, rank=x, world_size=ranks, **options) for x in range(ranks)]
    for each in made if state else ():
        each.load_state_dict(json.loads(json.dumps(state)))
    return made


def state_after(sampler, steps):
    list(islice(sampler, steps))
    return sampler.state_dict()


def test_shared_runs_give_the_right_frames_at_three_decodes(frames):
    loaders = on_ranks(vd.make_loader, frames)
    batches = [batch for loader in loaders for batch in loader]
    assert sorted(visited(batches)) == [(f"v{x:02}", None, frame) for x in range(VIDEOS) for frame in range(LENGTH)]
    for batch in batches:
        expected = [int(video[1:]) // 4 + frame for video, _, frame in visited([batch])]
        assert [shown(image) for image in batch["image"]] == expected
    assert np.mean([len(set(batch["video_id"])) for batch in batches]) > 10  # 3 with whole runs
    assert sum(loader.report()["measured"]["frames_decoded"] for loader in loaders) <= 3 * len(frames)


def test_shared_runs_resume_exactly_with_the_same_state_on_every_rank(frames):
    whole = [list(sampler) for sampler in on_ranks(vd.BatchSampler, frames)]
    for steps in (0, 3):
        state, *others = [state_after(sampler, steps) for sampler in on_ranks(vd.BatchSampler, frames)]
        assert state["run"]["order version"] == 3 and all(other == state for other in others)
        assert [list(x) for x in on_ranks(vd.BatchSampler, frames, state)] == [batches[steps:] for batches in whole]
    done = [index for batches in whole for batch in batches[:3] for index in batch]
    rest = [index for x in on_ranks(vd.BatchSampler, frames, state, ranks=2) for batch in x for index in batch]
    assert sorted(done + rest) == list(range(len(frames)))


@pytest.mark.parametrize(("saved", "resumed"), [(1, None), (2, None), (None, 1), (None, 3), (2, 1)])
def test_a_state_decides_its_own_epoch_and_the_option_the_later_ones(frames, saved, resumed):
    def sampler(version, state=None):
        return on_ranks(vd.BatchSampler, frames, state, order_version=version)[0]

    going_on, later = sampler(resumed, state_after(sampler(saved), 2)), sampler(resumed)
    later.set_epoch(1)
    assert list(going_on) == list(sampler(saved))[2:] and list(going_on) == list(later)
    assert list(sampler(1)) == list(sampler(2)) != list(sampler(3)) == list(sampler(None))


def test_a_state_names_the_first_version_that_gives_its_order(frames):
    for version in (None, 1, 2, 3):
        (sampler,) = on_ranks(vd.BatchSampler, frames, ranks=1, order_version=version)
        assert state_after(sampler, 2)["run"]["order version"] == 1


def test_a_config_names_its_order_version(folder, frames, tmp_path):
    path = tmp_path / "run.yaml"
    text = f"dataset: {folder}\nrelease: latest\nframes: all\nloader: {{shuffle: true, batch_size: 16"
    path.write_text(text + ", order_version: 1}\n")
    loader = vd.load_config(path).loader(rank=0, world_size=RANKS)
    assert list(loader.batch_sampler) == list(on_ranks(vd.BatchSampler, frames, order_version=1)[0])
    with pytest.raises(vd.ConfigError, match="order_version"):
        vd.make_loader(frames, order_version=4)


def test_the_first_batch_decodes_and_holds_less_and_gives_the_same_frames(tmp_path, monkeypatch):
    dataset = make_dataset(tmp_path, {"a": [box(0)]}, frames=24 * 80, gop=80)
    frames = vd.FrameDataset(dataset, release="latest", frames="all")

    def epoch():
        loader = vd.make_loader(frames, batch_size=12, shuffle=True)
        batches = iter(loader)
        return next(batches), loader.report()["measured"], list(batches), loader.report()["measured"]

    first, at_first, rest, in_all = epoch()
    monkeypatch.setattr(warm_up, "_BRIEF_WAIT", 0)  # as if these small frames were worth it
    eased_first, eased_at_first, eased_rest, eased_in_all = epoch()
    for one, other in zip([first, *rest], [eased_first, *eased_rest], strict=True):
        assert_same(one, other)
    assert eased_at_first["frames_decoded"] < 0.85 * at_first["frames_decoded"]
    assert eased_at_first["held_bytes"] < 0.6 * at_first["held_bytes"]
    assert in_all["frames_decoded"] == len(frames) < eased_in_all["frames_decoded"] < 1.2 * len(frames)
