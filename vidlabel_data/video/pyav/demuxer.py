"""The packets of a file's first video stream. FFmpeg gets the file's bytes and can open nothing else."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Self, TypeAlias, cast

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Discard, Disposition

from vidlabel_data.limits import PICTURE_PIXELS
from vidlabel_data.versions import AV_OPEN_OPTIONS
from vidlabel_data.video.faults import UnreadableError
from vidlabel_data.video.pyav.file_bytes import FileBytes

Packet: TypeAlias = "av.Packet[av.VideoStream]"

MP4, MATROSKA = "mov", "matroska"
# No playlists, scripts or session descriptions: those name other files and hosts.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,nut,rm,dv,dhav,wtv,ivf,obu,av1,h261,h263,h264,hevc,vvc,m4v,"
    "mpegvideo,vc1,mjpeg,mpjpeg,yuv4mpegpipe,gif,apng,png_pipe,jpeg_pipe,bmp_pipe,tiff_pipe,webp_pipe,"
    "mp3,wav,flac,aac"
)
# These decoders hide errors unless told to stop at them. Others mark the picture, and would stop at quirks.
_STRICT_DECODERS = frozenset({"hevc", "mjpeg", "png", "ffv1"})
ENCRYPTED = "it is encrypted. Use a copy that is not."


def new_packet(data: bytes, pts: int | None = None) -> Packet:
    """A packet without flags. In particular it has no discard flag, which would hide its picture."""
    packet = cast(Packet, av.Packet(len(data)))  # this way it gets the padding that decoders read into
    packet.update(data)
    packet.pts = pts
    return packet


def decoder_options(codec: str) -> dict[str, str]:
    strictness = {"err_detect": "crccheck+explode"} if codec in _STRICT_DECODERS else {}
    return {"max_pixels": str(PICTURE_PIXELS.most)} | strictness


def _with_content(packets: Iterator[Packet]) -> Iterator[Packet]:
    with suppress(av.FFmpegError):
        for packet in packets:
            if packet.has_sidedata("encryption_info"):
                raise UnreadableError(ENCRYPTED)
            if packet.size:
                yield packet


def open_container(source: FileBytes, quick: bool) -> InputContainer:
    if not source.size:
        raise UnreadableError("the file is empty. Copy or download it again.")
    allowed = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    if quick:
        allowed["codec_whitelist"] = "none"
    try:
        container: InputContainer = source.guarded(
            av.open,
            source,
            "r",
            options={"max_pixels": str(PICTURE_PIXELS.most)},
            container_options=allowed,
            **AV_OPEN_OPTIONS,
        )
    except av.FFmpegError as error:
        raise UnreadableError(
            "it is not a video file, or its header is damaged or cut off. A playlist does not count: "
            "name the video itself, or copy it again."
        ) from error
    return container


class Demuxer:
    """An open file with a one-packet look-ahead and a single-threaded decoder.

    `quick` leaves out FFmpeg's trial decode of each stream, which costs more than a frame does. Only MP4 and
    Matroska headers say enough without it.
    """

    def __init__(self, location: str, *, quick: bool = False) -> None:
        self._bytes = FileBytes(location)
        try:
            self.container = open_container(self._bytes, quick)
            self.stream = self._first_video_stream()
        except BaseException:
            self._bytes.file.close()
            raise
        self.format = self.container.format.name.partition(",")[0]
        self.timebase = Fraction(self.stream.time_base or 1)
        self.decoder = self.stream.codec_context
        self.codec = self.decoder.codec.canonical_name
        self.header, self.size = self.decoder.extradata or b"", self._bytes.size
        self.has_restarting_clock = bool(self.container.format.flags & cast(int, Flags.ts_discont.value))
        self.has_moved = False
        # Workers are the unit of parallelism, and a threaded decoder hangs a forked process.
        self.decoder.thread_count = 1
        self.decoder.options = decoder_options(self.codec)
        self._restart()

    def _first_video_stream(self) -> av.VideoStream:
        streams = self.container.streams
        stream = next((x for x in streams.video if not x.disposition & Disposition.attached_pic), None)
        if stream is None:
            raise UnreadableError("it holds no video stream. Name a file with pictures in it.")
        if stream.codec_context is None:
            raise UnreadableError("FFmpeg has no decoder for its video. Convert it to H.264.")
        if "enc_key_id" in stream.metadata:
            raise UnreadableError(ENCRYPTED)
        width, height = stream.codec_context.width, stream.codec_context.height
        PICTURE_PIXELS.check(width * height, f"its pictures are {width}x{height}", "Scale it down.", UnreadableError)
        for other in streams:
            if other is not stream:
                other.discard = Discard.all
        return stream

    def _restart(self) -> None:
        self._packets = _with_content(self.container.demux(self.stream))
        self._ahead: Packet | None = None

    def peek(self) -> "Packet | None":
        """The next packet, or None at the end of the file or of what can be parsed."""
        if self._ahead is None:
            self._ahead = self._bytes.guarded(next, self._packets, None)
        return self._ahead

    def take(self) -> "Packet | None":
        packet, self._ahead, self.has_moved = self.peek(), None, True
        return packet

    def __iter__(self) -> Iterator[Packet]:
        while (packet := self.take()) is not None:
            yield packet

    def seek(self, target: int, *, by_byte: bool = False) -> bool:
        """Jump to a timestamp or byte, if the format can. It is a hint: check what comes next."""
        self.has_moved = True
        try:
            self._bytes.guarded(self.container.seek, target, stream=self.stream, unsupported_byte_offset=by_byte)
        except av.FFmpegError:
            return False
        finally:
            self._restart()
        return True

    def samples(self, *, blank: bool) -> Iterator[Packet]:
        """The remaining packets of an MP4, flagged as its sample table has it.

        With `blank`, the demuxer walks that table, edit lists applied, while the samples' bytes are never read.
        """
        samples = self.stream.index_entries
        key_positions = {sample.pos for sample in samples if sample.is_keyframe}
        end = max((sample.pos + sample.size for sample in samples), default=0)
        self._bytes.blank_until = end if blank else 0
        for packet in self:
            if packet.pos is not None and packet.pos < end:  # FFmpeg sets the flag from the content
                packet.is_keyframe = packet.pos in key_positions
            yield packet

    def read(self, position: int, size: int) -> bytes:
        """Bytes of the file, without moving the demuxer."""
        file = self._bytes.file
        resume = file.tell()
        file.seek(position)
        data = file.read(size)
        file.seek(resume)
        return data

    def rates(self) -> tuple[Fraction, Fraction]:
        """The frame rate that the container states, and FFmpeg's guess. Either is 0 if there is none."""
        return Fraction(self.stream.average_rate or 0), Fraction(self.stream.guessed_rate or 0)

    def close(self) -> None:
        self.container.close()
        self._bytes.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
