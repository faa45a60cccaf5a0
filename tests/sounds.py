"""Small videos with sound, and a plain sequential decode of that sound to compare with."""

from fractions import Fraction

import av
import numpy as np

from tests.videos import draw_frame
from vidlabel_data.versions import AV_OPEN_OPTIONS

FPS = 5
# Without them, AAC's decoder makes up noise, which depends on where it began.
_OPTIONS = {
    "aac": {"aac_pns": "0", "aac_coder": "fast"},
    "vorbis": {"strict": "-2"},
    "libopus": {"compression_level": "0"},
}


def wave(times, channel=0):
    """A warble that never repeats, so that any shift shows. Each channel has its own."""
    pitch = 900 + 170 * channel
    return 0.2 * np.sin(2 * np.pi * (pitch * times + 4 * times**2 + 40 * np.sin(2.3 * times)))


def write_with_sound(
    path,
    codec="aac",
    seconds=3,
    *,
    rate=48000,
    layout="stereo",
    heard=None,
    first_frame=0,
    edit=None,
    options=None,
    size=(48, 32),
    draw=draw_frame,
):
    """`heard` is the sound's (start, end) in seconds. `edit(packet, seconds)` gives a packet to store, or None."""
    start, end = heard or (0, seconds)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        is_webm, is_avi = path.suffix == ".webm", path.suffix == ".avi"
        name = "libvpx" if is_webm else "mpeg4" if is_avi else "libx264"
        picture = container.add_stream(name, rate=FPS, options={"g": "10", "threads": "1"})
        picture.width, picture.height, picture.pix_fmt = *size, "yuv420p"
        sound = container.add_stream(codec, rate, _OPTIONS.get(codec) if options is None else options, layout=layout)
        sound.codec_context.thread_count = 1
        container.start_encoding()
        packets = []
        for number in range(round(seconds * FPS)):
            frame = av.VideoFrame.from_ndarray(draw(number, size), format="rgb24")
            frame.pts, frame.time_base = first_frame + number, Fraction(1, FPS)
            packets += picture.encode(frame)
        packets += picture.encode()
        numbers = np.arange(round(start * rate), round(end * rate))
        values = np.stack([wave(numbers / rate, x) for x in range(sound.layout.nb_channels)]).astype(np.float32)
        for at in range(0, len(numbers), 2048):
            frame = av.AudioFrame.from_ndarray(values[:, at : at + 2048].copy(), "fltp", layout)
            frame.sample_rate, frame.pts, frame.time_base = rate, int(numbers[at]), Fraction(1, rate)
            packets += [edit(x, float(x.pts * x.time_base)) if edit else x for x in sound.encode(frame)]
        packets += [edit(x, float(x.pts * x.time_base)) if edit else x for x in sound.encode()]
        container.mux(sorted((x for x in packets if x is not None), key=lambda x: x.dts * x.time_base))
    return path


def hear_all(path, rate=16000, channels=1):
    """The whole track through one decoder and one resampler, with silence in gaps of over 15 ms.

    Also when it starts, in seconds from the first picture.
    """
    with av.open(str(path), **AV_OPEN_OPTIONS) as container:
        container.streams.video[0].thread_count = 1
        origin = next(container.decode(video=0)).time
    with av.open(str(path), **AV_OPEN_OPTIONS) as container:
        resampler = av.AudioResampler("fltp", {1: "mono", 2: "stereo", 6: "5.1"}[channels], rate, threads=1)
        parts, start, count = [], None, 0
        for frame in container.decode(audio=0):
            start = frame.time if start is None else start
            frames = [frame]
            if (gap := round((frame.time - start) * frame.sample_rate) - count) > 0.015 * frame.sample_rate:
                frames.insert(0, silence := av.AudioFrame(frame.format.name, frame.layout, gap))
                silence.sample_rate, silence.time_base = frame.sample_rate, frame.time_base
                for plane in silence.planes:
                    plane.update(bytes(plane.buffer_size))
            for each in frames:
                each.pts, count = None, count + each.samples
                parts += [x.to_ndarray() for x in resampler.resample(each)]
        parts += [x.to_ndarray() for x in resampler.resample(None)]
    return np.concatenate(parts, axis=1), start - origin


def cut(heard, start_s, count, rate=16000):
    """`count` samples of what `hear_all` gave."""
    sound, begins_s = heard
    numbers = round((start_s - begins_s) * rate) + np.arange(count)
    return np.where((numbers >= 0) & (numbers < sound.shape[1]), sound[:, numbers.clip(0, sound.shape[1] - 1)], 0)
