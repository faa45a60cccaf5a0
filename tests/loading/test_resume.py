import json
from itertools import islice

import pytest
import torch

import vidlabel_data as vd
from tests.datasets import assert_same, visited


def noisy(sample):
    return sample | {"noise": torch.rand(())}


@pytest.fixture(scope="module")
def clips(street):
    return vd.ClipDataset(
        street, release="latest", length=2, step=4, jitter=True, output_size=(24, 16), transform=noisy
    )


def loader_for(dataset, state=None, **options):
    loader = vd.make_loader(dataset, **{"batch_size": 5, "shuffle": True, "memory": 30_000} | options)
    if state is not None:
        loader.load_state_dict(json.loads(json.dumps(state)))
    return loader


def assert_same_batches(ours, expected):
    for one, other in zip(ours, expected, strict=True):
        assert_same(one, other)


@pytest.mark.parametrize("options", [{}, {"shuffle": "uniform"}, {"shuffle": False}, {"balance": True}])
def test_a_stop_at_every_step(clips, options):
    loader = loader_for(clips, **options)
    loader.set_epoch(2)
    states, batches = [loader.state_dict()], []
    for batch in loader:
        batches.append(batch)
        states.append(loader.state_dict())
    next_epoch = list(loader)
    for done, state in enumerate(states[:-1]):
        assert_same_batches(loader_for(clips, state, **options), batches[done:])
    resumed = loader_for(clips, states[-1], **options)
    assert resumed.epoch == 3
    assert_same_batches(resumed, next_epoch)
    assert len(json.dumps(states[-1])) < 1000


@pytest.mark.parametrize("persistent", [False, True])
def test_two_stops_with_workers_that_run_ahead(clips, persistent):
    options = {"num_workers": 2, "persistent_workers": persistent}
    whole = loader_for(clips, **options)
    expected, state, got = [*whole, *whole], None, []
    for count in (3, 2):
        loader = loader_for(clips, state, **options)
        got += islice(loader, count)
        state = loader.state_dict()
    loader = loader_for(clips, state, **options)
    assert_same_batches([*got, *loader, *loader], expected)


@pytest.mark.filterwarnings("ignore:The loaded state")
def test_set_epoch_keeps_the_place_only_in_the_same_epoch(clips):
    loader = loader_for(clips)
    list(islice(loader, 4))
    for epoch, steps in [(0, len(loader) - 4), (1, len(loader))]:
        resumed = loader_for(clips, loader.state_dict())
        iterator = iter(resumed)  # Lightning names the epoch only after this
        resumed.sampler.set_epoch(epoch)
        assert len(list(iterator)) == steps


def test_a_finished_epoch_is_not_repeated(clips):
    loader = loader_for(clips)
    list(loader)
    resumed = loader_for(clips, loader.state_dict())
    resumed.set_epoch(0)
    assert list(resumed) == [] and len(list(resumed)) == len(loader) and resumed.epoch == 1


@pytest.mark.parametrize("shuffle", [False, True, "uniform"])
def test_changes_of_layout_lose_and_repeat_nothing(clips, shuffle):
    def noises(batches):
        return [noise for batch in batches for noise in batch["noise"][~batch["is_padding"]].tolist()]

    state, got = None, []
    for ranks, workers, batch_size, steps in [(2, 2, 3, 3), (3, 0, 2, 2), (5, 0, 2, None)]:
        states = []
        for rank in range(ranks):
            options = {"rank": rank, "world_size": ranks, "num_workers": workers, "batch_size": batch_size}
            loader = loader_for(clips, state, shuffle=shuffle, **options)
            got += islice(loader, steps)
            states.append(loader.state_dict())
        state = states[0]
        assert all(other == state for other in states)
    expected = list(loader_for(clips, shuffle=shuffle))
    assert sorted(visited(got)) == sorted(visited(expected)) and sorted(noises(got)) == sorted(noises(expected))


def test_only_the_open_runs_are_decoded_again(street):
    frames = vd.FrameDataset(street, release="latest")
    options = {"batch_size": 2, "memory": 40 * 3 * 64 * 96}
    loader = loader_for(frames, **options)
    list(islice(loader, 75))
    resumed = loader_for(frames, loader.state_dict(), **options)
    runs = {(video, frame // 12) for video, _, frame in visited(resumed)}
    assert len(runs) < 10 and resumed.report()["measured"]["frames_decoded"] <= 12 * len(runs)


def test_a_state_from_another_run_is_refused_with_the_difference(street, tmp_path):
    def frames(**options):
        return vd.FrameDataset(street, release="latest", **options)

    state = loader_for(frames()).state_dict()
    loader_for(frames(cache=tmp_path, roots=[tmp_path], videos="*", verify=False), state)
    for dataset, options, changes, message in [
        (frames(step=2), {}, {}, "step was the default and is now 2"),
        (frames(exclude="a"), {}, {}, "video files was '3 with .* and is now '2 with"),
        (frames(), {"seed": 4}, {}, "seed was the default and is now 4"),
        (frames(), {}, {"release": "r0"}, "release was 'r0'"),
        (frames(), {}, {"order version": 0}, "order version was 0 and is now 1"),
        (frames(), {}, {"order version": 4}, "order version 4, but .* Upgrade"),
    ]:
        with pytest.raises(vd.ConfigError, match=message):
            loader_for(dataset, state | {"run": state["run"] | changes}, **options)
    with pytest.raises(vd.ConfigError, match="not the state of a loader"):
        loader_for(frames(), {"epoch": 1})
