"""A file's sound in blocks of packets. The file alone fixes them, so no sample depends on what was read before."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from typing import Any

import filelock
import numpy as np

from vidlabel_data.files.locations import require_unchanged
from vidlabel_data.files.stamps import Stamped
from vidlabel_data.video.faults import UnreadableError
from vidlabel_data.video.pyav.sound import Frame, PacketName, Sound, SoundDecoder, SoundFile, mixed
from vidlabel_data.video.sound import index as indexing
from vidlabel_data.video.sound.index import SoundIndex

_BLOCK_S = 4
_RUN_UP_S = 1  # is decoded before a block and dropped. Opus takes the longest to forget where it began
_SEEK_AHEAD_S = (0.5, 10)  # before the run-up, at each attempt
_KEPT_BYTES = 16 << 20
_LONG_S, _LOCK_PATIENCE_S = 120, 600


class Blocks:
    """The samples of one version of a file, as they are decoded: at its own rate, and with no gaps."""

    def __init__(self, location: Stamped, channels: int, has_true_times: bool) -> None:
        self._location, self._channels, self._has_true_times = location, channels, has_true_times
        self._file: SoundFile | None = None
        self._kept: OrderedDict[int, Sound] = OrderedDict()
        self.packets_decoded = 0
        try:
            self.index = index = self._indexed()
        finally:
            self.close()
        if index is not None:
            later = np.arange(indexing.OPENING_S * index.rate, index.begins[-2] + 1, _BLOCK_S * index.rate)
            self._firsts = np.unique([0, *np.searchsorted(index.begins, later), len(index.pts)])
            self._begins = index.begins[self._firsts]

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self._kept.values()) + (self.index.nbytes if self.index else 0)

    def copy_into(self, out: Sound, begin: int) -> None:
        end = begin + out.shape[1]
        for number in range(np.searchsorted(self._begins, begin, "right") - 1, np.searchsorted(self._begins, end)):
            first = int(self._begins[number])
            part = self._block(number)[:, max(begin - first, 0) : end - first]
            out[:, max(first - begin, 0) :][:, : part.shape[1]] = part

    def close(self) -> None:
        """It opens the file again if it has to."""
        if self._file is not None:
            self._file.close()
        self._file = None

    def _opened(self) -> SoundFile:
        self.close()
        self._file = SoundFile(self._location, quick=self._has_true_times)
        return self._file

    def _indexed(self) -> SoundIndex | None:
        entry = indexing.entry_path(self._location, self._has_true_times)
        if index := indexing.load(entry):
            return index
        file = self._opened()
        with ExitStack() as stack:
            if file.has_sound and file.duration_s > _LONG_S:  # one worker reads it through, and the others wait
                with suppress(OSError):  # which a timeout is too
                    entry.parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(filelock.FileLock(entry.with_suffix(".lock"), timeout=_LOCK_PATIENCE_S))
                if index := indexing.load(entry):
                    return index
            index, opening = indexing.scan(file, self._has_true_times)
            if index is not None:
                self.packets_decoded += len(index.pts)
                self._kept[0] = mixed(opening, self._channels)
                if not index.is_one_block:
                    require_unchanged(self._location)
                    indexing.save(entry, index)
        return index

    def _block(self, number: int) -> Sound:
        if number not in self._kept:
            while self._kept and sum(block.nbytes for block in self._kept.values()) > _KEPT_BYTES:
                self._kept.popitem(last=False)
            try:
                frames = self._decoded(*self._firsts[number : number + 2].tolist())
            except BaseException:
                self.close()  # an interrupted demuxer is in no known state
                raise
            self._kept[number] = mixed(frames, self._channels)
        self._kept.move_to_end(number)
        return self._kept[number]

    def _decoded(self, first: int, end: int) -> list[Frame]:
        index, frames = self.index, list[Frame]()
        assert index is not None
        run_up = self._earlier(first, _RUN_UP_S)
        decoder, packets = self._from(run_up)
        for number in range(run_up, end):
            name, packet = next(packets, (None, None))
            if name is None or name.checksum != index.checksums[number]:
                raise UnreadableError("its packets are not those that it had before. Check that the file plays.")
            own = decoder.decode(packet, index.rate) or []
            own += (decoder.decode(None, index.rate) or []) if number + 1 == len(index.pts) else []
            self.packets_decoded += 1
            if number >= first:
                if sum(frame.samples for frame in own) != index.begins[number + 1] - index.begins[number]:
                    raise UnreadableError("it decodes differently after a seek. Convert it to AAC or FLAC.")
                frames += own
        return frames

    def _from(self, packet: int) -> tuple[SoundDecoder, Iterator[tuple[PacketName, Any]]]:
        """A new decoder, and the packets from this one on. If seeking fails, the file is read from its start."""
        for seconds in _SEEK_AHEAD_S if packet else ():
            file = self._file or self._opened()
            if (decoder := file.new_decoder()) is None:
                decoder = (file := self._opened()).new_decoder()
            if decoder and (packets := self._sought(file, self._earlier(packet, seconds), packet)):
                return decoder, packets
        decoder, packets = (file := self._opened()).new_decoder(), file.packets()
        assert decoder is not None
        for _ in range(packet):
            next(packets, None)
        return decoder, packets

    def _sought(self, file: SoundFile, target: int, wanted: int) -> Iterator[tuple[PacketName, Any]] | None:
        """Packets are counted from one that is recognised, by a position that none before it has."""
        index = self.index
        assert index is not None
        is_marked = np.diff(np.maximum.accumulate(np.maximum(index.positions[: wanted + 1], -1)), prepend=-1) > 0
        if not len(marked := np.flatnonzero(is_marked)):
            return None
        file.seek(index.name(marked[max(int(np.searchsorted(marked, target, "right")) - 2, 0)]))
        landmark, packets = index.name(marked[-1]), file.packets()
        for name, packet in packets:
            if name == landmark:
                packets = chain([(name, packet)], packets)
                for _ in range(wanted - marked[-1]):
                    next(packets, None)
                return packets
            if name.position > landmark.position:
                break
        return None

    def _earlier(self, packet: int, seconds: float) -> int:
        assert self.index is not None
        begins = self.index.begins
        return max(int(np.searchsorted(begins, begins[packet] - round(seconds * self.index.rate), "right")) - 1, 0)
