"""The order inside a lane of stretches.

Each stretch is one visit, and gives its samples at an even pace within a window of time. So a batch takes from all
open visits, where chance would leave some out. Windows are cut off at the lane's ends, so the widest keep all visits
open throughout.
"""

import numpy as np

from vidlabel_data.intervals import Floats, Ints, group_starts
from vidlabel_data.sampling import visits
from vidlabel_data.sampling.chance import derive_seed, permutation, uniform
from vidlabel_data.sampling.visits import LaneSamples, Turns
from vidlabel_data.sampling.work import decoded_by, first_batch_goal, images_of, work_of

_LEAST_GOAL = 500  # no mixing is given up to shorten a batch of less work than this
_OPENING_SHARE = 0.25  # of a lane's batches may mix less, while its first visits open


def interleaved(lane: LaneSamples, batch_size: int, memory: int, seed: int) -> Turns:
    visit, count = visits.split_blocks(lane, 1, memory, at_once=1), len(lane.block)
    starts = group_starts(visit)
    sizes, held, decoded = np.diff(starts, append=count), visits.bytes_of(lane, starts), decoded_by(lane, starts)
    middle, pace = visits.laid_at_random(sizes, seed) + sizes / 2, _pace(visit, starts, sizes, seed)
    in_order = np.argsort(middle)
    work = np.cumsum(work_of(decoded, images_of(lane, starts))[in_order])
    goal = max(first_batch_goal(int(decoded.max()), batch_size * lane.length), _LEAST_GOAL)

    def within(window: float) -> Turns:
        low, high = np.maximum(middle - window / 2, 0), np.minimum(middle + window / 2, count)
        if len(first := in_order[low[in_order] == 0]):
            each_batch = max(goal, work[len(first) - 1] * batch_size / (_OPENING_SHARE * count))
            low[first] = _opening_times(work[: len(first)] // each_batch * batch_size, sizes[first], high[first])
        return Turns(np.argsort(low[visit] + pace * (high - low)[visit], kind="stable"), visit)

    window = min(visits.wide_enough(sizes, batch_size), 2 * count, 2 * memory * count / int(held.sum()))
    return visits.fitted(lane, within, held, memory, window)[0]


def _pace(visit: Ints, starts: Ints, sizes: Ints, seed: int) -> Floats:
    """How far into its visit's window each sample comes, from 0 to 1: at equal distances, in random order."""
    at_random = permutation(derive_seed("turns", seed), len(visit))
    phase = uniform(derive_seed("phases", seed), np.arange(len(starts)))
    pace = np.empty(len(visit))
    in_visit = np.arange(len(visit)) - starts[visit]
    pace[at_random[np.argsort(visit[at_random], kind="stable")]] = (in_visit + phase[visit]) / sizes[visit]
    return pace


def _opening_times(turns: Floats, sizes: Ints, ends: Floats) -> list[float]:
    """When visits open so that they come in at about these rising turns. Turns pass slowly while few are open."""
    times, time, turn, rate = [], 0.0, 0.0, 0.0
    for wanted, size, end in zip(turns.tolist(), sizes.tolist(), ends.tolist(), strict=True):
        time, turn = time + ((wanted - turn) / rate if rate else 0), wanted
        times.append(min(time, end / 2))
        rate += size / (end - times[-1])
    return times
