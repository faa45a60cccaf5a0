import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vidlabel_data.intervals import Intervals, expand

ranges = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60)), max_size=6)


def both(pairs):
    return Intervals.union(*np.array(pairs, np.int64).reshape(-1, 2).T), {x for a, b in pairs for x in range(a, b + 1)}


def members(intervals):
    return expand(intervals.first, intervals.sizes)[1].tolist()


@given(ranges, ranges)
def test_intervals_act_as_sets(some, others):
    (one, one_set), (other, other_set) = both(some), both(others)
    assert members(one) == sorted(one_set) == np.flatnonzero(one.contains(np.arange(70))).tolist()
    assert members(one.intersection(other)) == sorted(one_set & other_set)
    assert members(one.without(other)) == sorted(one_set - other_set)
    if one_set:
        assert one.rank(np.arange(70)).tolist() == [sum(x < key for x in one_set) for key in range(70)]
        assert one.at_rank(np.arange(len(one_set))).tolist() == sorted(one_set)
