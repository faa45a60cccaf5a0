"""The wait for an epoch's first batch."""

import itertools
import time
from functools import partial

import vidlabel_data as vd
from speed_parts.setup import BATCH, CLIP, CLIP_BATCH, RECIPE, RUN, SIZE, Setup, paths_of
from speed_parts.table import Table
from vidlabel_data.video import VideoReader

BASELINE = "one run or one batch"


def start(setup: Setup):
    """The first batch of a shuffled 720p epoch, against decoding and cropping one run or one batch."""
    options = {"videos": None, "short_side": 256, "augment": RECIPE}
    frames, clips = setup.hd_samples(**options), setup.hd_samples(vd.ClipDataset, **CLIP, **options)
    run, paths = range(RUN), paths_of(setup.hd)[: setup.videos]
    # A batch is taken at its cheapest: samples that follow one another in one file.
    for title, samples, size, batch in [
        (f"First batch of {BATCH} frames", frames, BATCH, range(BATCH)),
        (f"First batch of {CLIP_BATCH} clips", clips, CLIP_BATCH, range(0, 64 * CLIP_BATCH, 4)),
    ]:
        ours = partial(_first_batches, samples, size, itertools.count())
        yield Table(title, {BASELINE: partial(_longer_of, paths, run, batch), "ours": ours}, BASELINE)


def _longer_of(paths, *reads):
    return {"CPU seconds": max(sum(_decode_and_crop(path, x) for path in paths) / len(paths) for x in reads)}


def _decode_and_crop(path, frames):
    since = time.process_time()
    with VideoReader(path) as video:
        video.read([frame for frame in frames if frame < len(video)], region=(280, 0, 720, 720), size=SIZE)
    return time.process_time() - since


def _first_batches(samples, batch_size, seeds):
    """Each round has another seed. The second batch shows whether the wait was only put off."""
    since = time.process_time()
    loader = vd.make_loader(samples, batch_size=batch_size, shuffle=True, seed=next(seeds))
    first, second = (time.process_time() for _ in itertools.islice(loader, 2))
    return {"CPU seconds": first - since, "Then for the second batch": second - first}
