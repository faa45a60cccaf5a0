"""What an order costs and how well it mixes, worked out without decoding."""

from dataclasses import dataclass

import numpy as np

from vidlabel_data.frame_keys import pair
from vidlabel_data.intervals import Ints, expand, group_starts
from vidlabel_data.sampling.chance import random_bits
from vidlabel_data.sampling.line import Drawn, Lane, Line
from vidlabel_data.sampling.visits import mixing, peak_bytes
from vidlabel_data.sampling.warm_up import warm_up


@dataclass(frozen=True)
class OrderReport:
    mixing: float
    """Distinct runs in a batch, on average."""
    uniform_mixing: float
    """The same under a uniform shuffle of the whole epoch, that of all ranks."""
    decoded_per_used: float
    """Frames decoded for each frame used, without a cache. Skipping unneeded frames makes it less."""
    held_bytes: int
    """The most decoded frames that a worker holds at once."""
    shares_runs: bool
    """Whether runs are dealt to the workers in stretches, since whole ones would mix too little."""


def report_on(line: Line, rank: int) -> OrderReport:
    if not line.workers:
        return OrderReport(0, 0, 0, 0, False)
    count, used, mixed, decoded, held = 0, 0, 0.0, 0, 0
    for lane in line.lanes(rank):
        parts = line.drawn.by_dataset(lane.draw)
        count += len(lane.draw)
        used += len(lane.draw) * lane.samples.length * parts[0][0].samples.members.count
        mixed += mixing(lane.samples.run[lane.turns.order], line.layout.batch_size) * len(lane.draw)
        if all(drawn.samples.members.share_frames for drawn, _, _ in parts):
            decoded += _decoded(lane)
        else:
            decoded += sum(_decoded_by_members(drawn, draws, lane.visit[turns]) for drawn, turns, draws in parts)
        decoded += warm_up(line, lane, 0).extra_decoded
        held = max(held, peak_bytes(lane.samples, lane.turns))
    return OrderReport(
        mixing=round(mixed / count, 2),
        uniform_mixing=round(line.uniform_mixing(), 2),
        decoded_per_used=round(decoded / used, 2),
        held_bytes=held,
        shares_runs=line.stretches is not None,
    )


def _decoded_by_members(drawn: Drawn, draws: Ints, visit: Ints) -> int:
    """Each visit decodes every run that its members touch, from the keyframe to the last frame wanted."""
    samples, footage = drawn.samples, drawn.footage
    if not footage.frame_bytes.any():
        return 0
    found = []
    for turn in samples.in_parts(np.arange(len(draws))):
        draw = draws[turn]
        keys = samples.members.frames(samples, drawn.index[draw], drawn.start[draw], random_bits(0, draw))[0]
        first, last = footage.video_keys(keys[:, 0]), footage.video_keys(keys[:, -1])
        row, run = expand(footage.run_of(first), footage.run_of(last) - footage.run_of(first) + 1)
        ends = np.minimum(last[row], np.append(footage.run_starts[1:] - 1, 2**62)[run])
        found.append([pair(visit[turn][row // samples.members.count], run), ends - footage.run_starts[run] + 1])
    decode, frames = np.concatenate(found, axis=1)
    order = np.argsort(decode)
    return int(np.maximum.reduceat(frames[order], group_starts(decode[order])).sum())


def _decoded(lane: Lane) -> int:
    """Each visit decodes from its keyframe, or reads on from where the visit before it stopped."""
    samples, visit = lane.samples, lane.turns.visit
    if not samples.frame_bytes.any():
        return 0
    starts = group_starts(visit)
    in_turn = np.argsort(np.unique(visit[lane.turns.order], return_index=True)[1])
    first, last = samples.first[starts][in_turn], np.maximum.reduceat(samples.last, starts)[in_turn]
    begin = samples.run_starts[samples.run[starts][in_turn]]
    stopped = np.append(-1, last[:-1])
    return int((last - np.where((begin <= stopped) & (stopped <= first), stopped, begin - 1)).sum())
