"""From a recipe to a file, with PyAV alone."""

import os
import struct
from contextlib import suppress
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from tests.generated.edits import EDITS, STEP, Sample, shift, without_reorder_depth
from tests.generated.recipes import COLOURS, Part, Recipe
from tests.videos import draw_frame

_RATE = 1000 // STEP
_FORMATS = {"m4v": "m4v", "m2v": "mpeg2video", "m1v": "mpeg1video", "mjpeg": "mjpeg"}
_OWN_PARAMETERS = {
    "libx264": ("x264-params", "scenecut=0"),
    "libx265": ("x265-params", "scenecut=0:log-level=none:pools=none:frame-threads=1"),
    "libsvtav1": ("svtav1-params", "lp=1"),
}
_ALWAYS = {
    **{codec: {"sc_threshold": "1000000000"} for codec in ("mpeg1video", "mpeg2video", "mpeg4")},
    "libx264": {"preset": "fast"},
    "libx265": {"preset": "superfast"},
    "libsvtav1": {"preset": "11"},
    "libvpx": {"deadline": "realtime", "cpu-used": "5"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "5"},
}
_LAYERS = "ts_number_layers=3:ts_target_bitrate=50,100,200:ts_rate_decimator=4,2,1:ts_periodicity=4:ts_layer_id=0,2,1,2"
_EDIT_LISTS = {  # (start, length) as shares of the track
    "trim_end": [(0, 0.7)],
    "two_edits": [(0.1, 0.3), (0.6, 0.3)],
    "repeat_edit": [(0.4, 0.5), (0, 0.6)],
}


def make(recipe: Recipe, folder: Path) -> Path:
    """Raises `av.FFmpegError` if the encoder or the muxer refuses the combination."""
    os.environ.setdefault("SVT_LOG", "0")
    path = folder / f"video.{recipe.suffix}"
    numbered = list(enumerate(recipe.parts))
    pieces = [[part] for part in numbered] if recipe.join == "bytes" else [numbered]
    data = b"".join(_write(recipe, piece, path) for piece in pieces)
    for name in _EDIT_LISTS.keys() & recipe.extras:
        data = _with_edit_list(data, _EDIT_LISTS[name])
    path.write_bytes(data)
    return path


def _write(recipe: Recipe, parts: list[tuple[int, Part]], path: Path) -> bytes:
    options = dict(extra.split("=") for extra in recipe.extras if "=" in extra)
    with av.open(str(path), "w", format=_FORMATS.get(recipe.suffix), container_options=options) as file:
        stream = file.add_stream(recipe.codec, _RATE)
        audio = file.add_stream("aac", 8000, layout="mono") if "audio" in recipe.extras else None
        if "rotated" in recipe.extras:
            stream.set_display_rotation(90)
        samples, frames = [], 0
        for number, part in parts:
            encoder = av.CodecContext.create(recipe.codec, "w") if samples else stream.codec_context
            has_header = bool(samples) and recipe.join == "header"
            if has_header:
                encoder.flags |= av.codec.context.Flags.global_header
            encoded = _encode(encoder, recipe.codec, part, first=50 * number)
            if "undeclared_reordering" in recipe.extras:
                for sample in encoded:
                    sample.data = without_reorder_depth(sample.data)
                encoder.extradata = encoder.extradata and without_reorder_depth(encoder.extradata)
            if has_header and encoder.extradata:
                encoded[0].side_data.append(("new_extradata", encoder.extradata))
            shift(encoded, frames * STEP)
            samples, frames = samples + encoded, frames + part.frames
        for name, share in recipe.edits:
            if len(samples) > 2:
                EDITS[name][0](samples, max(1, int(share * len(samples))))
        file.start_encoding()
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            file.mux(audio.encode(silence) + audio.encode())
        file.mux(_packets(samples, stream))
    return path.read_bytes()


def _encode(encoder, codec: str, part: Part, first: int) -> list[Sample]:
    options = {"g": str(part.gop)} | _ALWAYS.get(codec, {})
    if codec in _OWN_PARAMETERS:
        name, always = _OWN_PARAMETERS[codec]
        options[name] = ":".join([always, *part.settings])
    else:
        options |= dict(pair.split("=", 1) for setting in part.settings for pair in setting.split(":"))
    if "ts-parameters" in options:
        options |= {"ts-parameters": f"{_LAYERS}:{options['ts-parameters']}", "b": "200k", "lag-in-frames": "0"}
    encoder.options, encoder.thread_count = options, 1
    encoder.time_base, encoder.framerate = Fraction(1, _RATE), Fraction(_RATE)
    (encoder.width, encoder.height), encoder.pix_fmt = part.size, part.pix_fmt
    if part.pix_fmt.startswith("yuv") and codec != "mjpeg":
        encoder.colorspace, encoder.color_range = COLOURS[part.colours]
    packets = []
    for number in range(part.frames):
        frame = _frame(first + number, part)
        frame.colorspace, frame.color_range = encoder.colorspace, encoder.color_range
        frame.pts, frame.time_base = number, encoder.time_base
        packets += encoder.encode(frame)
    return [
        Sample(
            codec,
            bytes(packet),
            packet.pts * STEP,
            packet.dts * STEP,
            packet.is_keyframe,
            [(x.data_type, bytes(x)) for x in packet.iter_sidedata() if x.data_type in ("palette", "new_extradata")],
        )
        for packet in packets + encoder.encode(None)
    ]


_drawn = cache(draw_frame)


def _frame(number: int, part: Part) -> av.VideoFrame:
    image = _drawn(number, part.size)
    if part.pix_fmt == "pal8":
        palette = np.random.default_rng(number // 16).integers(0, 256, (256, 4), np.uint8)
        palette[:, 0] = 255
        return av.VideoFrame.from_ndarray((image[..., 0].copy(), palette), "pal8")
    return av.VideoFrame.from_ndarray(image, "rgb24").reformat(format=part.pix_fmt, threads=1)


def _packets(samples: list[Sample], stream) -> list[av.Packet]:
    """Muxers insist on decoding times that rise and never pass the display times, so those give way."""
    packets, tick, limit = [], stream.time_base * 1000, float("inf")
    for sample in reversed(samples):
        packet = av.Packet(len(sample.data))
        packet.update(sample.data)
        packet.stream, packet.time_base, packet.is_keyframe = stream, stream.time_base, sample.is_key
        packet.duration = round(STEP / tick)
        if sample.pts is not None:
            packet.pts = round(sample.pts / tick)
        packet.dts = limit = min(round(sample.dts / tick), limit - 1, *[packet.pts] * (packet.pts is not None))
        for kind, data in sample.side_data:
            side_data = PacketSideData(packet_sidedata_type_from_literal(kind), len(data))
            side_data.update(data)
            packet.set_sidedata(side_data)
        packets.append(packet)
    return packets[::-1]


def _with_edit_list(data: bytes, edits: list[tuple[float, float]]) -> bytes:
    """Replace the video's edit list, where the header ends the file and so may grow without moving a sample."""
    with suppress(ValueError):
        movie = data.index(b"moov", data.rindex(b"mdat"))
        place = data.index(b"elst", movie)
        size, _, version, count, length, start = struct.unpack_from(">I4sIIIi", data, place - 4)
        if version or count != 1:
            return data
        movie_rate, track_rate = (int.from_bytes(data[data.index(x, movie) + 16 :][:4]) for x in (b"mvhd", b"mdhd"))
        ticks = length * track_rate / movie_rate
        entries = b"".join(struct.pack(">IiI", int(n * length), start + int(at * ticks), 1 << 16) for at, n in edits)
        changed = bytearray(data[: place + 8] + len(edits).to_bytes(4) + entries + data[place - 4 + size :])
        for box in (b"moov", b"trak", b"edts", b"elst"):
            at = data.index(box, movie) - 4
            changed[at : at + 4] = (int.from_bytes(data[at : at + 4]) + len(changed) - len(data)).to_bytes(4)
        return bytes(changed)
    return data
