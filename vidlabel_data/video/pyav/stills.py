"""One picture file's bytes to its pixels: the same that it has as a video of one frame, without a demuxer's cost."""

import re
from contextlib import suppress
from typing import Any, NamedTuple, cast

import av

from vidlabel_data.limits import PICTURE_PIXELS
from vidlabel_data.video.faults import UnreadableError
from vidlabel_data.video.pyav.demuxer import Demuxer, decoder_options, new_packet
from vidlabel_data.video.pyav.display import rotation_of, surprises
from vidlabel_data.video.pyav.picture import Picture

# By content, since many a `.jpg` is a PNG.
_CODECS = re.compile(
    rb"(?P<mjpeg>\xff\xd8)|(?P<png>\x89PNG)|(?P<bmp>BM)|(?P<tiff>II\*\0|MM\0\*)|(?P<webp>RIFF....WEBP)", re.DOTALL
)


class Still(NamedTuple):
    size: tuple[int, int]  # as stored
    rotation: int
    codec: str
    pix_fmt: str
    surprises: list[str]


def decode_still(data: bytes) -> Picture | None:
    """The stored picture, not rotated; None if it is damaged."""
    return None if (frame := _decoded(data)) is None else Picture(frame)


def probe_still(name: str, location: str) -> Still:
    try:
        with Demuxer(location) as demuxer:
            if (frame := _decoded(demuxer.read(0, demuxer.size))) is not None:
                size, found = (frame.width, frame.height), surprises(frame, demuxer)
                return Still(size, rotation_of(frame), demuxer.codec, frame.format.name, found)
    except UnreadableError as error:
        raise UnreadableError(f"{name!r} is no usable picture: {error}") from None
    raise UnreadableError(
        f"{name!r} is damaged, cut off, or has over {PICTURE_PIXELS.most:,} pixels. Copy or export it again."
    )


def _decoded(data: bytes) -> av.VideoFrame | None:
    if (mark := _CODECS.match(data)) is None:
        return None
    # A new decoder each time: one that is kept would lend a damaged picture the tables of the last.
    decoder = cast(Any, av.CodecContext.create(codec := str(mark.lastgroup), "r"))
    decoder.thread_count, decoder.options = 1, decoder_options(codec)
    with suppress(av.FFmpegError):
        for frame in decoder.decode(new_packet(data)):
            return None if frame.is_corrupt else cast(av.VideoFrame, frame)
    return None
