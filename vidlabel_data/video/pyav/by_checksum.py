"""The careful path: a picture is given only if it equals the one that the sequential decode gave."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import av
import numpy as np

from vidlabel_data.video.pyav.checksums import packet_checksum, picture_checksum
from vidlabel_data.video.pyav.demuxer import Demuxer, Packet
from vidlabel_data.video.timeline import DAMAGED, NO_VALUE, Timeline

_LONGEST_DELAY = 64  # packets that a decoder may take in before it gives a picture out
_MOST_SETUPS = 8  # packets that are decoded to bring a new decoder up to date


class ChecksumDecoder:
    """Starts at a frame's own run. If the checksum then differs, it starts there with a new decoder that is told
    the settings of earlier packets, and then backs off, at worst to the file's start.
    """

    def __init__(self, location: str, timeline: Timeline) -> None:
        assert timeline.checksums is not None
        self.packets_decoded = 0
        self.demuxer = Demuxer(location)
        self._location, self._timeline = location, timeline
        self._frames, self._entries = timeline.checksums.frames, timeline.checksums.entries
        self._longest_run = int(np.diff(self._entries["packet"], append=self._frames["packet"].max() + 1).max())
        self._entry_for: dict[int, int] = {}  # run -> the earlier run from which it decodes exactly
        self._hints = ["pts", "dts", "position"]  # the one that worked last comes first
        self._setups = timeline.checksums.setups
        self._needs_setups = False  # whether a decoder's memory has been seen to matter
        self._setups_seen: int | None = None  # how many the decoder is up to date with, if that is known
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
            if picture is None and not self._needs_setups:
                self._needs_setups = True
            elif picture is None:
                self._setups_seen = None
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
            if self._setups_seen is not None:
                self._setups_seen = int(self._setups.searchsorted(number, side="right"))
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
        earlier = self._setups[self._setups < first_packet].tolist()
        is_up_to_date = not self._needs_setups or self._setups_seen == len(earlier)
        if is_up_to_date and run and self._seek(run):
            return
        numbers = sorted({*earlier[:1], *earlier[-_MOST_SETUPS:]}) if self._needs_setups else []
        self._reopen()
        setups = [self._packet(number) for number in numbers]
        self._go_to(run, may_seek=not is_up_to_date)
        for packet in setups:
            self.packets_decoded += 1
            with suppress(av.FFmpegError):
                self.demuxer.decoder.decode(packet)
        if setups:
            self.demuxer.decoder.flush_buffers()
        self._setups_seen = len(earlier) if self._needs_setups else None

    def _packet(self, number: int) -> "Packet | None":
        run = max(0, int(self._entries["packet"].searchsorted(number, side="right")) - 1)
        self._go_to(run)
        return next(islice(self.demuxer, number - int(self._entries["packet"][run]), None), None)

    def _go_to(self, run: int, may_seek: bool = True) -> None:
        if run and may_seek and self._seek(run):
            return
        # Counting packets from the start needs no decoding and works in any file.
        if self.demuxer.has_moved:
            self._reopen()
        for _ in islice(self.demuxer, int(self._entries["packet"][run])):
            pass

    def _reopen(self) -> None:
        self.demuxer.close()
        self.demuxer = Demuxer(self._location)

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
