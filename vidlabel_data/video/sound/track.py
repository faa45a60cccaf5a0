"""Any span of a video's sound, as resampling the whole track would give it."""

from collections.abc import Callable
from math import gcd
from typing import TypeVar

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.files.locations import stamped
from vidlabel_data.files.stamps import FileChangedError
from vidlabel_data.video.faults import as_video_error, name_video
from vidlabel_data.video.file_source import MOST_RENEWALS, renewed
from vidlabel_data.video.pyav.sound import Sound, resampled
from vidlabel_data.video.sound.blocks import Blocks
from vidlabel_data.video.sound.index import SoundIndex
from vidlabel_data.video.source import Video

T = TypeVar("T")
_FILTER_REACH = 32  # samples at the lower rate, to each side: about twice what FFmpeg's resampler looks at


class SoundTrack:
    """For one thread. Times are seconds from the video's first frame."""

    def __init__(self, video: Video, rate: int, channels: int) -> None:
        self._rate, self._channels, self._content_hash = rate, channels, video.metadata.content_hash
        self._file, timeline = stamped(video.location, video.stamp), video.timeline
        self._name = f"the sound of {name_video(video.location, video.metadata.video_id)}"
        self._first_frame_s = None if timeline.first_pts is None else float(timeline.first_pts * timeline.timebase)
        self._blocks: Blocks | None = None

    @property
    def nbytes(self) -> int:
        return self._blocks.nbytes if self._blocks else 0

    @property
    def packets_decoded(self) -> int:
        return self._blocks.packets_decoded if self._blocks else 0

    def read(self, start_s: float, count: int) -> Sound | None:
        """(channels, count), with zeros wherever the track has nothing. None if there is no track."""
        return None if self._file.is_folder else self._attempt(lambda blocks: self._read(blocks, start_s, count))

    def damaged_s(self) -> list[tuple[float, float]] | None:
        """The spans that `read` refuses. None if there is no track."""
        if self._file.is_folder or (index := self._attempt(lambda blocks: blocks.index)) is None:
            return None
        return [(begin, end) for begin, end in (index.damaged / index.rate + self._start_s(index)).tolist()]

    def close(self) -> None:
        """It can still be read, and keeps what it has decoded."""
        if self._blocks is not None:
            self._blocks.close()

    def _attempt(self, work: Callable[[Blocks], T]) -> T:
        """A file that was touched, or copied over with the same content, is opened anew."""
        with as_video_error(self._name):
            for _ in range(MOST_RENEWALS):
                try:
                    return work(self._opened())
                except FileChangedError:
                    self.close()
                    self._blocks, self._file = None, renewed(self._file, self._content_hash)
            return work(self._opened())

    def _opened(self) -> Blocks:
        self._blocks = self._blocks or Blocks(self._file, self._channels, self._first_frame_s is not None)
        return self._blocks

    def _start_s(self, index: SoundIndex) -> float:
        return index.start_s - (index.picture_start_s if self._first_frame_s is None else self._first_frame_s)

    def _read(self, blocks: Blocks, start_s: float, count: int) -> Sound | None:
        if (index := blocks.index) is None:
            return None
        out, first = np.zeros((self._channels, count), np.float32), round((start_s - self._start_s(index)) * self._rate)
        reach = 0 if index.rate == self._rate else _FILTER_REACH * -(-index.rate // self._rate)
        low, high = first * index.rate // self._rate - reach, -(-(first + count) * index.rate // self._rate) + reach
        if ((index.damaged[:, 0] < high) & (index.damaged[:, 1] > low)).any():
            raise VideoError(
                f"Cannot read {self._name} from {start_s:.2f} to {start_s + count / self._rate:.2f} s: it is damaged "
                "or cut off, or its clock or rate has changed. Restore the file, or leave it out."
            )
        # Resampling starts where samples of both rates coincide, so it keeps the phase of a pass over the whole.
        period = index.rate // gcd(index.rate, self._rate)
        begins, lengths, positions = index.stretches.T
        low, high = max(low, 0) // period * period, min(high, int((positions + lengths).max()))
        if high <= low:
            return out
        own = np.zeros((self._channels, high - low), np.float32)
        for at in np.flatnonzero((positions < high) & (positions + lengths > low)):
            begin, end = max(positions[at], low), min(positions[at] + lengths[at], high)
            blocks.copy_into(own[:, begin - low : end - low], int(begins[at] + begin - positions[at]))
        skipped = first - low * self._rate // index.rate
        part = resampled(own, index.rate, self._rate)[:, max(skipped, 0) : max(skipped + count, 0)]
        out[:, max(-skipped, 0) :][:, : part.shape[1]] = part
        return out
