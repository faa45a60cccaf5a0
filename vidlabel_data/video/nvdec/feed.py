"""The packets of one file, from a keyframe on, checked and handed to the card."""

from collections import deque
from collections.abc import Collection
from ctypes import c_void_p

from vidlabel_data.video.nvdec.engine import DoubtError, Engine, Kind, Receiver
from vidlabel_data.video.pyav.audit import Audit
from vidlabel_data.video.pyav.by_timestamp import RunSeeker
from vidlabel_data.video.pyav.demuxer import Packet
from vidlabel_data.video.pyav.nal import has_hole, header_units, length_size
from vidlabel_data.video.pyav.parameter_sets import is_base_layer
from vidlabel_data.video.pyav.roles import Role
from vidlabel_data.video.pyav.session import DEEPEST_REORDERING, identify

_START_CODE = b"\0\0\1"
_FURTHEST_REFERENCE = 17  # frames: a picture refers to none that is shown later than this


class Feed:
    """One pass from the keyframe of `run`. It raises `DoubtError` at anything amiss, and is of no use after that."""

    def __init__(self, file: RunSeeker, run: int, kind: Kind, engine: Engine) -> None:
        first = file.go_to(run)
        if first is None or first.pts is None:
            raise DoubtError("a keyframe is missing")
        self.packets_decoded = 0
        self._file, self._engine, self._floor, self._codec = file, engine, first.pts, kind.codec
        self._audit = Audit(file.demuxer, file.bitstream) if file.timeline.checked != "packets" else None
        self._start = self._seen_until = int(file.timeline.run_starts[run])
        self._seen: set[int] = set()  # by pts
        self._ahead: deque[tuple[Packet, Role, int | None]] = deque()  # checked, and not yet decoded
        self._passed: set[int] = set()  # frames
        self._highest = self._start - 1  # of those
        self._length_size = length_size(kind.codec, file.demuxer.header)
        self._header = b"".join(_START_CODE + unit for unit in header_units(kind.codec, file.demuxer.header))
        self._token = object()
        engine.begin(self._token, kind)

    def can_give(self, frames: Collection[int], run_start: int, engine: Engine) -> bool:
        """Whether the frames of a run are still on the card, or lie ahead with no keyframe to jump to on the way."""
        if engine.owner is not self._token or not self._start <= run_start <= self._highest + 1:
            return False
        return all(frame not in self._passed or engine.holds(frame) for frame in frames)

    def deliver(self, frames: Collection[int], stream: c_void_p, receive: Receiver) -> None:
        """Have each frame received, in any order. They count only if this returns."""
        engine, last, missing = self._engine, max(frames), set(frames) - self._passed
        engine.attach(stream, receive)
        for frame in self._passed.intersection(frames):
            engine.show(frame)
        while missing:
            while not self._ahead:
                self._read()
            packet, role, number = self._ahead.popleft()
            is_wanted = number in missing
            # Frames past the last are decoded for the next call, which often goes on from here.
            if is_wanted or role is not Role.DISPOSABLE or (number or 0) > last:
                self.packets_decoded += 1
                engine.decode(self._with_start_codes(packet), number, is_wanted)
            if number is not None:
                missing.discard(number)
                self._passed.add(number)
                self._highest = max(self._highest, number)
        # The card makes do without a reference picture whose packet has vanished, so none may have.
        while self._seen_until < min(self._highest + _FURTHEST_REFERENCE, len(self._file.pts)):
            self._read()
        engine.finish()

    def _read(self) -> None:
        file, listed = self._file, self._file.pts
        packet = file.demuxer.take()
        if packet is None:
            raise DoubtError("the file ends early")
        role = file.bitstream.role(packet)
        pts, frame = identify(packet, listed, self._seen)
        if role is Role.BROKEN or file.bitstream.changed_parameters:
            raise DoubtError("a packet is damaged, or brings other settings")
        if self._audit:
            self._audit.follow(packet, role)
        if pts < self._floor:  # a leading picture: it belongs to the run before
            if (frame is not None and self._start == 0) or (role is Role.REFERENCE and self._codec == "h264"):
                raise DoubtError("later pictures may depend on the run before")
            return
        self._seen.add(pts)
        while self._seen_until < len(listed) and listed[self._seen_until] in self._seen:
            self._seen_until += 1
        if frame is not None and frame > self._seen_until + DEEPEST_REORDERING:
            raise DoubtError("packets have vanished")
        self._ahead.append((packet, role, frame))

    def _with_start_codes(self, packet: Packet) -> bytes:
        units = list(self._file.bitstream.units(packet))
        if sum(map(len, units)) + self._length_size * len(units) != packet.size:
            raise DoubtError("a packet's units do not fill it")
        if has_hole(bytes(packet), self._codec, self._file.demuxer.header):
            raise DoubtError("a packet has zeros in place of data")
        if self._codec == "hevc":
            units = [unit for unit in units if len(unit) > 1 and is_base_layer(unit)]
        header, self._header = self._header, b""
        return _START_CODE.join([header, *units])
