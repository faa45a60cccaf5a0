"""One session of decoding from a keyframe, in a file whose timestamps name its pictures.

Packets arrive in decoding order and pictures leave in display order:

    packets   I0 P3 B1 B2 P6 B4 B5
    pictures        I0 B1 B2 P3 B4

B1 leaves before the decoder says whether P3, on which it depends, was damaged. So a picture is released only
when every packet before its own has come out sound, and every frame before it is accounted for.
"""

from bisect import bisect_left
from collections.abc import Callable, Container, Sequence
from contextlib import suppress

import av

from vidlabel_data.video.faults import IndexMismatchError, UnsoundTableError
from vidlabel_data.video.pyav.audit import INTERLACED, MADE_UP_TIMESTAMPS, Audit
from vidlabel_data.video.pyav.bitstream import CHANGING_SETTINGS, Bitstream, settings_in
from vidlabel_data.video.pyav.demuxer import Demuxer, Packet, new_packet
from vidlabel_data.video.pyav.nal import has_hole
from vidlabel_data.video.pyav.packet_table import may_be_a_field
from vidlabel_data.video.pyav.roles import KEYS, SEVERAL_PICTURES, Role

DEEPEST_REORDERING = 64  # packets: a frame that is later than this is missing


def identify(packet: Packet, listed: Sequence[int], earlier: Container[int]) -> tuple[int, int | None]:
    """The packet's pts and its frame, which is None outside the file's edit. `earlier` are the pts before it."""
    pts = packet.pts
    if pts is None or pts in earlier:
        raise UnsoundTableError("its timestamps repeat or are missing")
    frame = bisect_left(listed, pts)
    is_listed = frame < len(listed) and listed[frame] == pts
    if is_listed and packet.is_discard:
        raise UnsoundTableError("its index lists packets that its edit list discards")
    if not is_listed and not packet.is_discard:
        raise IndexMismatchError(f"it has a packet with the timestamp {pts}, which is not listed")
    return pts, frame if is_listed else None


class DecodeSession:
    """Decodes from the demuxer's next packet, the keyframe of frame `start`. Packets are known by their pts.

    `audits` is for a file whose packets were not all checked beforehand.
    """

    def __init__(self, demuxer: Demuxer, bitstream: Bitstream, pts: Sequence[int], start: int, audits: bool) -> None:
        self.packets_decoded = 0
        self.ended = False
        self.seen_until = start
        """The packet of every frame from `start` up to this one has been read."""
        self.damaged: int | None = None
        """The pts of the first damaged packet that others may depend on. It ends the session."""
        self._demuxer, self._bitstream, self._pts = demuxer, bitstream, pts
        self._audit = Audit(demuxer, bitstream) if audits else None
        self._floor: int | None = None  # the keyframe's pts
        self._order: dict[int, int] = {}  # pts -> place in decoding order, since the last keyframe but one
        self._places = 0
        self._last_key_place = 0
        self._pending: dict[int, Role] = {}  # in the decoder, oldest first
        self._held: dict[int, av.VideoFrame] = {}
        self._newest_out = -(1 << 63)
        self._start = start

    def can_give(self, frame: int, run_start: int) -> bool:
        """Whether `frame` is at hand, or lies ahead with no keyframe to jump to on the way."""
        if self.ended:
            return self._is_released(frame)
        pts = self._pts[frame]
        is_ahead = frame >= self.seen_until and pts not in self._order
        return pts in self._held or pts in self._pending or (is_ahead and run_start <= self.seen_until)

    def is_sound(self, frame: int) -> bool:
        """Whether the frame's packet came before any damage."""
        place = self._order.get(self._pts[frame])
        return place is not None and (self.damaged is None or place < self._order[self.damaged])

    def advance(self, frame: int, is_needed: Callable[[int], bool], hurry: bool) -> av.VideoFrame | None:
        """Decode up to `frame`, or return None for damage. `hurry` saves work but ends the session."""
        pts = self._pts[frame]
        self._held = {key: picture for key, picture in self._held.items() if key >= pts}
        while not self.ended and not self._is_released(frame):
            packet = self._demuxer.peek()
            is_in = pts in self._order
            if packet is None:
                self._finish(frame)
                break
            role = self._bitstream.role(packet)
            has_enough = is_in and hurry
            if (is_in and role is Role.CLOSED_KEY) or (has_enough and self._has_seen_enough(frame, packet)):
                if self._audit:
                    self._audit.follow(packet, role)
                self._finish(frame)
            elif is_in and pts not in self._pending and pts not in self._held:
                return None
            else:
                self._demuxer.take()
                self._read(packet, role, frame, is_needed, only_look=has_enough)
        return self._held[pts] if self._is_released(frame) else None

    def _has_seen_enough(self, frame: int, following: Packet) -> bool:
        """A packet that is stamped after the frame may yet be shown before it, unless all have been checked."""
        return self.seen_until > frame and (not self._audit or (following.pts or 0) > max(self._order))

    def _is_released(self, frame: int) -> bool:
        pts = self._pts[frame]
        if pts not in self._held or not self.is_sound(frame):
            return False
        if self.damaged is None and self.seen_until <= frame:
            return False
        oldest = next((key for key, role in self._pending.items() if role is not Role.DISPOSABLE), None)
        return oldest is None or self._order[oldest] > self._order[pts]

    def _read(self, packet: Packet, role: Role, target: int, is_needed: Callable[[int], bool], only_look: bool) -> None:
        pts, frame = identify(packet, self._pts, self._order)
        if self._audit:
            if self._bitstream.changed_parameters:
                raise UnsoundTableError(CHANGING_SETTINGS)
            self._audit.follow(packet, role)
        if self._floor is None:
            self._floor, packet = pts, self._bitstream.as_first(packet) if self._start else packet
        if pts < self._floor:  # a leading picture: it belongs to the run before
            if frame is not None and self._start == 0:
                raise UnsoundTableError("it was cut at an open GOP")
            if role is Role.REFERENCE and not only_look:
                self._pass_through(packet, target)
            return
        self._enter(pts, role)
        is_wanted = frame is not None and is_needed(frame)
        if role is Role.BROKEN:
            self._finish(target, damaged=pts)
        elif only_look:
            pass
        elif is_wanted or role is not Role.DISPOSABLE:
            if packet.is_discard:  # damage to it has to show too
                packet = new_packet(bytes(packet), pts)
            self._decode(packet, pts, role, target)
        is_overdue = frame is not None and frame > self.seen_until + DEEPEST_REORDERING
        if is_overdue and not self.ended:
            self._finish(target)

    def _enter(self, pts: int, role: Role) -> None:
        if role in KEYS:
            if len(self._order) > 8 * DEEPEST_REORDERING:  # a long session must not grow without end
                oldest = min(self._last_key_place, self._places - 2 * DEEPEST_REORDERING)
                self._order = {key: place for key, place in self._order.items() if place >= oldest}
            self._last_key_place = self._places
        self._order[pts] = self._places
        self._places += 1
        while self.seen_until < len(self._pts) and self._pts[self.seen_until] in self._order:
            self.seen_until += 1

    def _decode(self, packet: Packet, pts: int, role: Role, target: int) -> None:
        self.packets_decoded += 1
        self._pending[pts] = role
        pictures = None
        if not has_hole(bytes(packet), self._demuxer.codec, self._demuxer.header):
            with suppress(av.FFmpegError):
                pictures = self._demuxer.decoder.decode(packet)
        if pictures is None:
            if role is Role.DISPOSABLE:
                del self._pending[pts]
            else:
                self._finish(target, damaged=pts)
            return
        self._collect(pictures, self._pts[target])
        is_passed_over = any(key < self._newest_out for key in self._pending)
        has_gap = self.seen_until < len(self._pts) and self._pts[self.seen_until] < self._newest_out
        if self.damaged is not None or is_passed_over or has_gap:
            self._finish(target)

    def _pass_through(self, leading: Packet, target: int) -> None:
        """H.264 lets later pictures refer to a leading one. HEVC does not, but it may bring settings."""
        if self._demuxer.codec == "h264" or settings_in(leading, self._demuxer):
            self.packets_decoded += 1
            with suppress(av.FFmpegError):  # it may need the run before, and then nothing here needs it
                self._collect(self._demuxer.decoder.decode(leading), self._pts[target])

    def _collect(self, pictures: list[av.VideoFrame], keep_from: int) -> None:
        for picture in pictures:
            pts = picture.pts
            if pts == self._newest_out:
                raise UnsoundTableError(SEVERAL_PICTURES)
            if pts is None or pts not in self._pending:
                continue  # the remains of a packet that failed
            role = self._pending.pop(pts)
            if may_be_a_field(picture, self._demuxer.codec):
                raise UnsoundTableError(INTERLACED)
            if picture.is_corrupt:
                if role is not Role.DISPOSABLE:
                    self._blame(pts)
            elif pts < self._newest_out and self.damaged is None:
                raise UnsoundTableError(MADE_UP_TIMESTAMPS)
            elif pts >= keep_from:
                self._held[pts] = picture
            self._newest_out = max(self._newest_out, pts)

    def _blame(self, pts: int) -> None:
        if self.damaged is None or self._order[pts] < self._order[self.damaged]:
            self.damaged = pts

    def _finish(self, target: int, damaged: int | None = None) -> None:
        """Drain the decoder, and blame what never came out."""
        self.ended = True
        if damaged is not None:
            self._blame(damaged)
        with suppress(av.FFmpegError):  # whatever is still pending is blamed below
            self._collect(self._demuxer.decoder.decode(None), self._pts[target])
        for pts, role in self._pending.items():
            if role is not Role.DISPOSABLE:
                self._blame(pts)
        self._pending.clear()
        if self.damaged is None and self.seen_until <= target:  # packets have vanished from the file
            missing = self._pts[self.seen_until]
            if later := [pts for pts in self._order if pts > missing]:
                self._blame(later[0])
