"""The facts that a dataset records about a folder of pictures. Only the first is decoded; of the others, the header."""

import struct
from contextlib import suppress
from typing import NamedTuple

from PIL import ExifTags, Image, UnidentifiedImageError

from vidlabel_data.errors import StorageError, warn
from vidlabel_data.files.locations import open_binary
from vidlabel_data.files.picture_lists import pictures_of
from vidlabel_data.files.stamps import Stamped
from vidlabel_data.spec.documents import Rational, VideoMetadata
from vidlabel_data.spec.picture_folders import PICTURE_FOLDER
from vidlabel_data.video.faults import UnreadableError, name_video
from vidlabel_data.video.pyav.stills import probe_still
from vidlabel_data.video.resolve import NOTES_KEY

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")


class _Header(NamedTuple):
    """What all pictures of a video must have in common, in the words of an error."""

    size: str
    orientation: str
    depth: str


def probe_folder(folder: Stamped, video_id: str) -> VideoMetadata:
    """The caller adds the timing, the content hash, the sources and the time."""
    names = (pictures := pictures_of(folder)).names
    first, expected = probe_still(names[0], pictures[0]), _header(names[0], pictures[0])
    for frame, name in enumerate(names[1:], 1):
        for found, wanted in zip(_header(name, pictures[frame]), expected, strict=True):
            if found != wanted:
                raise UnreadableError(
                    f"{name!r} {found}, but {names[0]!r} {wanted}. The frames of a video must be alike: "
                    "export them again, or add the files one by one as stills."
                )
    for surprise in first.surprises:
        warn(f"The {name_video(folder, video_id)} {surprise}")
    return VideoMetadata(
        video_id=video_id,
        frame_count=len(names),
        fps=Rational(num=0, den=1),
        width=first.size[0],
        height=first.size[1],
        rotation=first.rotation,
        codec=first.codec,
        pix_fmt=first.pix_fmt,
        extra={NOTES_KEY: {"slow_reason": None, "checked": "packets", "hidden_state": False, PICTURE_FOLDER: True}},
    )


def _header(name: str, picture: Stamped) -> _Header:
    try:
        with open_binary(picture) as file, Image.open(file, formats=_FORMATS) as image:
            # Not `getexif`, which decodes a PNG, and also heeds XMP, as FFmpeg does not.
            exif = Image.Exif()
            with suppress(SyntaxError, struct.error):  # FFmpeg too passes over EXIF that it cannot read
                exif.load(image.info.get("exif", b""))
            orientation = getattr(image, "tag_v2", exif).get(ExifTags.Base.Orientation) or 1
            bits = 16 if image.mode.startswith("I") else 8
            return _Header(
                "is {}x{}".format(*image.size), f"has the EXIF orientation {orientation}", f"has {bits}-bit values"
            )
    except (UnidentifiedImageError, Image.DecompressionBombError, SyntaxError, ValueError):
        raise UnreadableError(f"{name!r} is no picture, or its header is damaged. Copy or export it again.") from None
    except OSError as error:
        if isinstance(error, StorageError):
            raise
        raise UnreadableError(f"{name!r} cannot be read ({error.strerror or error}). Copy it again.") from None
