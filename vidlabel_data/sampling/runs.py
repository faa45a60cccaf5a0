"""A dataset run by run: the frames that it uses in each stretch that decodes on its own."""

from functools import cached_property

import numpy as np

from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.intervals import Ints, frame_key, frame_of, group_starts, owner_of

_SHORTEST_RUN = 8  # shorter runs are joined, or intra-only video would take a cache file for each frame


class Runs:
    def __init__(self, samples: Samples, video_lengths: Ints) -> None:
        self._samples = samples
        starts = samples.footage.run_starts
        self.starts = starts[group_starts(starts - frame_of(starts) % _SHORTEST_RUN)]
        video_ends = frame_key(owner_of(self.starts), video_lengths[owner_of(self.starts)])
        self.ends = np.minimum(np.append(self.starts[1:], video_ends[-1]), video_ends)

    def holding(self, keys: Ints) -> Ints:
        """The run of each frame key that a stream owns."""
        return np.searchsorted(self.starts, self._samples.footage.video_keys(keys), side="right") - 1

    def keys_in(self, run: int) -> Ints:
        """The frame keys that the dataset uses in a run."""
        earliest, furthest = self._extents
        index = np.arange(np.searchsorted(furthest, self.starts[run]), np.searchsorted(earliest, self.ends[run]))
        keys = self._samples.frames_used(index)
        return keys[np.flatnonzero(self.holding(keys) == run)]

    def bytes_used(self) -> Ints:
        """For each run, the size of the images that the dataset takes from it."""
        frame_bytes = self._samples.footage.frame_bytes
        return np.array([frame_bytes[owner_of(self.keys_in(run))].sum() for run in range(len(self.starts))])

    @cached_property
    def _extents(self) -> tuple[Ints, Ints]:
        """For each sample: the first frame that it or a later one can take, and the last of it or an earlier one."""
        first, last = map(self._samples.footage.video_keys, self._samples.extent(np.arange(len(self._samples))))
        return np.minimum.accumulate(first[::-1])[::-1].copy(), np.maximum.accumulate(last)
