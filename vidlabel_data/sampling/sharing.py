"""Whether lanes share runs, and in how many stretches.

Every rank tries the same few lanes, whichever ranks they belong to. So all decide alike, in a time that does not grow
with the number of lanes.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vidlabel_data.intervals import Intervals, Ints, group_starts
from vidlabel_data.sampling.chance import permutation
from vidlabel_data.sampling.line import Lane, Line
from vidlabel_data.sampling.stretches import MAX_GROWTH, Stretches
from vidlabel_data.sampling.visits import TRIAL_SAMPLES, mixing
from vidlabel_data.sampling.work import decoded_by

ENOUGH_MIXING = 0.6  # of the distinct runs in a batch that a uniform shuffle of the whole epoch gives
MAX_DECODES = 3  # of each frame that one pass over the epoch's samples decodes, on average
_STRETCH_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32)
_WORTH_DECODING = 1.05  # a smaller gain in mixing is not
_TRIAL_LANES = 16
_CLOSE_CALL, _CLOSER_LOOK = 0.05, 16  # if any lane comes this near to enough, so many times as many lanes are tried


def well_mixed(line: Line, block_starts: Ints) -> Line:
    """The line as it is if it mixes enough. Else that of stretches which mixes best within `MAX_DECODES`."""
    if not line.workers or (enough := ENOUGH_MIXING * (uniform := line.uniform_mixing())) <= 1:
        return line
    scores = _scores(line, _trial(line))
    if (1 - _CLOSE_CALL) * min(scores)[0] < enough < (1 + _CLOSE_CALL) * max(scores)[0]:
        scores = _scores(line, _trial(line, _CLOSER_LOOK))
    if (reached := _mean(scores)) >= enough:
        return line
    best = line
    for candidate, lanes in _affordable(line, block_starts):
        if (score := _mean(_scores(line, lanes))) >= _WORTH_DECODING * reached:
            best, reached = candidate, score
        if _WORTH_DECODING * reached > uniform:
            break
    return best


def _affordable(line: Line, block_starts: Ints) -> Iterator[tuple[Line, list[Lane]]]:
    """Lines of ever more stretches, each as equal as `MAX_DECODES` allows, with their trial lanes."""
    blocks = Stretches(block_starts, np.diff(block_starts, append=len(line)))
    budget = MAX_DECODES * int(Intervals.union(*_decoded_frames(line, blocks)).sizes.sum())
    cuts = line.layout.lane_starts(len(line))

    def decoded(stretches: Stretches) -> int:
        first, last = _decoded_frames(line, stretches.cut(cuts[cuts < len(line)]))
        return int((last - first + 1).sum())

    def most_equal(count: int, budget: float) -> Stretches | None:
        def with_growth(growth: int) -> Stretches:
            return Stretches.of_blocks(blocks.begin, blocks.size, count, growth)

        if decoded(equal := with_growth(0)) <= budget:
            return equal
        growth = bisect_left(range(MAX_GROWTH + 1), True, lo=1, key=lambda x: decoded(with_growth(x)) <= budget)
        return with_growth(growth) if growth <= MAX_GROWTH else None

    for count in _STRETCH_COUNTS:
        if (stretches := most_equal(count, budget)) is None:
            return
        candidate = replace(line, stretches=stretches)
        lanes = list(_trial(candidate))
        # A stretch that is too large for the memory takes several visits.
        by_visit = sum(int(decoded_by(x.samples, group_starts(x.turns.visit)).sum()) for x in lanes)
        by_stretch = sum(int(decoded_by(x.samples, group_starts(x.samples.block)).sum()) for x in lanes)
        if decoded(stretches) * by_visit <= budget * by_stretch:
            yield candidate, lanes
        if count >= blocks.size.max():
            return


def _decoded_frames(line: Line, stretches: Stretches) -> tuple[Ints, Ints]:
    """The first and the last frame that each stretch decodes."""
    drawn, first, last = line.drawn, line.draw[stretches.begin], line.draw[stretches.begin + stretches.size - 1]
    return drawn.footage.run_starts[drawn.run(first)], drawn.last(last)


def _trial(line: Line, scale: int = 1) -> Iterator[Lane]:
    lanes = line.layout.ranks * line.workers
    count = min(scale * _TRIAL_LANES, max(scale * TRIAL_SAMPLES // 4 * lanes // len(line), 1))
    for number in permutation(line.seed, lanes)[:count].tolist():
        yield line.lane(number // line.workers, number % line.workers, limit=TRIAL_SAMPLES)


def _scores(line: Line, lanes: Iterable[Lane]) -> list[tuple[float, int]]:
    """The mixing and the length of each lane."""
    return [(mixing(x.samples.run[x.turns.order], line.layout.batch_size), len(x.draw)) for x in lanes]


def _mean(scores: list[tuple[float, int]]) -> float:
    return sum(score * size for score, size in scores) / sum(size for _, size in scores)
