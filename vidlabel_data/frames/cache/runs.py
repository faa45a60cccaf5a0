"""Which frames the compact cache codes together, and the coding of them.

A run's pictures depend on each other, so its frames are fixed by the video and the crop alone: each chunk is split
evenly, and a run holds all of its part, whichever frames a dataset uses.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.frame_keys import CropKeys, crop_of, frame_of
from vidlabel_data.frames.chunks import Chunks
from vidlabel_data.frames.drawing import Videos
from vidlabel_data.intervals import Ints, expand
from vidlabel_data.limits import COMPACT_SIDE, check_fits_in_memory
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection
from vidlabel_data.video.faults import FrameError
from vidlabel_data.video.pyav.short_runs import LONGEST_RUN, ShortRun
from vidlabel_data.video.source import Image

RUN_SPACING = 4  # no two runs of a crop begin in the same block of this many frames
_LARGE_IMAGE = 1920 * 1088  # pixels. Above it runs are half as long, since a whole run is in memory several times
_CODING_BYTES = 120  # for each pixel of a large image
_PASS_BYTES = 256 * 2**20  # of images that wait for the rest of their runs


class CodedRun(NamedTuple):
    run: ShortRun
    failures: dict[int, VideoError]  # by key: the frames that it lacks

    @property
    def is_lasting(self) -> bool:
        """False if the file failed as a whole, which may pass. Then the run is empty."""
        return all(isinstance(error, FrameError) for error in self.failures.values())


class Runs:
    """A run is named by the crop key at which it begins."""

    def __init__(self, selection: Selection, samples: Samples, videos: Videos) -> None:
        self.chunks = Chunks(samples, selection.videos.lengths, LONGEST_RUN)
        self.are_followed = selection.crops.track is not None
        self._crops, self._videos = selection.crops, videos
        sizes, fix = selection.views.geometry.image_size, "Set short_side or output_size."
        COMPACT_SIDE.check(int(sizes.max()), f"An image has a side of {sizes.max():,}", fix)
        check_fits_in_memory(_CODING_BYTES * int(sizes.prod(axis=1).max()), "Coding a run of the compact cache", fix)

    def holding(self, keys: CropKeys) -> tuple[CropKeys, Ints]:
        """The run of each key, and the frames that it spans."""
        chunk = self.chunks.holding(keys)
        into, length = frame_of(keys) - frame_of(self.chunks.starts[chunk]), self.chunks.lengths[chunk]
        is_large = self._crops.image_size[crop_of(keys)].prod(axis=1) > _LARGE_IMAGE
        parts = -(-length // np.where(is_large, 2 * RUN_SPACING, LONGEST_RUN))
        part = ((into + 1) * parts - 1) // length
        begin = part * length // parts
        return keys - into + begin, (part + 1) * length // parts - begin

    def used_in(self, chunk: int) -> CropKeys:
        return CropKeys(np.unique(self.holding(self.chunks.keys_in(chunk))[0]))

    def lengths(self, runs: CropKeys) -> Ints:
        """How many frames each run holds."""
        length, windows = self.holding(runs)[1], self._crops.windows
        return windows.rank(runs + length) - windows.rank(runs) if self.are_followed else length

    def frames(self, runs: CropKeys) -> tuple[Ints, CropKeys]:
        """Pairs of a run's position and one of its keys. A followed crop has frames only where its track is."""
        which, members = expand(runs, self.holding(runs)[1])
        keys = CropKeys(members)
        exists = self._crops.windows.contains(keys) if self.are_followed else slice(None)
        return which[exists], keys[exists]

    def coded(self, runs: CropKeys) -> Iterator[tuple[int, CodedRun]]:
        """Make each of these distinct runs from its video, in any order."""
        crops, crop = np.unique(crop_of(runs), return_inverse=True)
        waiting = np.cumsum(3 * LONGEST_RUN * self._crops.image_size[crops].prod(axis=1))
        batch = (waiting // _PASS_BYTES)[crop]
        for number in np.unique(batch):
            yield from self._in_one_pass(runs[batch == number])

    def _in_one_pass(self, runs: CropKeys) -> Iterator[tuple[int, CodedRun]]:
        which, keys = self.frames(runs)
        run_of = dict(zip(keys.tolist(), runs[which].tolist(), strict=True))
        lengths = Counter(run_of.values())
        begun: dict[int, dict[int, Image | VideoError]] = {}
        for key, image in self._videos.images(keys):
            begun.setdefault(run := run_of[key], {})[key] = image
            if len(begun[run]) == lengths[run]:
                yield run, self._encode(run, begun.pop(run))

    def _encode(self, run: int, images: dict[int, Image | VideoError]) -> CodedRun:
        geometry = self._crops.geometry(CropKeys(np.array(list(images)))).each()
        failures = {key: image for key, image in images.items() if isinstance(image, VideoError)}
        # Without the frames that a passing fault hides, the others would be coded differently.
        if fault := next((error for error in failures.values() if not isinstance(error, FrameError)), None):
            failures = dict.fromkeys(images, fault)
        sound = {
            key - run: (np.asarray(image), row.target)
            for (key, image), row in zip(images.items(), geometry, strict=True)
            if key not in failures
        }
        return CodedRun(ShortRun.encode(geometry[0].image_size, sound), failures)
