"""A rough measure of a worker's time. Its unit is a frame that is decoded, cropped and held."""

import numpy as np

from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.sampling.visits import LaneSamples, bytes_of

PASSING = 0.4  # a frame on the way to another is not cropped, and not even decoded if none refers to it
_RUNS_IN_FIRST_BATCH = 2.5


def decoded_by(lane: LaneSamples, starts: Ints) -> Ints:
    """The frames that each stretch of samples decodes, from its keyframe on."""
    decoded: Ints = np.maximum.reduceat(lane.last, starts) - lane.run_starts[lane.run[starts]] + 1
    return decoded


def images_of(lane: LaneSamples, starts: Ints) -> Ints:
    """About how many images each stretch of samples crops."""
    return bytes_of(lane, starts) // lane.frame_bytes[starts]


def work_of(decoded: Ints | int, images: Ints | int) -> Floats:
    return np.asarray(PASSING * decoded + (1 - PASSING) * images)


def first_batch_goal(run: int, batch: int) -> float:
    """The work to aim for, where a run and a batch have so many frames."""
    return _RUNS_IN_FIRST_BATCH * max(run, batch)
