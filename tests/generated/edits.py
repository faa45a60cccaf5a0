"""What cutters, muxers and cameras do to an encoder's packets. Each edit changes the list in place, at packet `at`."""

import re
from dataclasses import dataclass, field, replace

STEP = 40  # milliseconds from one frame to the next
_H264, _HEVC, _VP8, _VP9, _AV1, _MPEG4 = "libx264", "libx265", "libvpx", "libvpx-vp9", "libsvtav1", "mpeg4"
_START = b"\0\0\0\1"
_HEVC_DELIMITER = _START + b"\x46\x01\x50"
_WITHOUT_A_PICTURE = {
    _H264: _START + b"\x09\xf0" + _START + b"\x0c" + b"\xff" * 150 + b"\x80",
    _HEVC: _HEVC_DELIMITER + _START + b"\x4c\x01" + b"\xff" * 150 + b"\x80",
    _AV1: b"\x12\x00\x2a\x06\x01\x01\x00\x01\x00\x80",
    _MPEG4: b"\0\0\1\xb2" + b"camera 1 " * 4 + b"\0\0\1\xb6\x57\xcf",
}
_HEADERS = {
    _MPEG4: b"\0\0\1\xb0.*?(?=\0\0\1[\xb3\xb6])",
    "mpeg2video": b"\0\0\1\xb3.*?(?=\0\0\1\xb8)",
    "mjpeg": b"\xff\xdb.*?(?=\xff[\xc0\xc4])",
    _AV1: b"(?<=^\x12\0)\n(?:\n.{10}|\x0b.{11}|\x0c.{12}|\r.{13}|\x0e.{14})",
}


@dataclass
class Sample:
    codec: str
    data: bytes
    pts: int | None
    dts: int
    is_key: bool
    side_data: list = field(default_factory=list)


EDITS = {}
"""Name -> the function, and the codecs that it is for. None are named if it is for all."""
LOSING = {"drop_packet", "repeat_packet", "splice", "truncate_packet"}
"""After these, pictures may lack what they refer to, whether or not the decoder says so."""


def edit(*codecs):
    def register(function):
        EDITS[function.__name__] = function, codecs
        return function

    return register


def shift(samples, milliseconds):
    for sample in samples:
        sample.dts += milliseconds
        if sample.pts is not None:
            sample.pts += milliseconds


def _next_key(samples, at):
    """The first keyframe from `at` on, or else the last one before it."""
    keys = [place for place, sample in enumerate(samples) if sample.is_key] or [0]
    return next((place for place in keys if place >= at), keys[-1])


def _insert(samples, at, data):
    shift(samples[at:], STEP)
    pts = max(sample.pts or 0 for sample in samples[: max(at, 1)]) + STEP
    samples.insert(at, Sample(samples[at].codec, data, pts, samples[at].dts - STEP, False))


def _units(sample):
    """(type, bytes with the start code) of each H.264 or HEVC unit."""
    units = [unit for unit in re.split(b"\0?\0\0\1", sample.data) if unit]
    return [(unit[0] & 31 if sample.codec == _H264 else unit[0] >> 1, _START + unit) for unit in units]


def _parameter_sets(sample):
    return [unit for kind, unit in _units(sample) if kind in ((7, 8) if sample.codec == _H264 else (32, 33, 34))]


def _take_parameter_sets(sample):
    sets = _parameter_sets(sample)
    sample.data = b"".join(unit for _, unit in _units(sample) if unit not in sets)
    return b"".join(sets)


def without_reorder_depth(data):
    """H.264 as many cameras write it: the SPS does not say how far pictures are reordered, so decoders guess."""

    def shorten(match):
        payload = match[1].replace(b"\0\0\3", b"\0\0")
        bits = f"{int.from_bytes(payload):0{8 * len(payload)}b}"
        number = "(?:1|01.|001..|0001...|00001....)"
        # x264 ends with four set flags and fields, one range of motion twice, two depths, and the stop bit.
        bits = re.sub(rf"1111(0001...)\1{number}{number}10*$", "01", bits)
        bits += "0" * (-len(bits) % 8)
        payload = int(bits, 2).to_bytes(len(bits) // 8)
        return b"\0\0\1\x67" + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", payload)

    return re.sub(b"(?s)\0\0\1\x67(.+?)(?=\0?\0\0\1)", shorten, data)


# Cuts


@edit()
def cut_anywhere(samples, at):
    del samples[: at // 2]


@edit()
def cut_at_keyframe(samples, at):
    del samples[: _next_key(samples, at // 2)]


@edit()
def cut_end(samples, at):
    del samples[max(at, 2) :]


@edit()
def start_before_zero(samples, at):
    """An MP4 hides those frames with an edit list."""
    shift(samples, -STEP * (at // 2) - at % 2 * STEP // 2)


@edit()
def splice(samples, at):
    del samples[max(1, at // 2) : _next_key(samples, at)]


@edit()
def drop_packet(samples, at):
    del samples[at]


@edit()
def repeat_packet(samples, at):
    _insert(samples, at, samples[at - 1].data)


@edit()
def truncate_packet(samples, at):
    samples[at].data = samples[at].data[: len(samples[at].data) // 2 + 1]


# Clocks and flags


@edit()
def repeat_time(samples, at):
    samples[at].pts = samples[at - 1].pts


@edit()
def swap_times(samples, at):
    samples[at].pts, samples[at - 1].pts = samples[at - 1].pts, samples[at].pts


@edit()
def swap_times_after_keyframe(samples, at):
    swap_times(samples, _next_key(samples[:-1], at) + 1)


@edit()
def swap_times_before_keyframe(samples, at):
    swap_times(samples, _next_key(samples, at))


@edit()
def stray_time(samples, at):
    """One picture is stamped far from its neighbours."""
    samples[at].pts = samples[at // 3 if at % 2 else -1].dts + STEP // 2


@edit()
def gap(samples, at):
    shift(samples[_next_key(samples, at) :], 3000)


@edit()
def uneven_rate(samples, at):
    for sample in samples:
        sample.dts += sample.dts // (STEP * 3) * at
        if sample.pts is not None:
            sample.pts += sample.pts // (STEP * 3) * at


@edit()
def restart_clock(samples, at):
    """An odd `at` puts the new times between the old ones."""
    key = _next_key(samples, at)
    shift(samples[key:], samples[0].dts - samples[key].dts + at % 2 * STEP // 2)


@edit()
def wrap_clock(samples, at):
    """MPEG's clock has 33 bits and 90 ticks to the millisecond."""
    shift(samples, (1 << 33) // 90 // STEP * STEP - at * STEP)


@edit()
def times_in_decoding_order(samples, at):
    for sample in samples[_next_key(samples, at) * (at % 2) :]:
        sample.pts = sample.dts + 3 * STEP


@edit()
def missing_times(samples, at):
    for sample in samples[at::3]:
        sample.pts = None


@edit()
def false_keyframe(samples, at):
    samples[at].is_key = True


@edit()
def all_flagged_as_keyframes(samples, at):
    for sample in samples:
        sample.is_key = True


@edit()
def unflagged_keyframe(samples, at):
    samples[_next_key(samples, at)].is_key = False


# The bitstream


@edit(*_WITHOUT_A_PICTURE)
def packet_without_picture(samples, at):
    _insert(samples, at, _WITHOUT_A_PICTURE[samples[at].codec])


@edit(_H264, _HEVC, _AV1, _MPEG4)
def two_pictures_in_a_packet(samples, at):
    samples[at - 1].data += samples[at].data
    del samples[at]


@edit(_H264, _HEVC)
def parameter_sets_once(samples, at):
    in_force = None
    for sample in samples:
        sets = _parameter_sets(sample)
        if sets and sets == in_force:
            _take_parameter_sets(sample)
        in_force = sets or in_force


@edit(*_HEADERS)
def headers_once(samples, at):
    """Sequence headers, or JPEG's tables, are sent only when they change."""
    in_force = None
    for sample in samples:
        if header := re.search(_HEADERS[sample.codec], sample.data, re.DOTALL):
            if header[0] == in_force:
                sample.data = sample.data.replace(header[0], b"", 1)
            in_force = header[0]


@edit(_H264, _HEVC)
def parameter_sets_apart(samples, at):
    """They get a packet of their own, or end the packet before their keyframe."""
    taken = {place: _take_parameter_sets(sample) for place, sample in enumerate(samples) if place}
    for place, sets in reversed(taken.items()):
        if sets and at % 2:
            samples[place - 1].data += sets
        elif sets:
            samples.insert(place, replace(samples[place], data=sets, is_key=False, side_data=[]))
            shift(samples[place + 1 :], STEP)


@edit(_H264, _HEVC)
def end_of_sequence(samples, at):
    if key := _next_key(samples, at):
        samples[key - 1].data += _START + (b"\x0a" if samples[key].codec == _H264 else b"\x48\x01")


@edit(_H264, _HEVC)
def without_messages(samples, at):
    """No SEI units, and so no recovery points."""
    for sample in samples:
        messages = (6,) if sample.codec == _H264 else (39, 40)
        sample.data = b"".join(unit for kind, unit in _units(sample) if kind not in messages)


@edit(_H264)
def old_x264(samples, at):
    """The decoder imitates the bugs of the build that a packet names."""
    samples[0].data = re.sub(rb"x264 - core \d{3}", b"x264 - core %03d" % (148 if at % 2 else 40), samples[0].data)


@edit(_MPEG4)
def other_encoder(samples, at):
    """Here too the decoder imitates bugs. Only the first packet names the encoder."""
    for sample in samples:
        sample.data = re.sub(b"\0\0\1\xb2Lavc[0-9.]+", b"", sample.data)
    name = (b"XviD0001", b"DivX503b1393p", b"DivX400b100")[at % 3]
    samples[0].data = samples[0].data.replace(b"\0\0\1\xb6", b"\0\0\1\xb2" + name + b"\0\0\1\xb6", 1)


@edit(_HEVC)
def broken_link(samples, at):
    """An open keyframe becomes a splice point: CRA to BLA."""
    key = samples[_next_key(samples, at)]
    key.data = key.data.replace(b"\0\0\1\x2a\x01", b"\0\0\1\x20\x01")


@edit(_HEVC)
def discard_prior_pictures(samples, at):
    """Sets `no_output_of_prior_pics_flag`: pictures that wait in the decoder are never shown."""
    key = samples[_next_key(samples, at)]
    key.data = re.sub(b"(?s)(\0\0\1[\x20-\x2a]\x01)(.)", lambda x: x[1] + bytes([x[2][0] | 0x40]), key.data)


@edit(_VP8)
def hidden_frame(samples, at):
    samples[at].data = bytes([samples[at].data[0] & ~0x10]) + samples[at].data[1:]


@edit(_VP9)
def show_existing_frame(samples, at):
    if samples[0].data[0] & 0x30 == 0:  # profile 0
        _insert(samples, at, bytes([0x88 | at % 3]))
