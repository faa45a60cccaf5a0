"""The order, on footage that exists only as integers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sampling.footage import place
from vidlabel_data.config.options import OrderOptions
from vidlabel_data.sampling import draws
from vidlabel_data.sampling.epoch import Epoch
from vidlabel_data.sampling.lanes import EpochPart, Layout
from vidlabel_data.sampling.report import report_on

GIB, SMALL, HD = 2**30, 3 * 224 * 224, 3 * 1280 * 720


def plan(samples, layout, shuffle=True, rank=0, number=0):
    epoch = Epoch(samples, OrderOptions(shuffle=shuffle), None, number)
    return list(epoch.line(layout).lanes(rank))


def report(samples, workers=2, memory=GIB):
    return report_on(Epoch(samples, OrderOptions(shuffle=True), None, 0).line(Layout(1, workers, 32, memory, False)), 0)


def test_a_known_order():
    """If this fails, saved states would resume in another order: keep this one, and add a version."""
    orders = [
        [lane.draw.tolist() for lane in plan(place([9, 7], gop=4, **clip), Layout(1, 2, 3, 6, False), shuffle)]
        for shuffle, clip in [(True, {}), ("uniform", {}), (True, {"length": 3, "step": 1})]
    ]
    assert orders == [
        [[12, 1, 0, 11, 9, 13, 10, 3, 2], [4, 8, 15, 5, 6, 14, 7]],
        [[7, 0, 14, 12, 5, 3, 11, 4, 9], [8, 13, 10, 1, 2, 6, 15]],
        [[1, 0, 4, 5, 3, 2], [7, 8, 9, 10, 11, 6]],
    ]


layouts = st.builds(Layout, st.integers(1, 5), st.integers(1, 4), st.integers(1, 7), st.integers(1, 80), st.just(False))
footage = st.builds(
    place,
    st.lists(st.integers(1, 60), min_size=1, max_size=4),
    gop=st.integers(1, 40),
    views=st.integers(1, 3),
    length=st.integers(1, 5),
    stride=st.integers(1, 3),
    step=st.integers(1, 9),
    jitter=st.booleans(),
)


@given(footage, layouts, st.sampled_from([True, False, "uniform"]))
def test_each_draw_comes_once_and_ranks_take_equal_steps(samples, layout, shuffle):
    ranks = [plan(samples, layout, shuffle, rank) for rank in range(layout.ranks)]
    real = np.concatenate([lane.draw[~lane.is_padding] for lanes in ranks for lane in lanes])
    assert sorted(real) == list(range(len(samples)))
    assert len({tuple(len(lane.draw) for lane in lanes) for lanes in ranks}) == 1
    assert sum(lane.is_padding.sum() for lanes in ranks for lane in lanes) < layout.ranks


@given(footage, layouts, st.booleans())
def test_the_frames_held_fit_in_the_memory(samples, layout, shuffle):
    epoch = Epoch(samples, OrderOptions(shuffle=shuffle), None, 0)
    for lane in epoch.line(layout).lanes(0):
        frames = samples.frames(epoch.index[lane.draw], epoch.start[lane.draw])[0]
        for turn in range(1, len(frames)):
            is_open = np.isin(lane.visit[turn:], lane.visit[:turn])
            assert len(np.unique(frames[turn:][is_open])) <= layout.memory


@given(footage, layouts, layouts, st.integers(0, 6))
def test_a_new_layout_deals_exactly_what_is_left(samples, before, after, steps):
    epoch, steps = Epoch(samples, OrderOptions(shuffle=True), None, 0), min(steps, before.steps(len(samples)))
    done = [
        draw
        for rank in range(before.ranks)
        for worker, lane in enumerate(epoch.line(before).lanes(rank))
        for at, draw in enumerate(lane.draw)
        if at // before.batch_size * before.workers + worker < steps and not lane.is_padding[at]
    ]
    assert sorted([*done, *epoch.line(after, [EpochPart(before, steps)]).draw]) == list(range(len(samples)))


def test_small_frames_mix_well_at_one_decode_each():
    found = report(place([750] * 700, gop=250, frame_bytes=SMALL))
    assert found.mixing >= 22 and found.decoded_per_used <= 1.01 and found.held_bytes <= GIB


@pytest.mark.parametrize("options", [{"frame_bytes": HD}, {"frame_bytes": SMALL, "length": 16, "stride": 4, "step": 8}])
def test_large_samples_reach_the_floor(options):
    found = report(place([250] * 2000, gop=250, **options), workers=8)
    assert found.mixing >= 2 / 3 * 30 and found.held_bytes <= GIB


def test_many_tiles_of_one_long_video_stay_within_the_memory():
    found = report(place([3000], gop=250, views=40, frame_bytes=3 * 640 * 640))
    assert found.held_bytes <= GIB and found.decoded_per_used < 1 and found.mixing >= 4


def test_overlapping_clips_share_a_decode_however_short_the_runs():
    assert report(place([4000] * 8, gop=2, length=16, step=1, frame_bytes=SMALL)).decoded_per_used < 0.1


def test_drop_last_drops_other_samples_each_epoch():
    samples, layout = place([10], gop=10), Layout(1, 1, 4, GIB, True)
    assert len({draw for number in range(6) for draw in plan(samples, layout, number=number)[0].draw}) == 10


@given(st.integers(1, 30), st.integers(1, 70))
def test_epochs_of_a_set_size_go_through_everything_evenly(size, count):
    drawn = np.concatenate([draws.in_rounds(size, count, 0, epoch) for epoch in range(size)])
    assert np.bincount(drawn).tolist() == [count] * size


@given(st.lists(st.integers(0, 9), min_size=1).filter(any), st.integers(1, 200))
def test_weighted_draws_are_their_expectation_rounded(weights, count):
    times = np.bincount(draws.by_weight(draws.Weights(np.array(weights, float)), count, 3), minlength=len(weights))
    assert (np.abs(times - np.array(weights) * count / sum(weights)) < 1).all()
