"""What a training loop can do to a loader's place in the epoch."""

import warnings
from itertools import islice

import pytest

import vidlabel_data as vd
from tests.datasets import visited


@pytest.fixture(scope="module")
def clips(street):
    return vd.ClipDataset(street, release="latest", videos="a", length=4, output_size=(24, 16))


def state_after(clips, epoch, steps):
    loader = vd.make_loader(clips, batch_size=3)
    loader.set_epoch(epoch)
    list(islice(loader, steps))
    return loader.state_dict()


@pytest.mark.parametrize(("steps", "place"), [(0, (2, 0)), (3, (2, 3)), (5, (3, 0))])
def test_epoch_and_step_say_where_a_state_goes_on(clips, steps, place):
    loader = vd.make_loader(clips, batch_size=3)
    loader.load_state_dict(state_after(clips, 2, steps))
    assert (loader.epoch, loader.step) == place
    assert [loader.step for _ in loader] == list(range(place[1] + 1, 6))


@pytest.mark.parametrize(("steps", "named", "warns"), [(3, 2, False), (5, 3, False), (3, 3, True), (5, 0, True)])
def test_giving_up_a_loaded_place_warns(clips, steps, named, warns):
    loader = vd.make_loader(clips, batch_size=3)
    loader.load_state_dict(state_after(clips, 2, steps))
    with warnings.catch_warnings(record=True, action="always") as caught:
        loader.set_epoch(named)
    assert len(caught) == warns


def test_an_epoch_longer_than_the_loaders_length_warns(clips):
    loader = vd.make_loader(clips, batch_size=5)
    loader.load_state_dict(state_after(clips, 0, 3))
    with pytest.warns(vd.VidlabelWarning, match="2 more steps than len"):
        assert len(visited(loader)) == 6


def test_naming_the_next_epoch_early_leaves_this_one_whole(clips):
    loader, batches = vd.make_loader(clips, batch_size=3, shuffle=True), []
    for batch in loader:
        batches.append(batch)
        loader.set_epoch(1)
    assert visited(batches) == visited(vd.make_loader(clips, batch_size=3, shuffle=True))
    assert (loader.epoch, loader.step) == (1, 0)
