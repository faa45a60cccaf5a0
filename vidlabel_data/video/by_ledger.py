"""The careful path: a picture is given only if it equals the one that the sequential decode gave."""

from collections.abc import Iterator, Sequence
from itertools import islice

import av
import numpy as np

from vidlabel_data.video.checksums import packet_checksum, picture_checksum
from vidlabel_data.video.demuxer import Demuxer
from vidlabel_data.video.timeline import DAMAGED, NO_VALUE, Timeline

_LONGEST_DELAY = 64  # packets that a decoder may take in before it gives a picture out


class LedgerDecoder:
    """Starts at a frame's own run. If the checksum then differs, it backs off, at worst to the file's start."""

    def __init__(self, location: str, timeline: Timeline) -> None:
        assert timeline.ledger is not None
        self.packets_decoded = 0
        self.demuxer = Demuxer(location)
        self._location, self._timeline = location, timeline
        self._frames, self._entries = timeline.ledger.frames, timeline.ledger.entries
        self._longest_run = int(np.diff(self._entries["packet"], append=self._frames["packet"].max() + 1).max())
        self._entry_for: dict[int, int] = {}  # run -> the earlier run from which it decodes exactly
        self._hints = ["pts", "dts", "position"]  # the one that worked last comes first
        self._lost: set[int] = set()
        self._entered = 0  # the run at which decoding began
        self._next_packet: int | None = 0  # None once the decoder is drained
        self._last_frame = -1
        self._waiting: list[av.VideoFrame] = []

    def decode(self, frames: Sequence[int]) -> Iterator[av.VideoFrame | None]:
        for frame in frames:
            is_damaged = self._frames["checksum"][frame] == DAMAGED or frame in self._lost
            yield None if is_damaged else self._picture(frame)

    def _picture(self, frame: int) -> av.VideoFrame | None:
        run = self._timeline.run_of(frame)
        entry = self._entry_for.get(run, run)
        picture = self._read_on(frame) if self._is_in_reach(frame, entry) else None
        while picture is None:
            self._enter(entry)
            picture = self._read_on(frame)
            if picture is None and entry == 0:  # the file has changed since it was indexed
                self._lost.update(range(frame, self._timeline.frames_of(run).stop))
                break
            if picture is None:
                entry = self._entry_for[run] = max(0, entry - max(1, run - entry))
        self._last_frame = frame
        return picture

    def _is_in_reach(self, frame: int, entry: int) -> bool:
        if frame <= self._last_frame or self._entered > entry:
            return False
        return self._next_packet is None or self._next_packet >= self._entries["packet"][entry]

    def _read_on(self, frame: int) -> av.VideoFrame | None:
        packet_number, checksum = self._frames[frame].item()
        while True:
            while self._waiting:
                picture = self._waiting.pop(0)
                if picture.pts == packet_number and picture_checksum(picture) == checksum:
                    return picture
            if self._next_packet is None or self._next_packet > packet_number + _LONGEST_DELAY:
                return None
            self._feed(self._next_packet)

    def _feed(self, number: int) -> None:
        packet = self.demuxer.take()
        self._next_packet = None if packet is None else number + 1
        if packet is not None:
            packet.pts = number
            self.packets_decoded += 1
        try:
            self._waiting = self.demuxer.decoder.decode(packet)
        except av.FFmpegError:
            return  # the checksum decides whether it mattered
        for picture in self._waiting:
            if picture.pts is None:
                picture.pts = number - (packet is None)

    def _enter(self, run: int) -> None:
        self._entered, self._waiting, self._last_frame = run, [], -1
        self._next_packet = first_packet = int(self._entries["packet"][run])
        if run and self._seek(run):
            return
        # Counting packets from the start needs no decoding and works in any file.
        self.demuxer.close()
        self.demuxer = Demuxer(self._location)
        for _ in islice(self.demuxer, first_packet):
            pass

    def _seek(self, run: int) -> bool:
        for earlier in (run, run - 1):
            for hint in self._hints:
                target = int(self._entries[hint][earlier])
                if target == NO_VALUE or not self.demuxer.seek(target, by_byte=hint == "position"):
                    continue
                if self._skip_to(run):
                    self._hints.sort(key=lambda other: other != hint)
                    return True
        return False

    def _skip_to(self, run: int) -> bool:
        _, checksum, position, _, _ = self._entries[run].item()
        for _ in range(3 * self._longest_run):
            packet = self.demuxer.peek()
            if packet is None:
                return False
            is_placed = position != NO_VALUE and packet.pos is not None
            if is_placed and (packet.pos or 0) > position:
                return False
            if (not is_placed or packet.pos == position) and packet_checksum(packet) == checksum:
                return True
            self.demuxer.take()
        return False

    def close(self) -> None:
        self.demuxer.close()
