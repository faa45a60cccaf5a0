"""Several iterators, loaders and threads on one dataset."""

import copy
import gc
import multiprocessing
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import shown, visited
from vidlabel_data.frames.held import HeldFrames

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")
WORKERS = [{}, {"num_workers": 1}, {"num_workers": 1, "persistent_workers": True}]


@pytest.fixture(scope="module")
def frames(street):
    return vd.FrameDataset(street, release="latest", step=3)


def shuffled(dataset, state=None, **options):
    loader = vd.make_loader(dataset, batch_size=6, shuffle=True, **options)
    if state:
        loader.load_state_dict(state)
    return loader


@pytest.fixture(scope="module")
def epochs(frames):
    loader = shuffled(frames)
    return [visited(loader) for _ in range(3)]


@pytest.mark.parametrize("options", WORKERS, ids=str)
@pytest.mark.parametrize("at", [1, 9])  # by the second, the workers have been given the whole epoch
def test_a_peek_leaves_the_loop_its_epoch_state_and_report(frames, epochs, options, at):
    loader, seen = shuffled(frames, **options), []
    for batch in loader:
        seen += visited([batch])
        if loader.step == at:
            state = loader.state_dict()
            assert visited([next(iter(loader))]) == epochs[1][:6]
            assert loader.state_dict() == state
        assert (loader.epoch, loader.step) == (0, len(seen) // 6)
    assert seen == epochs[0] and loader.report()["measured"]["frames_used"] == 60
    assert visited(loader) == epochs[1]


def test_an_iterator_that_is_kept_for_extra_batches_never_takes_the_place(frames, epochs):
    loader, extra = shuffled(frames), None
    for number in range(2):
        for step, _ in enumerate(loader, 1):
            extra = extra or iter(loader)
            if step % 3 == 0:
                next(extra)
            assert (loader.epoch, loader.step) == (number, step)
        next(extra)
    assert visited(shuffled(frames, loader.state_dict())) == epochs[2]


@pytest.mark.parametrize("options", WORKERS, ids=str)
def test_an_iterator_that_is_dropped_or_done_makes_way(frames, epochs, options):
    loader = shuffled(frames, **options)
    next(iter(loader))
    counted = iter(loader)
    assert visited(islice(counted, len(loader))) == epochs[1]
    assert visited(loader) == epochs[2] and loader.epoch == 2
    assert list(counted) == []


def test_an_iterator_that_failed_makes_way_while_its_traceback_is_kept(frames):
    loader = shuffled(frames, collate_fn=lambda samples: 1 / 0)
    with pytest.raises(ZeroDivisionError) as kept:
        next(iter(loader))
    loader.collate_fn = vd.collate
    assert len(list(loader)) == loader.step and loader.epoch == 1 and kept.traceback


def test_naming_a_place_hands_it_to_the_next_iterator(frames, epochs):
    loader = shuffled(frames)
    old = iter(loader)
    next(old)
    loader.skip_to(2, 4)
    new = iter(loader)
    next(new)
    assert visited(old) == epochs[0][6:] and (loader.epoch, loader.step) == (2, 5)
    assert visited(new) == epochs[2][30:]


def test_a_forgotten_iterator_repeats_no_data_and_is_named_with_the_state(frames, epochs):
    loader = shuffled(frames)
    forgotten = iter(loader)
    next(forgotten)
    assert [visited(islice(loader, 2)), visited(loader)] == [epochs[1][:12], epochs[2]]
    with pytest.warns(vd.VidlabelWarning, match="place of an older iterator, 1 batches into epoch 0"):
        state = loader.state_dict()
    assert visited(shuffled(frames, state)) == visited(forgotten) == epochs[0][6:]
    assert visited(loader) == epochs[1] and loader.state_dict()["finished"]


def test_persistent_workers_that_ctrl_c_has_ended_are_replaced(frames, epochs):
    before = set(multiprocessing.active_children())
    loader = shuffled(frames, num_workers=1, persistent_workers=True)
    list(loader)
    (worker,) = set(multiprocessing.active_children()) - before
    worker.terminate()  # not SIGINT itself, which a job in the background ignores
    worker.join(30)
    assert visited(loader) == epochs[1]


def test_a_peek_after_loading_a_state_says_what_it_costs(frames):
    stopped = shuffled(frames)
    list(islice(stopped, 4))
    resumed = shuffled(frames, stopped.state_dict())
    next(iter(resumed))
    with pytest.warns(vd.VidlabelWarning, match="resumed and then left after 5 batches"):
        next(iter(resumed))
    with warnings.catch_warnings(action="error"):
        next(iter(resumed))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=["copy", "pickle"])
def test_a_copy_of_a_running_loader_has_no_iterator(frames, epochs, clone):
    loader = shuffled(frames, num_workers=1, persistent_workers=True)
    list(loader)
    loop = iter(loader)
    next(loop)
    other = clone(loader)
    assert visited(other) == epochs[2] and (other.epoch, loader.epoch) == (2, 1)


def test_two_loaders_on_one_dataset_each_decode_a_run_once(street):
    dataset = vd.FrameDataset(street, release="latest")
    loaders = [shuffled(dataset, seed=seed) for seed in range(2)]
    list(zip(*loaders, strict=True))
    assert [loader.report()["measured"]["frames_decoded"] for loader in loaders] == [180, 180]


def held_bytes():
    return sum(x.bytes for x in gc.get_objects() if type(x) is HeldFrames)


def test_held_frames_go_with_their_iterator(frames):
    gc.collect()
    size, loader = len(pickle.dumps(frames)), shuffled(frames)
    batches = iter(loader)
    next(batches), next(iter(loader))
    assert held_bytes() > 0 and len(pickle.dumps(frames)) == size
    del batches
    assert held_bytes() == 0


def test_a_persistent_worker_drops_the_frames_of_an_epoch_that_was_left(frames):
    def readers(_):
        return sum(type(x) is HeldFrames and x.bytes > 0 for x in gc.get_objects())

    gc.collect()
    options = {"num_workers": 1, "persistent_workers": True, "prefetch_factor": 1, "multiprocessing_context": "fork"}
    loader = shuffled(frames, collate_fn=readers, **options)
    assert [next(iter(loader)) for _ in range(2)] == [1, 1]


def test_threads_read_one_dataset(frames):
    order = np.random.default_rng(0).permutation(len(frames)).tolist() * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda index: shown(frames[index]["image"]), order)) == [x % 20 * 3 for x in order]


def test_loaders_in_threads_keep_their_draws(street):
    def noisy(sample):
        return sample | {"noise": torch.stack([torch.rand(()) for _ in range(20)])}

    dataset = vd.FrameDataset(street, release="latest", step=3, transform=noisy)

    def noise(seed):
        return torch.cat([batch["noise"] for batch in shuffled(dataset, seed=seed)]).tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(noise, range(3))) == list(map(noise, range(3)))


@pytest.mark.parametrize(
    "call", [lambda x: x.set_epoch(None), lambda x: x.set_epoch("1"), lambda x: x.skip_to(0, None)]
)
def test_a_counter_that_is_no_number_is_named(frames, call):
    with pytest.raises(vd.ConfigError, match="count from 0"):
        call(shuffled(frames))
