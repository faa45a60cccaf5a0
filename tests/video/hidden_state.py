"""Files that decode cleanly from the start, but give other pictures or numbers to a reader that only seeks."""

import re
from fractions import Fraction

import av
import numpy as np

from tests.videos import draw_frame, write_video

X265 = {"codec": "libx265", "bframes": 0, "params": "open-gop=0"}
BT709 = ":colormatrix=bt709:fullrange=on"


def spliced(*parts, edit=lambda packets: None):
    """Parts of 30 frames under the first one's header. `edit` changes the list of [bytes, frame, is_keyframe]."""

    def make(path):
        sources, packets = [], []
        for number, settings in enumerate(parts):
            source = path.with_name(f"{path.stem}-{number}.mp4")
            sources.append(write_video(source, 30, first=30 * number, **{"gop": 10} | settings))
            with av.open(str(source)) as file:
                found = [x for x in file.demux(video=0) if x.size]
                packets += [[bytes(x), 30 * number + round(x.pts * x.time_base * 25), x.is_keyframe] for x in found]
        edit(packets)
        delay = max(place - frame for place, (_, frame, _) in enumerate(packets))
        with av.open(str(sources[0])) as old, av.open(str(path), "w") as new:
            stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
            for place, (data, frame, is_keyframe) in enumerate(packets):
                packet = av.Packet(data)
                packet.pts, packet.dts, packet.duration, packet.time_base = frame, place - delay, 1, Fraction(1, 25)
                packet.stream, packet.is_keyframe = stream, is_keyframe
                new.mux(packet)
        return path

    return make


def unit(data):
    return len(data).to_bytes(4) + data


def settings_only_in(place, is_slice):
    def edit(packets):
        for packet in packets[:place] + packets[place + 1 :]:
            while not is_slice(packet[0][4]):
                packet[0] = packet[0][4 + int.from_bytes(packet[0][:4]) :]

    return edit


def only_the_second_part(packets):
    """The header is then of no use, and the first packet has to stand in for it."""
    packets[:] = [[data, frame - 30, is_keyframe] for data, frame, is_keyframe in packets[30:]]
    settings_only_in(0, is_h264_slice)(packets)


def is_h264_slice(first):
    return first & 31 in (1, 5)


def swapped(place):
    def edit(packets):
        packets[place][1], packets[place + 1][1] = packets[place + 1][1], packets[place][1]

    return edit


def leading_reference(packets):
    """Give the picture after the second keyframe an order count of -2."""
    data = bytearray(packets[11][0])
    assert data[6] >> 1 & 15 == 2
    data[6] = data[6] & 0b1110_0001 | 14 << 1
    packets[11][0] = bytes(data)
    swapped(10)(packets)


def end_of_sequence(packets):
    second_keyframe = [place for place, packet in enumerate(packets) if packet[2]][1]
    packets[second_keyframe - 1][0] += unit(b"\x48\x01")


def inserted(data):
    def edit(packets):
        packets[15:] = [[data, 15, False], *([content, frame + 1, key] for content, frame, key in packets[15:])]

    return edit


def two_in_one(packets):
    packets[14][0] += packets.pop(15)[0]


def jpeg_tables_only_in(*places):
    def edit(packets):
        for place, packet in enumerate(packets):
            start = packet[0].index(b"\xff\xdb")
            if place not in places:
                packet[0] = (
                    packet[0][:start] + packet[0][start + 2 + int.from_bytes(packet[0][start + 2 : start + 4]) :]
                )

    return edit


def with_palette(path):
    palette = np.random.default_rng(0).integers(1, 256, (256, 4), np.uint8)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("rawvideo", 25, width=96, height=64, pix_fmt="pal8")
        for number in range(12):
            file.mux(stream.encode(av.VideoFrame.from_ndarray((draw_frame(number)[..., 0].copy(), palette), "pal8")))
    return path


def old_x264(path):
    """FFmpeg decodes lossless H.264 differently if the first packet names a build below 151."""
    write_video(path, 30, gop=10, pix_fmt="yuv444p", params="cabac=0:qp=0", options={"preset": "slow"})
    path.write_bytes(re.sub(rb"x264 - core \d{3}", b"x264 - core 148", path.read_bytes()))
    return path


def named_xvid(place):
    """FFmpeg then switches to Xvid's transform."""

    def edit(packets):
        packets[place][0] = b"\0\0\1\xb2XviD0046" + packets[place][0]

    return edit


def x264(params, bframes=0):
    return {"bframes": bframes, "params": f"repeat-headers=1:{params}"}


def tag_bt709(stream):
    stream.codec_context.colorspace = stream.codec_context.color_primaries = stream.codec_context.color_trc = 1


AV1 = {"codec": "libsvtav1"}
MPEG4 = {"codec": "mpeg4", "bframes": 0, "options": {"flags": "+bitexact"}}
OTHER_PPS = (x264("cabac=0"), x264("cabac=0:chroma-qp-offset=6"))
STAY_FAST = {
    "old_x264.mp4": old_x264,
    "sets_at_each_keyframe.mp4": spliced(*OTHER_PPS),
    "sets_in_first_packet.mp4": spliced(*OTHER_PPS, edit=only_the_second_part),
    "tagged_second.mp4": spliced(x264(""), x264(BT709)),
    "av1_tagged_second.mp4": spliced(AV1, AV1 | {"prepare": tag_bt709}),
    "xvid_in_first_packet.mkv": spliced(MPEG4, edit=named_xvid(0)),
}
NEED_A_DECODE = {
    "palette.mov": with_palette,
    "grey.mov": lambda path: write_video(path, 12, codec="rawvideo", pix_fmt="gray"),
    "sets_once.mp4": spliced(*OTHER_PPS, edit=settings_only_in(30, is_h264_slice)),
    "hevc_sets_once.mp4": spliced(
        X265,
        X265 | {"params": "open-gop=0:cbqpoffs=6:repeat-headers=1"},
        edit=settings_only_in(30, lambda first: first >> 1 < 32),
    ),
    "xvid_midway.mkv": spliced(MPEG4, edit=named_xvid(10)),
    "tagged_first.mp4": spliced(x264(BT709), x264("")),
    "tagged_while_pictures_wait.mkv": spliced(x264("", bframes=2), x264(BT709, bframes=2)),
    "fields_first.ts": spliced(X265 | {"params": "interlace=tff"}, X265 | {"params": "repeat-headers=1"}),
    "jpeg_tables_once.mov": spliced({"codec": "mjpeg", "pix_fmt": "yuvj420p"}, edit=jpeg_tables_only_in(0, 15)),
    "h264_delimiter.mkv": spliced({"bframes": 0}, edit=inserted(unit(b"\x09\x30"))),
    "tagged_second.ts": spliced(x264(""), x264(BT709)),
    "leading_reference.mp4": spliced({"bframes": 1, "params": "b-adapt=1:b-bias=-90"}, edit=leading_reference),
    "late_keyframe.webm": spliced({"codec": "libvpx-vp9"}, edit=swapped(10)),
    "swapped_b_frames.mp4": spliced({"bframes": 2, "params": "b-pyramid=none"}, edit=swapped(12)),
    "end_of_sequence.mp4": spliced({"codec": "libx265", "gop": 12, "bframes": 3}, edit=end_of_sequence),
    "filler.mp4": spliced(X265, edit=inserted(unit(b"\x46\x01\x50") + unit(b"\x4c\x01" + b"\xff" * 200 + b"\x80"))),
    "uncoded.mkv": spliced(MPEG4, edit=inserted(b"\0\0\1\xb2" + b"camera 1 " * 4 + b"\0\0\1\xb6\x57\xcf")),
    "av1_metadata.mkv": spliced(AV1, edit=inserted(b"\x2a\x06\x01\x01\x00\x01\x00\x80")),
    "two_in_one.mkv": spliced({"bframes": 0}, edit=two_in_one),
}
HIDDEN_STATE = STAY_FAST | NEED_A_DECODE
