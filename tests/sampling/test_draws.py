"""Which samples an epoch draws, judged by what is delivered."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker, visited
from vidlabel_data.sampling import draws


@given(st.integers(2, 300), st.data())
def test_short_epochs_without_chance_take_turns(size, data):
    count = data.draw(st.integers(1, size - 1))
    epochs = [draws.in_turns(size, count, number) for number in range(size)]
    first_round = np.concatenate(epochs[: size // count])
    assert len(set(first_round)) == len(first_round)
    assert np.bincount(np.concatenate(epochs)).tolist() == [count] * size


@pytest.mark.parametrize("views", [2, 3, 4, 6, 40])
def test_a_short_epoch_is_spread_over_the_views_and_the_footage(views):
    drawn = draws.in_turns(1200 * views, 5 * views, 3)
    assert np.bincount(drawn % views).tolist() == [5] * views
    assert np.diff(drawn).max() < 3 * 1200 // 5


def test_a_loader_without_shuffle_takes_turns_and_can_repeat_one(street):
    loader = vd.make_loader(vd.FrameDataset(street, release="latest", step=6), batch_size=5, samples_per_epoch=10)
    epochs = [visited(loader) for _ in range(3)]
    assert len({*epochs[0], *epochs[1], *epochs[2]}) == 30 and epochs[1] == sorted(epochs[1])
    loader.set_epoch(0)
    assert visited(loader) == epochs[0]


def is_rare(frame):
    """Brief, and between the starts at every 20th frame."""
    return 25 <= frame % 40 < 29


@pytest.fixture(scope="module", params=["markers", "objects"])
def jittered(request, tmp_path_factory):
    if request.param == "markers":
        spans = [("jump", 25, 28), ("rest", 0, 24), ("rest", 29, 39)]
        rows = [marker(at + first, at + last, label) for at in (0, 40) for label, first, last in spans]
    else:
        rows = [box(n, label="jump" if is_rare(n) else "rest") for n in range(80)]
    dataset = make_dataset(tmp_path_factory.mktemp("rare"), {"a": rows}, frames=80)
    return vd.FrameDataset(dataset, release="latest", step=20, jitter=True, output_size=(6, 4))


def frames_drawn(dataset, **options):
    loader = vd.make_loader(dataset, batch_size=800, shuffle=True, samples_per_epoch=800, **options)
    return next(iter(loader))["frame_index"].tolist()


@pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")
@pytest.mark.parametrize(
    ("options", "rare"), [({"balance": True}, 400), ({"weights": {"rest": 0}}, 800), ({"weights": {"jump": 3}}, 200)]
)
def test_classes_are_weighted_as_they_are_after_jitter(jittered, options, rare):
    drawn = frames_drawn(jittered, **options)
    assert sum(map(is_rare, drawn)) == pytest.approx(rare, abs=1)
    assert set(drawn) == {n for n in range(80) if is_rare(n) or rare < 800}


def test_weights_of_samples_hold_beside_balance_and_jitter(jittered):
    drawn = frames_drawn(jittered, balance=True, weights=torch.tensor([0.0, 1, 0, 3]))
    assert Counter(n // 20 for n in drawn) == pytest.approx({1: 200, 3: 600}, abs=2)


def test_a_state_names_the_newer_order_only_where_it_differs(jittered):
    versions = [
        vd.make_loader(jittered, **options).state_dict()["run"]["order version"]
        for options in (
            {"shuffle": True, "samples_per_epoch": 2},
            {"samples_per_epoch": 2},
            {"shuffle": True, "balance": True},
        )
    ]
    assert versions == [1, 2, 2]
