"""What an order costs and how well it mixes, worked out without decoding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidlabel_data.intervals import group_starts
from vidlabel_data.sampling.chance import permutation
from vidlabel_data.sampling.epoch import Lane
from vidlabel_data.sampling.samples import Footage
from vidlabel_data.sampling.visits import mixing, peak_bytes


@dataclass(frozen=True)
class OrderReport:
    mixing: float
    """Distinct runs in a batch, on average."""
    uniform_mixing: float
    """The same under a uniform shuffle of all the rank's samples."""
    decoded_per_used: float
    """Frames decoded for each frame used, without a cache. Skipping unneeded frames makes it less."""
    held_bytes: int
    """The most decoded frames that a worker holds at once."""


def report_on(lanes: Sequence[Lane], footage: Footage, batch_size: int) -> OrderReport:
    if not lanes:
        return OrderReport(0, 0, 0, 0)
    runs = np.concatenate([lane.samples.run for lane in lanes])
    mixed = sum(mixing(lane.samples.run[lane.turns.order], batch_size) * len(lane.draw) for lane in lanes)
    return OrderReport(
        mixing=round(mixed / len(runs), 2),
        uniform_mixing=round(mixing(runs[permutation(0, len(runs))], batch_size), 2),
        decoded_per_used=round(sum(_decoded(x, footage) for x in lanes) / (len(runs) * lanes[0].samples.length), 2),
        held_bytes=max(peak_bytes(lane.samples, lane.turns) for lane in lanes),
    )


def _decoded(lane: Lane, footage: Footage) -> int:
    """Each visit decodes from its keyframe, or reads on from where the visit before it stopped."""
    samples, visit = lane.samples, lane.turns.visit
    starts = group_starts(visit)
    in_turn = np.argsort(np.unique(visit[lane.turns.order], return_index=True)[1])
    first, last = samples.first[starts][in_turn], np.maximum.reduceat(samples.last, starts)[in_turn]
    begin = footage.run_starts[samples.run[starts][in_turn]]
    stopped = np.append(-1, last[:-1])
    return int((last - np.where((begin <= stopped) & (stopped <= first), stopped, begin - 1)).sum())
