"""Where decoded samples lie in time, from timestamps that may be rounded, shaky, or have gaps.

Samples follow each other without a break for as long as the timestamps bear that out. A *stretch* is such a piece.
"""

from typing import NamedTuple

import numpy as np

from vidlabel_data.intervals import Bools, Floats, Ints

FOR_EVER = 1 << 62
_LOOK_AHEAD = 16  # packets. A step in the timestamps that does not last for so many is a shaky clock
_NEVER_SHAKY_S = 0.05
_LONGEST_STEP_S = 1  # back, or on a clock that is not the pictures'. Beyond it, the clock was set anew
_AFTER_DAMAGE_S = 0.1  # packets overlap, and MP3's lend each other bits
_AT_ONCE = 4096


class Clock(NamedTuple):
    """How far a file's timestamps can be trusted."""

    slack_s: float  # the most that rounding puts between two of them
    may_jump: bool  # the pictures' times are their own timestamps, so they jump along
    counts_packets: bool  # the container makes them up, so they show no loss


class Placing(NamedTuple):
    """Positions are in samples from the first one."""

    start_s: float
    stretches: Ints  # (n, 3): the first of its samples as decoded, their number, and its position
    damaged: Ints  # (m, 2): from and up to


def place(times_s: Floats, counts: Ints, is_damaged: Bools, rate: int, clock: Clock, is_cut: bool) -> Placing:
    """For each packet: the time of its first sample or NaN, and how many it gave. Some packet gave one."""
    heard = np.flatnonzero(counts)
    counts, times_s = counts[heard], times_s[heard]
    begins, start_s = np.cumsum(counts) - counts, float(np.nan_to_num(times_s[0]))
    drift = (times_s - start_s) * rate - begins  # by how much each timestamp is ahead of the samples so far
    drift = np.nan_to_num(drift[np.maximum.accumulate(np.where(np.isnan(drift), 0, np.arange(len(drift))))])
    after_loss = np.unique(np.searchsorted(heard, np.flatnonzero(is_damaged)))

    steps = np.diff(drift) / rate
    restarts = np.flatnonzero((steps < -_LONGEST_STEP_S) | ((steps > _LONGEST_STEP_S) & (not clock.may_jump))) + 1
    end = int(min([len(heard), *restarts[:1], *(after_loss[after_loss > 0][:1] if clock.counts_packets else [])]))
    firsts, shifts, slack, usual = [0], [0], clock.slack_s * rate, int(np.median(counts))
    while (first := _next_break(drift[:end], firsts[-1] + 1, shifts[-1], slack, _NEVER_SHAKY_S * rate)) < end:
        step = drift[first] - shifts[-1]
        whole_packets = round(step / usual) * usual
        # Damage takes whole packets, which tells more than a rounded timestamp does.
        shifts.append(
            shifts[-1] + (whole_packets if first in after_loss and abs(step - whole_packets) <= slack else round(step))
        )
        firsts.append(first)

    positions = begins[:end] + np.repeat(shifts, np.diff([*firsts, end]))
    ends, lengths = positions + counts[:end], np.add.reduceat(counts[:end], firsts)
    damaged = [
        (ends[at - 1] if at else -FOR_EVER, positions[at] + round(_AFTER_DAMAGE_S * rate))
        for at in after_loss[after_loss < end].tolist()
    ]
    if is_cut or end < len(heard):
        damaged.append((ends[-1], FOR_EVER))
    elif end in after_loss:
        damaged.append((ends[-1], ends[-1] + usual * int(is_damaged[heard[-1] :].sum())))
    stretches = np.column_stack([begins[firsts], lengths, positions[firsts]])
    return Placing(start_s, stretches, np.array(damaged, np.int64).reshape(-1, 2))


def _next_break(drift: Floats, begin: int, shift: int, slack: float, never_shaky: float) -> int:
    """The first packet from `begin` on whose timestamp has left its stretch for good, or the number of packets."""
    for low in range(begin, len(drift), _AT_ONCE):
        off = drift[low : low + _AT_ONCE + _LOOK_AHEAD] - shift
        for at in np.flatnonzero(abs(off[:_AT_ONCE]) > slack).tolist():
            ahead = off[at : at + _LOOK_AHEAD] * np.sign(off[at])
            if ahead[0] > never_shaky or (len(ahead) > 1 and ahead.min() > slack):
                return low + int(at)
    return len(drift)
