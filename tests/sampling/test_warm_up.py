"""What a lane's first batches list for later, on footage that exists only as integers."""

from collections import Counter

import numpy as np
import pytest

from tests.sampling.footage import place
from tests.sampling.test_sharing import GIB, SMALL, decodes, epoch_of
from vidlabel_data.sampling.lanes import Layout
from vidlabel_data.sampling.plan import plan
from vidlabel_data.sampling.report import report_on

ALONE = Layout(1, 1, 32, GIB, False)


def planned(samples, done=0, number=0):
    epoch = epoch_of(samples, number=number)
    line = epoch.line(ALONE)
    return list(plan(epoch, line, 0, done)[1]), line


@pytest.mark.parametrize("epoch", range(4))
def test_the_first_batch_holds_little_and_no_later_one_takes_its_place(epoch):
    batches, line = planned(place([750] * 48, gop=250, frame_bytes=SMALL), number=epoch)
    opened = (~batches[0].is_awaited).sum()
    assert opened >= 3 and len(batches[0].later_index) < 2.1 * 250
    assert max(len(batch.later_index) for batch in batches[1:]) <= 3 * 250
    assert 36_000 < decodes(batches, 250) <= 36_000 + opened * 250
    assert report_on(line, 0).decoded_per_used == pytest.approx(decodes(batches, 250) / 36_000, abs=0.01)


def test_a_resumed_lane_holds_less_at_first():
    batches, line = planned(place([750] * 100, gop=250, frame_bytes=SMALL), done=900)
    left = line.lane(0, 0).visit[900 * 32 :]
    assert len(batches[0].later_index) < np.isin(left[32:], left[:32]).sum() / 2


@pytest.mark.parametrize("done", [0, 1, 300])
@pytest.mark.parametrize("clip", [{}, {"length": 4, "step": 2}])
def test_turns_stay_and_each_listed_draw_comes_once(done, clip):
    batches, line = planned(place([750] * 60, gop=250, frame_bytes=SMALL, **clip), done)
    assert np.array_equal(np.concatenate([batch.index for batch in batches]), line.lane(0, 0).draw[done * 32 :])
    waiting = Counter()
    for batch in batches:
        waiting.update(batch.later_seed.tolist())
        awaited = batch.seed[batch.is_awaited].tolist()
        assert all(waiting.pop(seed) == 1 for seed in awaited)
    assert not waiting


@pytest.mark.parametrize(
    ("videos", "pixels", "bound"),
    [(30, 320 * 240, 1), (4, 1280 * 720, 1), (16, 1280 * 720, 1.2), (30, 1280 * 720, 1.2)],
)
def test_short_waits_and_short_lanes_bound_the_extra_decoding(videos, pixels, bound):
    batches, _ = planned(place([250] * videos, gop=250, frame_bytes=SMALL, pixels=pixels))
    assert decodes(batches, 250) <= bound * videos * 250
