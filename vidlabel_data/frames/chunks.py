"""The videos in chunks that decode on their own, and the frames that a dataset uses in each."""

from functools import cached_property

import numpy as np

from vidlabel_data.frame_keys import CropKeys, crop_of, frame_of, video_key, video_of
from vidlabel_data.intervals import Ints, group_starts
from vidlabel_data.sampling.samples import Samples

_SHORTEST = 8  # frames. Shorter runs are joined, or intra-only video would take a cache file for each frame


class Chunks:
    """A chunk is a run, or a few very short ones."""

    def __init__(self, samples: Samples, video_lengths: Ints, shortest: int = _SHORTEST) -> None:
        self._samples = samples
        starts = samples.footage.run_starts
        self.starts = starts[group_starts(starts - frame_of(starts) % shortest)]
        video_ends = video_key(video_of(self.starts), video_lengths[video_of(self.starts)])
        self.lengths = np.minimum(np.append(self.starts[1:], video_ends[-1]), video_ends) - self.starts

    def __len__(self) -> int:
        return len(self.starts)

    def holding(self, keys: CropKeys) -> Ints:
        return np.searchsorted(self.starts, self._samples.footage.video_keys(keys), side="right") - 1

    def keys_in(self, chunk: int) -> CropKeys:
        """The frames that the dataset uses in a chunk, in time order."""
        (earliest, furthest, sample), start = self._extents, int(self.starts[chunk])
        index = np.arange(np.searchsorted(furthest, start), np.searchsorted(earliest, start + int(self.lengths[chunk])))
        keys = self._samples.members.frames_used(self._samples, index if sample is None else np.unique(sample[index]))
        keys = keys[self.holding(keys) == chunk]
        return keys[np.argsort(frame_of(keys), kind="stable")]

    def bytes_used(self) -> Ints:
        """For each chunk, the size of the images that the dataset takes from it."""
        frame_bytes = self._samples.footage.frame_bytes
        return np.array([frame_bytes[crop_of(self.keys_in(chunk))].sum() for chunk in range(len(self))])

    @cached_property
    def _extents(self) -> tuple[Ints, Ints, Ints | None]:
        """For each sample: the first frame that it or a later one can take, and the last of it or an earlier one.

        Members may lie in other videos than their sample. So they are put in order, each with its sample's index.
        """
        samples, sample = self._samples, None
        first, last = map(samples.footage.video_keys, samples.members.extent(samples, np.arange(len(samples))))
        if samples.members.count > 1:
            order = np.argsort(first, kind="stable")
            first, last, sample = first[order], last[order], order // samples.members.count
        return np.minimum.accumulate(first[::-1])[::-1].copy(), np.maximum.accumulate(last), sample
