"""A thread's hardware decoder, which all its videos take turns on.

The parser calls back before `parse` returns, so each picture is known by the packet that it came from. Pictures are
taken in decoding order, and the parser's own guess at their order and timestamps is never used.
"""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from ctypes import c_uint, c_uint64, c_void_p, pointer
from typing import Any, NamedTuple

from vidlabel_data.video.nvdec import cuvid
from vidlabel_data.video.nvdec.driver import Driver, check
from vidlabel_data.video.nvdec.painter import Planes
from vidlabel_data.video.source import Size

_IN_FLIGHT = 3  # pictures that the card works on while an earlier one is drawn
_MOST_SURFACES = 32

Receiver = Callable[[int, Planes], None]


class DoubtError(Exception):
    """The card's pictures of this run may not be exact, so the CPU has to judge it."""


class UnfitError(DoubtError):
    """The card cannot decode this video at all."""


class Kind(NamedTuple):
    """What a stream's pictures are, according to the software decoder."""

    codec: str
    depth: int
    size: Size


class _Handles:
    """What has to be given back to the driver when a thread ends."""

    def __init__(self, driver: Driver) -> None:
        self.driver, self.parser, self.decoder, self.stream = driver, c_void_p(), c_void_p(), c_void_p()

    def drop_parser(self) -> None:
        if self.parser:
            self.driver.destroy_parser(self.parser)
            self.parser.value = None

    def drop_decoder(self) -> None:
        if self.decoder:
            self.driver.wait_for(self.stream)  # kernels may still be reading its pictures
            self.driver.destroy_decoder(self.decoder)
            self.decoder.value = None

    def drop(self) -> None:
        with self.driver.current():
            self.drop_parser()
            self.drop_decoder()


class Engine:
    """Use it within `driver.current()`: `begin` at a keyframe, then `attach`, `decode` or `show`, and `finish`."""

    def __init__(self, driver: Driver) -> None:
        self.owner: object = None
        """Whose stream the parser is in the middle of."""
        self._driver, self._handles = driver, _Handles(driver)
        weakref.finalize(self, self._handles.drop).atexit = False
        self._settings = cuvid.DecoderSettings()
        self._frames: dict[int, int | None] = {}  # by surface
        self._waiting: deque[tuple[int, int | None]] = deque()  # surfaces to be checked, and frames to be received
        self._receive: Receiver | None = None
        self._arriving: list[tuple[int | None, bool]] = []
        self._fault: BaseException | None = None
        self._payload, self._status = cuvid.Payload(cuvid.END_OF_PICTURE), cuvid.Status()
        self._mapping, self._address, self._pitch = cuvid.MapSettings(is_progressive=1), c_uint64(), c_uint()
        self._mapped = pointer(self._address), pointer(self._pitch), pointer(self._mapping)
        self._to_payload, self._to_status = pointer(self._payload), pointer(self._status)
        this = weakref.ref(self)  # without a cycle, the decoder's memory is freed as soon as its thread ends
        self._on_sequence = cuvid.OnSequence(_callback(this, Engine._take_sequence))
        self._on_picture = cuvid.OnPicture(_callback(this, Engine._take_picture))

    def begin(self, owner: object, kind: Kind) -> None:
        """Forget the stream so far. The next packet is a keyframe, with its parameter sets."""
        self._handles.drop_parser()
        self._frames.clear()
        self._waiting.clear()
        self._kind, self._has_sequence = kind, False
        settings = cuvid.ParserSettings(
            cuvid.CODECS[kind.codec], surfaces=1, on_sequence=self._on_sequence, on_picture=self._on_picture
        )
        check(self._driver.create_parser(pointer(self._handles.parser), pointer(settings)), "create a parser")
        self.owner = owner

    def attach(self, stream: c_void_p, receive: Receiver) -> None:
        """`receive` gets each wanted frame's planes, which work that it queues on `stream` may read."""
        if stream.value != self._handles.stream.value and self._handles.decoder:
            self._driver.wait_for(self._handles.stream)  # only the order of one stream guards a mapped picture
        self._handles.stream, self._mapping.stream, self._receive = stream, stream, receive

    def decode(self, data: bytes, frame: int | None, is_wanted: bool) -> None:
        """Take the packet of one picture, with start codes. Raises `DoubtError`, perhaps for an earlier packet."""
        self._payload.data, self._payload.size, self._arriving = data, len(data), [(frame, is_wanted)]
        failure = self._driver.parse(self._handles.parser, self._to_payload)
        if self._fault is not None:
            fault, self._fault = self._fault, None
            raise fault
        if failure or self._arriving:
            raise DoubtError("the parser found no picture in a packet")
        while len(self._waiting) > _IN_FLIGHT:
            self._collect()

    def holds(self, frame: int) -> bool:
        return frame in self._frames.values()

    def show(self, frame: int) -> None:
        """Have a frame received that it still `holds`."""
        self._waiting.extend((surface, frame) for surface, held in self._frames.items() if held == frame)

    def finish(self) -> None:
        """Wait until all pictures so far are known to be sound, and have been received."""
        while self._waiting:
            self._collect()
        self._receive = None

    def abandon(self) -> None:
        """After a failure, nothing may go on from here."""
        self.owner = self._receive = None

    def _collect(self) -> None:
        (surface, frame), driver, decoder = self._waiting.popleft(), self._driver, self._handles.decoder
        if driver.map(decoder, surface, *self._mapped):  # this waits for the picture
            raise DoubtError("a picture could not be mapped")
        try:
            if driver.status(decoder, surface, self._to_status) or self._status.code != cuvid.DECODED_WITHOUT_ERROR:
                raise DoubtError("the decoder reports damage")
            if frame is not None and self._receive:
                self._receive(frame, self._planes())
        finally:
            driver.unmap(decoder, self._address)

    def _planes(self) -> Planes:
        (left, top), pitch, step = self._corner, self._pitch.value, 1 if self._kind.depth == 8 else 2
        start = self._address.value + left * step
        chroma = start + (self._settings.height + top // 2) * pitch
        return Planes(
            start + top * pitch, chroma, chroma + step, pitch, pitch, step, 2 * step, self._kind.size[1], 8 * step
        )

    def _take_picture(self, picture: Any) -> int:
        surface = picture.contents.surface
        if not self._arriving or not self._has_sequence or picture.contents.is_field:
            raise DoubtError("a packet is not one whole picture")
        frame, is_wanted = self._arriving.pop()
        while any(surface == taken for taken, _ in self._waiting):
            self._collect()
        if self._driver.decode(self._handles.decoder, picture):
            raise DoubtError("the decoder refused a picture")
        self._frames[surface] = frame
        self._waiting.append((surface, frame if is_wanted else None))
        return 1

    def _take_sequence(self, found: Any) -> int:
        """Make the decoder fit. Returns the number of surfaces that the parser may use."""
        sequence, kind = found.contents, self._kind
        left, top, right, bottom = sequence.shown
        if self._has_sequence:
            raise DoubtError("the stream's settings change")
        layout = sequence.is_progressive, sequence.chroma, sequence.extra_bits + 8, sequence.extra_chroma_bits + 8
        if layout != (1, cuvid.CHROMA_420, kind.depth, kind.depth) or (right - left, bottom - top) != kind.size:
            raise UnfitError("its pictures are interlaced, or not what the software decoder finds")
        surfaces = min(sequence.least_surfaces + _IN_FLIGHT, _MOST_SURFACES)
        self._fit(cuvid.CODECS[kind.codec], kind.depth - 8, sequence.width, sequence.height, surfaces)
        self._corner, self._has_sequence = (left, top), True
        return surfaces

    def _fit(self, codec: int, extra_bits: int, width: int, height: int, surfaces: int) -> None:
        driver, handles, old = self._driver, self._handles, self._settings
        is_alike = bool(handles.decoder) and (old.codec, old.extra_bits) == (codec, extra_bits)
        if is_alike and (old.width, old.height) == (width, height) and surfaces <= old.surfaces:
            return
        limits = cuvid.Capabilities(codec, cuvid.CHROMA_420, extra_bits)
        check(driver.capabilities(pointer(limits)), "say what it can decode")
        if not _allows(limits, width, height):
            raise UnfitError("the card cannot decode pictures of its size or depth")
        size = {"width": width, "height": height, "target_width": width, "target_height": height}
        size["shown"] = (0, 0, width, height)  # type: ignore[assignment]
        if is_alike and width <= old.most_width and height <= old.most_height and surfaces <= old.surfaces:
            driver.wait_for(handles.stream)
            if not driver.resize_decoder(handles.decoder, pointer(cuvid.NewSize(surfaces=old.surfaces, **size))):
                old.width, old.height = width, height
                return
        # A new decoder also has room for the videos before, so that a mixed dataset soon needs no more of them.
        room = (max(width, old.most_width), max(height, old.most_height))
        most_width, most_height = room if is_alike and _allows(limits, *room) else (width, height)
        handles.drop_decoder()
        self._settings = cuvid.DecoderSettings(
            codec=codec,
            chroma=cuvid.CHROMA_420,
            extra_bits=extra_bits,
            format=cuvid.P016 if extra_bits else cuvid.NV12,
            flags=cuvid.DEDICATED_ENGINES,
            surfaces=max(surfaces, old.surfaces * is_alike),
            mapped_surfaces=2,
            most_width=most_width,
            most_height=most_height,
            **size,
        )
        check(driver.create_decoder(pointer(handles.decoder), pointer(self._settings)), "create a decoder")


def _allows(limits: cuvid.Capabilities, width: int, height: int) -> bool:
    return bool(
        limits.is_supported
        and limits.least_width <= width <= limits.most_width
        and limits.least_height <= height <= limits.most_height
        and width * height <= 256 * limits.most_blocks
    )


def _callback(engine: "weakref.ref[Engine]", method: Callable[[Engine, Any], int]) -> Callable[[int, Any], int]:
    def call(_: int, argument: Any) -> int:
        this = engine()
        assert this is not None
        try:
            return method(this, argument) if this._fault is None else 0
        except BaseException as fault:  # none can cross the parser
            this._fault = fault
            return 0

    return call


class _Engines(threading.local):
    def __init__(self) -> None:
        self.by_driver: dict[Driver, Engine] = {}


_engines = _Engines()


def engine_of_thread(driver: Driver) -> Engine:
    if driver not in _engines.by_driver:
        _engines.by_driver[driver] = Engine(driver)
    return _engines.by_driver[driver]
