"""A lane's first batch, at an epoch's start or after a resume, finds nothing held, and opens many visits at once.

So some of those are split in two. The first part holds only what the next few batches need, which spares most of the
cropping, and the decoding of frames that no other refers to. The second parts decode their runs again, spread over
later batches. No sample's turn moves.
"""

from dataclasses import dataclass

import numpy as np

from vidlabel_data.frame_keys import video_of
from vidlabel_data.intervals import Ints, group_starts
from vidlabel_data.sampling.line import Lane, Line
from vidlabel_data.sampling.work import PASSING, decoded_by, first_batch_goal, images_of, work_of

_BRIEF_WAIT = 250 * 1280 * 720  # work times pixels; a shorter wait is not worth decoding anything twice
MAX_EXTRA = 0.2  # of the frames that the rest of the lane decodes
_WORTH_IT = 1.5  # the first batch must get shorter by this many times the share by which the lane gets longer
_CALM_BATCHES = 2  # get no second part: the second batch still opens several visits of its own


@dataclass(frozen=True)
class WarmUp:
    visit: Ints  # of each draw that is left, in the order of their turns
    extra_decoded: int


def warm_up(line: Line, lane: Lane, taken: int) -> WarmUp:
    """The visits of a lane whose reader begins after `taken` draws."""
    visit, samples, batch_size = lane.visit[taken:], lane.samples, line.layout.batch_size
    opens_gradually = line.stretches is not None and not taken
    if line.shuffle is not True or opens_gradually or not len(visit):
        return WarmUp(visit, 0)
    starts = group_starts(lane.turns.visit)
    decoded, images = decoded_by(samples, starts), images_of(samples, starts)

    def cost(number: int, turns: Ints) -> tuple[int, float]:
        """The frames decoded, and the work, for these turns of a visit."""
        keyframe = samples.run_starts[samples.run[starts[number]]]
        frames = int(samples.last[lane.turns.order[taken + turns]].max() - keyframe) + 1
        return frames, float(work_of(frames, min(len(turns) * samples.length, int(images[number]))))

    opened = _turns_of_visits(visit, batch_size)
    works, videos = [cost(*each)[1] for each in opened], video_of(samples.first[starts[[x for x, _ in opened]]])
    if np.dot(works, line.drawn.footage.video_pixels[videos]) < _BRIEF_WAIT:
        return WarmUp(visit, 0)
    run, batch = max(int(decoded[number]) for number, _ in opened), batch_size * samples.length
    in_all = int(decoded[np.bincount(visit, minlength=len(starts)) > 0].sum())
    split, extra, saved, put_off = visit.copy(), 0, 0.0, 0.0
    work, goal = sum(works), first_batch_goal(run, batch)
    for second_part, (number, turns) in enumerate(opened, len(starts)):
        if work - saved <= goal:
            break
        # Each later batch takes on about one run of the work that was put off, or two batches if that is more.
        is_early = turns < (_CALM_BATCHES + round(put_off / max(run, 2 * batch))) * batch_size
        frames, early_work = cost(number, turns[is_early])
        saving = cost(number, turns)[1] - early_work
        if saving >= PASSING * frames / 2 and extra + frames <= MAX_EXTRA * in_all:
            split[turns[~is_early]] = second_part
            extra, saved, put_off = extra + frames, saved + saving, put_off + cost(number, turns[~is_early])[1]
    return WarmUp(split, extra) if saved / work >= _WORTH_IT * extra / in_all else WarmUp(visit, 0)


def _turns_of_visits(visit: Ints, batch_size: int) -> list[tuple[int, Ints]]:
    """The visits of the first batch, each with all its turns. Those that opened last come first: they need least."""
    turns = np.flatnonzero(np.isin(visit, visit[:batch_size]))
    turns = turns[np.argsort(visit[turns], kind="stable")]
    each = sorted(np.split(turns, group_starts(visit[turns])[1:]), key=lambda own: -int(own[0]))
    return [(int(visit[own[0]]), own) for own in each]
