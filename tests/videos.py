"""Small videos whose pictures say which frame they are, and a plain decode to compare with."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from vidlabel_data.versions import AV_OPEN_OPTIONS

_ROWS, _COLUMNS = 2, 6  # twelve black or white cells in the upper half hold the number's bits


def draw_frame(number, size=(96, 64)):
    """RGB (H, W, 3): `number` (below 4096) in the upper half, drifting colours in the lower."""
    width, height = size
    y, x = np.mgrid[:height, :width]
    waves = [np.sin((x + 2 * number) / 7), np.sin((y + number) / 5), np.sin((x + y - number) / 9)]
    image = (128 + 90 * np.stack(waves, axis=-1)).astype(np.uint8)
    upper = height // 2
    cell = (y[:upper] * _ROWS // upper) * _COLUMNS + x[:upper] * _COLUMNS // width
    image[:upper] = np.where(number >> cell & 1, 235, 20)[..., None]
    return image


def frame_number(image):
    """The number that `draw_frame` put into an (H, W, 3) image, which may have been resized since."""
    image = np.asarray(image)
    height, width = image.shape[:2]
    number = 0
    for cell in range(_ROWS * _COLUMNS):
        row, column = divmod(cell, _COLUMNS)
        middle = image[int((row + 0.5) * height / 2 / _ROWS), int((column + 0.5) * width / _COLUMNS)]
        number |= int(middle.mean() > 128) << cell
    return number


def write_video(
    path,
    frames=60,
    size=(96, 64),
    codec="libx264",
    gop=12,
    bframes=2,
    rate=25,
    *,
    first=0,
    pts=None,
    pix_fmt="yuv420p",
    rotation=0,
    params="",
    options=None,
    format=None,
    muxer_options=None,
    draw=draw_frame,
    prepare=None,
):
    """Write frames numbered from `first`, with a keyframe exactly every `gop`, and return the path.

    `pts` are in frames: gaps make a variable rate. `size` is the stored size, and `rotation` turns it
    clockwise for display. `params` go to x264 or x265, `options` to any encoder. `draw(number, size)` makes
    each RGB picture, and `prepare(stream)` may change the stream before it is opened.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format=format, options=muxer_options) as container:
        settings = _encoder_options(codec, gop, bframes, params) | (options or {})
        stream = container.add_stream(codec, rate=Fraction(rate), options=settings)
        encoder = stream.codec_context
        encoder.width, encoder.height = size
        encoder.pix_fmt, encoder.thread_count = pix_fmt, 1
        if rotation:
            stream.set_display_rotation(-rotation)
        if prepare:
            prepare(stream)
        for position in range(frames):
            frame = av.VideoFrame.from_ndarray(draw(first + position, size), format="rgb24")
            frame = frame.reformat(format=pix_fmt, threads=1)
            frame.pts = position if pts is None else int(pts[position])
            frame.time_base = 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _encoder_options(codec, gop, bframes, params):
    fixed = f"keyint={gop}:min-keyint={gop}:scenecut=0:bframes={bframes}:b-adapt=0"
    if codec == "libx264":
        return {"preset": "veryfast", "crf": "18", "x264-params": f"{fixed}:{params}"}
    if codec == "libx265":
        quiet = "log-level=none:pools=none:frame-threads=1"
        return {"preset": "veryfast", "x265-params": f"{fixed}:{quiet}:{params}"}
    if codec.startswith("libvpx"):
        return {"g": str(gop), "keyint_min": str(gop), "cpu-used": "5", "b": "300k"}
    if codec == "libsvtav1":
        return {"g": str(gop), "preset": "12", "svtav1-params": "lp=1"}
    if codec in ("mpeg4", "mpeg2video", "mpeg1video"):
        return {"g": str(gop), "bf": str(bframes), "sc_threshold": "1000000000", "b": "600k"}
    return {}


def decode_all(path):
    """(n, H, W, 3): a plain sequential decode of the first video stream, turned for display."""
    images = []
    with av.open(str(path), **AV_OPEN_OPTIONS) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        size = None
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:  # as players do at the start of a stream that was cut
                continue
            for frame in frames:
                size = size or {"width": frame.width, "height": frame.height}
                image = frame.reformat(format="rgb24", threads=1, **size).to_ndarray()
                images.append(np.rot90(image, round(frame.rotation / 90)))
    return np.stack(images)
