"""Runs shared among lanes, on footage that exists only as integers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sampling.footage import place
from vidlabel_data.config.options import OrderOptions
from vidlabel_data.frame_keys import crop_of, frame_of
from vidlabel_data.sampling.epoch import Epoch
from vidlabel_data.sampling.lanes import EpochPart, Layout
from vidlabel_data.sampling.line import Line
from vidlabel_data.sampling.plan import plan
from vidlabel_data.sampling.report import report_on
from vidlabel_data.sampling.stretches import MAX_GROWTH, Stretches

GIB, SMALL, HD = 2**30, 3 * 224 * 224, 3 * 1280 * 720
CLUSTER = Layout(8, 8, 32, GIB, False)


def epoch_of(samples, version=3, number=0):
    return Epoch(samples, OrderOptions(shuffle=True), None, number, version)


def batches_of(samples, layout, version=3):
    epoch = epoch_of(samples, version)
    line = epoch.line(layout)
    return [batch for rank in range(layout.ranks) for batch in plan(epoch, line, rank, 0)[1]]


def videos_in_a_batch(batches):
    return np.mean([len(set(crop_of(x.start).tolist())) for x in batches if len(x) == len(batches[0])])


def decodes(batches, gop, span=1):
    """If each draw that is not awaited decodes from a keyframe to the last frame of all that it lists."""
    total = 0
    for batch in batches:
        listed = np.split(batch.later_start, np.cumsum(batch.later_count)[:-1])
        for start, later, is_awaited in zip(batch.start, listed, batch.is_awaited, strict=True):
            if not is_awaited:
                frames = frame_of(np.append(later, start))
                total += frames.max() + span - frames.min() // gop * gop
    return total


@pytest.mark.parametrize(
    ("length", "gop", "clip"),
    [(100, 250, 1), (250, 250, 1), (300, 250, 1), (250, 50, 1), (240, 240, 8), (750, 250, 16)],
)
def test_200_videos_on_64_lanes_mix_at_three_decodes(length, gop, clip):
    samples = place([length] * 200, gop=gop, frame_bytes=SMALL, length=clip)
    batches = batches_of(samples, CLUSTER)
    assert videos_in_a_batch(batches_of(samples, CLUSTER, version=2)) < 14
    assert videos_in_a_batch(batches) >= 16 and decodes(batches, gop, clip) <= 3 * 200 * length
    drawn = np.concatenate([batch.index[~batch.is_padding] for batch in batches])
    assert np.array_equal(np.sort(drawn), np.arange(len(samples)))


def test_the_report_counts_against_the_whole_dataset():
    samples = place([250] * 200, gop=250, frame_bytes=SMALL)
    before, now = (report_on(epoch_of(samples, version).line(CLUSTER), 5) for version in (2, 3))
    assert before.uniform_mixing == now.uniform_mixing == pytest.approx(200 * (1 - (199 / 200) ** 32), abs=0.2)
    assert before.mixing < 4 and not before.shares_runs
    assert now.mixing >= 16 and now.decoded_per_used <= 3 and now.shares_runs


@pytest.mark.parametrize(("runs", "stays"), [(16, False), (26, False), (29, True), (40, True)])
def test_the_earlier_order_stays_where_it_reaches_60_per_cent(runs, stays):
    samples, layout = place([40] * runs * 16, gop=40), Layout(4, 4, 32, GIB, False)
    before, now = (batches_of(samples, layout, version) for version in (2, 3))
    uniform = runs * 16 * (1 - (1 - 1 / (runs * 16)) ** 32)
    assert (videos_in_a_batch(before) >= 0.6 * uniform) == stays
    assert all(np.array_equal(a.index, b.index) for a, b in zip(before, now, strict=True)) == stays


def test_no_more_is_decoded_than_a_uniform_mixing_takes():
    batches = batches_of(place([100] * 1100, gop=100), CLUSTER)
    assert videos_in_a_batch(batches) > 29 and decodes(batches, 100) < 1.6 * 110_000


@pytest.mark.parametrize(("videos", "memory"), [(8, GIB), (200, 10 * HD)])
def test_the_earlier_order_stays_where_three_decodes_buy_nothing(videos, memory):
    samples = place([250] * videos, gop=250, frame_bytes=HD)
    assert epoch_of(samples).line(Layout(8, 8, 32, memory, False)).stretches is None


def test_a_batch_takes_evenly_from_the_open_visits():
    line = epoch_of(place([250] * 200, gop=250)).line(CLUSTER)
    for lane in line.lanes(0):
        batches = lane.visit[4 * 32 : 24 * 32].reshape(-1, 32)
        taken = np.array([np.bincount(batch, minlength=lane.visit.max() + 1) for batch in batches])
        assert (np.ptp(taken, axis=0) <= 2).all() and np.ptp(taken, axis=0).mean() < 1.3


def test_a_lane_opens_its_stretches_over_several_batches():
    first, *_ = batches_of(place([750] * 200, gop=250, frame_bytes=SMALL), CLUSTER)
    assert len(first.later_index) < 2 * 250 and decodes([first], 250) < 5 * 250


def test_the_decision_tries_a_bounded_number_of_draws(monkeypatch):
    tried, lane = [], Line.lane

    def noted(*arguments, **options):
        tried.append(lane(*arguments, **options))
        return tried[-1]

    monkeypatch.setattr(Line, "lane", noted)
    assert epoch_of(place([250] * 2000, gop=250)).line(Layout(64, 8, 32, GIB, False)).stretches is not None
    assert sum(len(x.draw) for x in tried) < 500_000 / 3


@given(st.lists(st.integers(1, 40), min_size=1, max_size=9), st.integers(1, 12), st.integers(0, MAX_GROWTH))
def test_stretches_cover_their_blocks(sizes, count, growth):
    sizes = np.array(sizes)
    stretches = Stretches.of_blocks(np.cumsum(sizes) - sizes, sizes, count, growth)
    places = np.arange(sizes.sum())
    assert stretches.size.min() > 0 and len(stretches.size) == np.minimum(sizes, count).sum()
    assert sorted(stretches.at(places)[1]) == places.tolist()
    assert np.array_equal(stretches.cut(places[::7]).at(places)[1], stretches.at(places)[1])


@settings(max_examples=20)
@given(
    st.builds(
        place,
        st.lists(st.integers(20, 50), min_size=10, max_size=16),
        gop=st.integers(25, 50),
        views=st.integers(1, 2),
        length=st.integers(1, 3),
        step=st.integers(1, 2),
        jitter=st.booleans(),
    ),
    st.builds(Layout, st.integers(3, 4), st.just(2), st.integers(6, 9), st.integers(15, 150), st.booleans()),
    st.integers(0, 4),
)
def test_shared_runs_keep_every_promise(samples, layout, steps):
    epoch, drawn, done = epoch_of(samples), [], []
    line = epoch.line(layout)
    for rank in range(layout.ranks):
        lanes = list(line.lanes(rank))
        assert sum(len(lane.draw) for lane in lanes) == layout.samples_per_rank(len(samples))
        for worker, lane in enumerate(lanes):
            drawn += lane.draw[~lane.is_padding].tolist()
            early = slice(layout.taken(steps, worker))
            done += lane.draw[early][~lane.is_padding[early]].tolist()
            frames = samples.frames(epoch.index[lane.draw], epoch.start[lane.draw])[0]
            for turn in range(1, len(frames), 3):
                assert len(np.unique(frames[turn:][np.isin(lane.visit[turn:], lane.visit[:turn])])) <= layout.memory
    assert len(set(drawn)) == len(drawn) == min(len(samples), layout.samples_per_rank(len(samples)) * layout.ranks)
    rest = epoch.line(Layout(5, 1, 8, 99, False), [EpochPart(layout, steps)])
    left = [draw for rank in range(5) for lane in rest.lanes(rank) for draw in lane.draw[~lane.is_padding].tolist()]
    assert sorted(done + left) == list(range(len(samples)))
