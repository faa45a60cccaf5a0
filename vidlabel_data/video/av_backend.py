"""The PyAV backend: the fast path while the file bears it out, the careful path after that."""

from collections.abc import Iterator, Sequence

import av
import numpy as np

from vidlabel_data.video.by_ledger import LedgerDecoder
from vidlabel_data.video.by_timestamp import TimestampDecoder
from vidlabel_data.video.changed_files import matches_hash
from vidlabel_data.video.display import surprises
from vidlabel_data.video.faults import IndexMismatchError, UnreadableError, UnsoundTableError
from vidlabel_data.video.resolve import index_file
from vidlabel_data.video.timeline import Timeline


class AvBackend:
    def __init__(self, location: str, timeline: Timeline, content_hash: str | None) -> None:
        self.timeline = timeline
        self.surprises: list[str] = []
        self._location, self._content_hash = location, content_hash
        self._decoder: TimestampDecoder | LedgerDecoder | None = None
        self._packets_before = 0
        self._has_looked = False

    @property
    def packets_decoded(self) -> int:
        return self._packets_before + (self._decoder.packets_decoded if self._decoder else 0)

    def decode(self, frames: Sequence[int]) -> Iterator[av.VideoFrame | None]:
        done = 0
        while done < len(frames):
            # A corrected timeline may be shorter than the one that the frames were chosen from.
            rest = [frame for frame in frames[done:] if frame < len(self.timeline)]
            if not rest:
                yield from [None] * (len(frames) - done)
                return
            try:
                decoder = self._decoder = self._decoder or self._open()
                for picture in decoder.decode(rest):
                    if picture is not None and not self._has_looked:
                        self.surprises, self._has_looked = surprises(picture, decoder.demuxer.stream), True
                    done += 1
                    yield picture
            except (UnsoundTableError, IndexMismatchError) as fault:
                self.close()
                self.timeline = self._true_timeline(fault)

    def _open(self) -> TimestampDecoder | LedgerDecoder:
        return (LedgerDecoder if self.timeline.ledger else TimestampDecoder)(self._location, self.timeline)

    def _true_timeline(self, fault: UnsoundTableError | IndexMismatchError) -> Timeline:
        """Each step trusts less: a stored index, then the packet table, then only a decode."""
        from_index = self.timeline.from_index
        truth = index_file(self._location, decode_because=None if from_index else str(fault))
        is_suspect = (from_index and isinstance(fault, IndexMismatchError)) or len(truth) != len(self.timeline)
        if is_suspect and not self._is_the_recorded_file(truth, fault):
            raise UnreadableError(
                f"it does not match its frame index: {fault}. It may be another file, or re-encoded. "
                "Restore the file that was labelled, or run `vidlabel-data index` if this is the one."
            )
        return truth

    def _is_the_recorded_file(self, truth: Timeline, fault: Exception) -> bool:
        """Whether the timeline is at fault, and not the file."""
        if (verdict := matches_hash(self._location, self._content_hash)) is not None:
            return verdict
        if isinstance(fault, UnsoundTableError):
            return not truth.damaged_frames().size
        same_times = len(truth) == len(self.timeline) and np.allclose(truth.times_s, self.timeline.times_s)
        return same_times and bool(np.isin(self.timeline.run_starts, truth.run_starts).all())

    def close(self) -> None:
        if self._decoder is not None:
            self._packets_before += self._decoder.packets_decoded
            self._decoder.close()
            self._decoder = None
