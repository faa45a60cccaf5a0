"""The pictures that a label file carries in the place of its videos.

They are few and far between, so each becomes a video of one frame: no clip can then join two that are no neighbours.
"""

import io
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vidlabel_data.errors import LabelFileError, VideoError
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.limits import check_fits_in_memory
from vidlabel_data.store import Transaction
from vidlabel_data.store.video_ids import default_id

_NAME_LENGTH = 150  # which leaves room in an id for a frame number and a hash


def register_packed_pictures(
    reading: Reading, name: str, pictures: Iterable[tuple[int, bytes | NDArray[Any]]]
) -> dict[int, str]:
    """The video of each picture, by its frame number in the absent video `name`.

    A picture is the content of a PNG or JPEG file, or uint8 gray or RGB (height, width[, channels]). It is written
    into the dataset with the rest of the import, or not at all.
    """
    file_name, found = PureWindowsPath(name).name, dict[int, str]()
    stem = default_id(file_name)[-_NAME_LENGTH:]

    def register(change: Transaction, _: object) -> list[str]:
        held = 0
        for frame, picture in pictures:
            content = picture if isinstance(picture, bytes) else _as_png(reading, picture)
            held += len(content)
            check_fits_in_memory(held, f"{reading.path}: its pictures", "Export it in parts.", LabelFileError)
            try:
                found[int(frame)] = change.keep_picture(content, f"{stem}_{frame:06}")
            except VideoError as error:
                raise reading.error(
                    f"frame {frame} of {file_name!r} cannot be used. {error} Export it again."
                ) from None
        return list(found.values())

    reading.videos.add(register)
    for frame, video_id in found.items():
        reading.cover(video_id)
        reading.attributes.setdefault(video_id, {}).update(source_video=file_name, source_frame=frame)
    return found


def _as_png(reading: Reading, pixels: NDArray[Any]) -> bytes:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or not pixels.size:
        raise reading.error(f"it holds a picture of {pixels.dtype} {pixels.shape}. Export it with PNG pictures.")
    Image.fromarray(pixels).save(content := io.BytesIO(), "png", compress_level=1)
    return content.getvalue()
