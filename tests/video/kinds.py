"""One small file for each kind of video that trips readers up, and tools to cut and damage files."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

from tests.videos import draw_frame, write_video
from vidlabel_data.files.hashing import hash_file
from vidlabel_data.spec.documents import FrameIndex, Rational
from vidlabel_data.video import VideoReader, probe_video, resolve_timeline


def remux(source, path, edit=lambda packets: packets, **options):
    """Copy the video's packets, as `edit` returns them, into another file."""
    with av.open(str(source)) as old, av.open(str(path), "w", options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        for packet in edit([packet for packet in old.demux(video=0) if packet.size]):
            packet.stream = stream
            new.mux(packet)
    return path


def retimed(packets, shift_frames, rate=25):
    for packet in packets:
        ticks = round(Fraction(shift_frames, rate) / packet.time_base)
        packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
    return packets


def in_decoding_order(packets):
    for number, packet in enumerate(packets):
        packet.time_base = Fraction(1, 25)
        packet.pts = packet.dts = number
        packet.duration = 1
    return packets


def with_repeats(packets):
    for number, packet in enumerate(packets):
        packet.pts = packet.dts = (number - number % 2) * 40
    return packets


def with_hidden_frame(packets):
    """Clear `show_frame` in a VP8 packet, as encoders do for their alternative reference frames."""
    data = bytearray(bytes(packets[5]))
    data[0] &= ~0x10
    packets[5].update(data)
    return packets


def with_empty_packet(packets):
    """After the second frame, add an HEVC packet that holds only an access unit delimiter."""
    empty = av.Packet(b"\0\0\0\3\x46\x01\x50")
    empty.time_base = packets[1].time_base
    empty.pts = empty.dts = (packets[1].pts + packets[2].pts) // 2
    return [*packets[:2], empty, *packets[2:]]


def written(**settings):
    return lambda path: write_video(path, **settings)


def edited(edit, suffix=".mp4", muxer=None, **settings):
    def make(path):
        source = write_video(path.with_name(f"source-{path.stem}{suffix}"), **settings)
        return remux(source, path, edit, **(muxer or {}))

    return make


def cut_bytes(**settings):
    def make(path):
        data = write_video(path, **settings).read_bytes()
        path.write_bytes(data[len(data) // 3 // 188 * 188 :])
        return path

    return make


def joined(second_size):
    def make(path):
        first = write_video(path, frames=24).read_bytes()
        path.write_bytes(first + write_video(path, frames=24, first=24, size=second_size).read_bytes())
        return path

    return make


def resized_midway(path):
    def steady(packets):
        for packet in packets[24:]:
            retimed([packet], 24)
        return packets

    return remux(joined((128, 96))(path.with_name("source-resized.ts")), path, steady)


def trimmed_at_the_end(path):
    """Shorten the edit list's one entry to 1.6 s, which leaves the later packets in the file."""
    data = bytearray(write_video(path, muxer_options={"movie_timescale": "1000"}).read_bytes())
    duration = data.rindex(b"elst") + 12
    data[duration : duration + 4] = (1600).to_bytes(4)
    path.write_bytes(data)
    return path


def two_streams(path):
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("mpeg4", rate=25, width=w, height=h) for w, h in ((96, 64), (192, 128))]
        for number in range(30):
            for stream, first in zip(streams, (0, 500), strict=True):
                image = draw_frame(first + number, (stream.codec_context.width, stream.codec_context.height))
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        for stream in streams:
            container.mux(stream.encode())
    return path


def still(path):
    Image.fromarray(draw_frame(7)).save(path)
    return path


OPEN_GOP, REFRESH = "open-gop=1", "intra-refresh=1"
UNEVEN = np.cumsum([1 + 4 * (number % 7 == 0) for number in range(60)])

FAST = {
    "b_frames.mp4": written(),
    "pyramid.mp4": written(gop=30, bframes=7, params="b-pyramid=normal:ref=5"),
    "no_b_frames.mp4": written(bframes=0),
    "short_runs.mp4": written(gop=2),
    "b_frames.mkv": written(),
    "open_gop.mp4": written(gop=10, bframes=3, params=OPEN_GOP),
    "open_gop.mkv": written(gop=10, bframes=3, params=OPEN_GOP),
    "variable_rate.mp4": written(pts=UNEVEN),
    "variable_rate.mkv": written(pts=UNEVEN),
    "fragmented.mp4": written(muxer_options={"movflags": "frag_keyframe+empty_moov"}),
    "edit_list.mp4": edited(lambda packets: retimed(packets, -17)),
    "edit_list_at_keyframe.mp4": edited(lambda packets: retimed(packets, -12)),
    "edit_list_at_end.mp4": trimmed_at_the_end,
    "resized_midway.mp4": resized_midway,
    "rotated.mp4": written(rotation=90),
    "ten_bit.mp4": written(pix_fmt="yuv420p10le"),
    "hevc.mp4": written(codec="libx265", gop=10, bframes=3),
    "hevc_layers.mp4": written(codec="libx265", bframes=3, params="temporal-layers=3"),
    "av1.mp4": written(codec="libsvtav1", gop=16),
    "vp9.mp4": written(codec="libvpx-vp9"),
    "vp9_odd.webm": written(codec="libvpx-vp9", size=(97, 65)),
    "browser.webm": written(codec="libvpx", pts=UNEVEN, muxer_options={"live": "1"}),
    "prores.mov": written(codec="prores", pix_fmt="yuv422p10le", frames=12),
    "mjpeg.mov": written(codec="mjpeg", pix_fmt="yuvj422p", frames=12),
    "two_streams.mp4": two_streams,
    "still.png": still,
    "still.jpg": still,
}
DECODED = {
    "intra_refresh.mp4": written(bframes=0, params=REFRESH),
    "intra_refresh.mkv": written(params=REFRESH),
    "interlaced.mp4": written(params="interlaced=1"),
    "made_up_pts.mp4": edited(in_decoding_order),
    "made_up_pts_open_gop.mkv": edited(in_decoding_order, gop=10, bframes=3, params=OPEN_GOP),
    "repeated_pts.mkv": edited(with_repeats, ".mkv", bframes=0),
    "no_keyframe_before_edit.mp4": edited(lambda packets: retimed(packets[4:], -7)),
    "cut_mid_gop.mkv": edited(lambda packets: packets[4:]),
    "cut_at_open_gop.mkv": edited(
        lambda packets: packets[[n for n, packet in enumerate(packets) if packet.is_keyframe][1] :],
        codec="libx265",
        gop=10,
        bframes=3,
    ),
    "hidden_frame.webm": edited(with_hidden_frame, ".webm", codec="libvpx"),
    "h264.ts": written(),
    "cut_h264.ts": cut_bytes(),
    "cut_hevc.ts": cut_bytes(codec="libx265", gop=10, bframes=3),
    "joined.ts": joined((96, 64)),
    "resized_midway.ts": joined((128, 96)),
    "mpeg2.mpg": written(codec="mpeg2video"),
    "mpeg2.mov": written(codec="mpeg2video"),
    "mpeg4_b_frames.avi": written(codec="mpeg4"),
    "h264_b_frames.avi": written(),
    "raw.h264": written(),
    "vp9.ivf": written(codec="libvpx-vp9"),
    "packet_without_picture.mp4": edited(with_empty_packet, codec="libx265", bframes=0),
    "packet_without_picture.mkv": edited(with_empty_packet, codec="libx265", bframes=0),
}
KINDS = FAST | DECODED


def packets_of(path):
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        return [
            {name: getattr(packet, name) for name in ("pts", "pos", "size", "is_keyframe", "is_discard")}
            for packet in container.demux(stream)
            if packet.size
        ]


def recorded(path):
    """Metadata and index, as this package records them."""
    metadata, index = probe_video(str(path), "clip")
    return metadata.model_copy(update={"content_hash": hash_file(str(path))}), index


def recorded_by_packets(path):
    """Metadata and index, as a tool records them that takes every packet for a frame."""
    metadata, _ = recorded(path)
    packets = packets_of(path)
    metadata = metadata.model_copy(update={"frame_count": len(packets), "extra": {}})
    pts = {packet["pts"] for packet in packets}
    if None in pts or len(pts) < len(packets):
        return metadata, None
    packets.sort(key=lambda packet: packet["pts"])
    keyframes = [number for number, packet in enumerate(packets) if packet["is_keyframe"]]
    timebase = Rational(**metadata.timebase.model_dump())
    return metadata, FrameIndex(timebase=timebase, pts=sorted(pts), keyframes=keyframes)


def reader_with(path, metadata, index, **options):
    return VideoReader(path, metadata=metadata, timeline=resolve_timeline(str(path), metadata, index), **options)
