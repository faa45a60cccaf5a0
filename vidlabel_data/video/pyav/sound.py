"""The packets of a file's first sound stream, their samples, and FFmpeg's mixing and resampling."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias, cast

import av
import numpy as np
from av.stream import Discard, Disposition
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from vidlabel_data.video.faults import UnreadableError
from vidlabel_data.video.pyav.demuxer import ENCRYPTED, MATROSKA, MP4, open_container
from vidlabel_data.video.pyav.file_bytes import FileBytes
from vidlabel_data.video.timeline import NO_VALUE

Sound: TypeAlias = NDArray[np.float32]  # (channels, samples)
Frame: TypeAlias = av.AudioFrame

# All that these decoders need is in the stream's header, so a new one can be made without opening the file again.
_SELF_DESCRIBING = frozenset({"aac", "ac3", "eac3", "flac", "mp2", "mp3", "opus", "vorbis"})
# These have checksums, and hide what fails them unless told to stop at it.
_STRICT_DECODERS = frozenset({"ac3", "eac3", "flac"})
_BYTE_SEEKING = ("mpegts", "mpeg")


class PacketName(NamedTuple):
    """What a packet is recognised by after a seek."""

    position: int
    pts: int
    checksum: int


class SoundFile:
    """An open file. `quick` leaves out FFmpeg's trial decode where the header says enough."""

    def __init__(self, location: str, quick: bool) -> None:
        self._bytes, self.has_moved, self.is_cut = FileBytes(location), False, False
        try:
            self._container = open_container(self._bytes, quick)
            self.format = self._container.format.name.partition(",")[0]
            if quick and self.format not in (MP4, MATROSKA):
                self._container.close()
                self._bytes.file.seek(0)
                self._container = open_container(self._bytes, quick=False)
        except BaseException:
            self._bytes.file.close()
            raise
        streams = self._container.streams
        self._picture = next((x for x in streams.video if not x.disposition & Disposition.attached_pic), None)
        self._streams = streams.audio[:1]
        for stream in streams:
            if stream not in self._streams:
                stream.discard = Discard.all

    @property
    def has_sound(self) -> bool:
        return bool(self._streams)

    @property
    def timebase(self) -> Fraction:
        return Fraction(self._streams[0].time_base or 1)

    @property
    def codec(self) -> str:
        if (context := self._streams[0].codec_context) is None:
            raise UnreadableError("FFmpeg has no decoder for it. Convert it to AAC or FLAC.")
        return context.codec.canonical_name

    @property
    def duration_s(self) -> float:
        """As the header has it, or 0."""
        return max(self._container.duration or 0, 0) / av.time_base

    @property
    def picture_start_s(self) -> float:
        """Known only without `quick`."""
        picture = self._picture
        return float((picture.start_time or 0) * (picture.time_base or 0)) if picture else 0

    def packets(self) -> Iterator[tuple[PacketName, "av.Packet[Any]"]]:
        """From here on. Afterwards `is_cut` says whether the file ends before its sound does."""
        self.has_moved, packets = True, self._container.demux(self._streams[0])
        try:
            while (packet := self._bytes.guarded(next, packets, None)) is not None:
                if packet.has_sidedata("encryption_info"):
                    raise UnreadableError(ENCRYPTED)
                if packet.size:
                    position, pts = (NO_VALUE if x is None else x for x in (packet.pos, packet.pts))
                    yield PacketName(position, pts, xxh3_64_intdigest(memoryview(packet))), packet
        except av.FFmpegError:
            self.is_cut = True
        if self.format == MP4 and len(listed := self._streams[0].index_entries):
            self.is_cut |= listed[-1].pos + listed[-1].size > self._bytes.size

    def seek(self, to: PacketName) -> None:
        """To this packet or before it. It is a hint: check what comes next."""
        self.has_moved, stream = True, cast(av.stream.Stream, self._streams[0])
        is_by_byte = self.format in _BYTE_SEEKING
        target = to.position if is_by_byte else to.pts
        if self.format == MATROSKA and self._picture is not None:  # its cues list only pictures
            stream, target = self._picture, int(to.pts * self.timebase / (self._picture.time_base or 1))
        with suppress(av.FFmpegError):
            self._bytes.guarded(self._container.seek, target, stream=stream, unsupported_byte_offset=is_by_byte)

    def new_decoder(self) -> "SoundDecoder | None":
        """One that has decoded nothing, since a flush does not reset their noise. None if that takes a new file."""
        codec, own = self.codec, self._streams[0].codec_context
        if not self.has_moved or codec.startswith("pcm_"):
            return SoundDecoder(own)
        if codec not in _SELF_DESCRIBING:
            return None
        context = cast(av.AudioCodecContext, av.CodecContext.create(own.codec.name, "r"))
        context.extradata, context.sample_rate = own.extradata, own.sample_rate
        if own.layout.nb_channels:
            context.layout = own.layout
        return SoundDecoder(context)

    def close(self) -> None:
        self._container.close()
        self._bytes.file.close()


class SoundDecoder:
    def __init__(self, context: av.AudioCodecContext) -> None:
        self._context = context
        if context.is_open:
            context.flush_buffers()
            return
        context.thread_count = 1
        if context.codec.canonical_name in _STRICT_DECODERS:
            context.options = {"err_detect": "crccheck+explode"}

    def decode(self, packet: "av.Packet[Any] | None", rate: int = 0) -> list[Frame] | None:
        """None for a damaged packet, or one that is not at `rate`. No packet gives what the decoder still holds."""
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError:
            return None
        is_damaged = packet is not None and packet.is_corrupt
        return None if is_damaged or (rate and any(frame.sample_rate != rate for frame in frames)) else frames


def mixed(frames: Sequence[Frame], channels: int) -> Sound:
    """These frames end to end, at their own rate. A broadcast may change its channels on the way."""
    parts = [np.zeros((channels, 0), np.float32)]
    for _, alike in groupby(frames, lambda frame: (frame.format.name, frame.layout.name)):
        queue = av.AudioFifo()
        for frame in alike:
            frame.pts = None
            queue.write(frame)
        if (joined := queue.read()) is not None:
            parts.append(_converted(joined, channels, joined.sample_rate))
    return np.concatenate(parts, axis=1)


def resampled(sound: Sound, rate: int, new_rate: int) -> Sound:
    if rate == new_rate:
        return sound
    frame = av.AudioFrame("fltp", _layout(len(sound)), sound.shape[1])
    for plane, channel in zip(frame.planes, sound, strict=True):
        np.frombuffer(memoryview(plane), np.float32, len(channel))[:] = channel
    frame.sample_rate = rate
    return _converted(frame, len(sound), new_rate)


def _converted(frame: Frame, channels: int, rate: int) -> Sound:
    # With threads, it would hang a forked process that collects it as garbage.
    resampler = av.AudioResampler("fltp", _layout(channels), rate, threads=1)
    parts = [
        np.stack([np.frombuffer(memoryview(plane), np.float32, part.samples) for plane in part.planes])
        for part in resampler.resample(frame) + resampler.resample(None)
    ]
    return np.concatenate([np.zeros((channels, 0), np.float32), *parts], axis=1)


def _layout(channels: int) -> str:
    return f"{channels}c"  # FFmpeg's usual layout for so many: mono, stereo, 2.1, 4.0, 5.0, 5.1
