"""The fast path: seek to a keyframe by its timestamp, and decode only what the wanted frames need."""

from collections.abc import Callable, Iterator, Sequence

import av

from vidlabel_data.video.faults import IndexMismatchError, UnsoundTableError
from vidlabel_data.video.pyav.audit import FALSE_KEYFRAMES
from vidlabel_data.video.pyav.bitstream import Bitstream
from vidlabel_data.video.pyav.demuxer import MP4, Demuxer, Packet
from vidlabel_data.video.pyav.roles import KEYS, Role
from vidlabel_data.video.pyav.session import DecodeSession
from vidlabel_data.video.timeline import Timeline

_SAVED_BY_DRAINING = 5  # frames' worth of work that it takes to push a picture out of the decoder
_NEARBY = 32  # frames: a request this close behind the last one suggests that more will follow


class RunSeeker:
    """An open file whose runs are found by their keyframes' timestamps.

    It checks all that it relies on, and raises `UnsoundTableError` or `IndexMismatchError` if that fails.
    """

    def __init__(self, location: str, timeline: Timeline) -> None:
        pts = timeline.pts()
        assert pts is not None
        self._location, self.timeline = location, timeline
        self.pts: Sequence[int] = pts.data
        self._key_numbers: dict[int, int] = {}  # an MP4 keyframe's byte position -> samples shown before it
        self._open()
        try:
            self.bitstream = Bitstream(self.demuxer)
            self._first_pts = self.bitstream.first_pts
            if timeline.from_index:
                self._check_index(self.demuxer.peek())
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        self.demuxer = Demuxer(self._location, quick=True)
        if self.demuxer.codec == "h264":
            # If the stream does not say how far it reorders, assume the worst rather than drop a picture.
            self.demuxer.decoder.options["strict"] = "strict"

    def _check_index(self, first: "Packet | None") -> None:
        if first is not None and self.bitstream.role(first) not in (*KEYS, Role.BROKEN):
            raise UnsoundTableError("it does not begin with a keyframe")
        if self.demuxer.timebase != self.timeline.timebase:
            raise IndexMismatchError(f"its timestamps count in {self.demuxer.timebase} s")
        if first is not None and not first.is_discard and first.pts != self.pts[0]:
            raise IndexMismatchError(f"its first timestamp is {first.pts}, not {self.pts[0]}")
        if self.demuxer.format != MP4 or not self.demuxer.stream.frames:  # fragments have no full table
            return
        entries, shown = self.demuxer.stream.index_entries, 0
        for entry in entries:
            if entry.is_keyframe:
                self._key_numbers[entry.pos] = shown
            shown += not entry.is_discard
        if shown != len(self.pts) == len(entries):
            raise UnsoundTableError("its index lists packets that its edit list discards")
        if shown != len(self.pts):
            raise IndexMismatchError(f"it has {shown} frames, not {len(self.pts)}")

    def go_to(self, run: int) -> "Packet | None":
        """Make the run's keyframe the demuxer's next packet. None if that packet is gone."""
        if self.bitstream.changed_parameters:
            self._reopen()
        packet = self._find_keyframe(run) if run else self._rewind()
        if packet is not None and run:
            self._check_keyframe(packet, int(self.timeline.run_starts[run]))
        return packet

    def _rewind(self) -> "Packet | None":
        """Go to the file's first packet, which an edit list may put before frame 0."""
        if self._first_pts is not None and not self._is_at(self._first_pts):
            self.demuxer.seek(self._first_pts)
            if not self._is_at(self._first_pts):
                self._reopen()
        return self.demuxer.peek()

    def _is_at(self, pts: int) -> bool:
        packet = self.demuxer.peek()
        return packet is not None and packet.pts == pts

    def _find_keyframe(self, run: int) -> "Packet | None":
        """Seek ever further back, at worst to the file's start, until the keyframe lies ahead."""
        starts = self.timeline.run_starts
        pts = self.pts[starts[run]]
        if self._is_at(pts):
            return self.demuxer.peek()
        for hint in (run, run - 1, run - 4):
            if hint > 0 and self.demuxer.seek(self.pts[starts[hint]]) and (packet := self._skip_to(pts)):
                return packet
        self._reopen()
        return self._skip_to(pts)

    def _skip_to(self, pts: int) -> "Packet | None":
        while (packet := self.demuxer.peek()) is not None and packet.pts != pts:
            if packet.is_keyframe and packet.pts is not None and packet.pts > pts:
                return None
            self.demuxer.take()
        return packet

    def _check_keyframe(self, packet: Packet, frame: int) -> None:
        role = self.bitstream.role(packet)
        if role not in (*KEYS, Role.BROKEN):
            if packet.is_keyframe:
                raise UnsoundTableError(FALSE_KEYFRAMES)
            raise IndexMismatchError(f"frame {frame} is no keyframe")
        if role is Role.CLOSED_KEY and self._key_numbers.get(packet.pos or -1, frame) != frame:
            raise IndexMismatchError(f"the keyframe listed as frame {frame} is another frame")

    def _reopen(self) -> None:
        self.close()
        self._open()
        self.bitstream.changed_parameters = False

    def close(self) -> None:
        self.demuxer.close()


class TimestampDecoder(RunSeeker):
    """Decodes the runs in software, and raises as they do."""

    def __init__(self, location: str, timeline: Timeline) -> None:
        super().__init__(location, timeline)
        self.packets_decoded = 0
        self._session: DecodeSession | None = None
        self._last_frame: int | None = None
        self._lost: set[int] = set()

    def decode(self, frames: Sequence[int]) -> Iterator[av.VideoFrame | None]:
        wanted, last = set(frames), frames[-1]
        follows = self._last_frame is not None and 0 < last - self._last_frame <= _NEARBY
        self._last_frame = last
        if len(frames) == 1 and not follows:
            yield self._picture(last, wanted.__contains__, hurry=not self._is_worth_keeping(last))
            return
        for frame in frames:
            # Frames past the last are kept for the next call, which often goes on from here.
            yield self._picture(frame, lambda other: other in wanted or other > last, hurry=False)

    def _is_worth_keeping(self, frame: int) -> bool:
        """Whether the chance that a random next read goes on from `frame` outweighs not draining there."""
        run = self.timeline.frames_of(self.timeline.run_of(frame))
        chance = (run.stop - 1 - frame) / len(self.timeline)
        return chance * (frame - run.start) > _SAVED_BY_DRAINING

    def _picture(self, frame: int, is_needed: Callable[[int], bool], hurry: bool) -> av.VideoFrame | None:
        run = self.timeline.run_of(frame)
        while frame not in self._lost:
            session = self._session
            is_new = session is None or not session.can_give(frame, int(self.timeline.run_starts[run]))
            if is_new and (session := self._enter(run)) is None:
                self._lost.update(self.timeline.frames_of(run))
                break
            assert session is not None
            before = session.packets_decoded
            try:
                picture = session.advance(frame, is_needed, hurry)
            finally:
                self.packets_decoded += session.packets_decoded - before
            if picture is not None:
                return picture
            self._note_loss(session, frame, run, is_new)
        return None

    def _note_loss(self, session: DecodeSession, frame: int, run: int, began_here: bool) -> None:
        """Remember what cannot be had, so that the run is not decoded again for each of its frames."""
        frames = self.timeline.frames_of(run)
        if not began_here and session.damaged is not None and session.damaged < self.pts[frames[0]]:
            self._session = None  # the damage lay in the run before
            return
        self._lost.add(frame)
        if session.damaged is not None or not session.is_sound(frame):
            self._lost.update(x for x in frames if not session.is_sound(x))

    def _enter(self, run: int) -> DecodeSession | None:
        """Start decoding at a run's keyframe. None if that packet is gone."""
        self._session = None
        if self.go_to(run) is None:
            return None
        self.demuxer.decoder.flush_buffers()
        start, audits = int(self.timeline.run_starts[run]), self.timeline.checked != "packets"
        self._session = DecodeSession(self.demuxer, self.bitstream, self.pts, start, audits)
        return self._session
