"""The boxes, centroids and masks that a `.slp` may hold beside its poses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vidlabel_data.errors import require
from vidlabel_data.interchange.formats.poses.sleap_tables import read_rows
from vidlabel_data.interchange.geometry.inset import Inset
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.spec.masks import check_mask_frame, encode_mask

KINDS = ("bboxes", "masks", "centroids")
_NEVER_READ = ("rois", "label_images")


@dataclass(slots=True)
class Drawn:
    kind: str
    video: int
    frame: int
    instance: int | None  # the row of the pose that it belongs to
    track: int | None
    shape: Any  # sleap-io's

    @property
    def category(self) -> str:
        return str(getattr(self.shape.category, "name", self.shape.category) or "")  # text in older versions

    @property
    def score(self) -> float | None:
        """None for a person's."""
        score = getattr(self.shape, "score", None)
        return None if score is None else float(score)


def read_shapes(reading: Reading, file: Any, slp: Any, videos: Sequence[Any]) -> list[Drawn]:
    found: list[Drawn] = []
    for kind in (kind for kind in KINDS if kind in file and _can_read(kind)):
        # sleap-io only looks a shape's track and instance up in these lists, so ranges give their numbers.
        tracks, instances = range(len(file["tracks_json"])), range(len(file["instances"]))
        listed = getattr(slp, f"read_{kind}")(str(reading.path), videos, tracks, instances)
        corrected = {id(x.from_predicted) for x, _, _ in listed if getattr(x, "from_predicted", None) is not None}
        count_corrected(reading, len(corrected))
        for shape, video, frame in listed:
            if min(video, frame) < 0:
                reading.leave_out(f"one of its {kind} that is on no frame")
            elif id(shape) not in corrected:
                found.append(Drawn(kind, video, frame, shape.instance, shape.track, shape))
    return found


def unread_shapes(file: Any) -> Iterator[tuple[str, int, int]]:
    """The kind, video and frame of each that is left out."""
    for kind in (*_NEVER_READ, *(kind for kind in KINDS if not _can_read(kind))):
        if kind in file and len(file[kind]):
            table = file[kind] if hasattr(file[kind], "keys") else read_rows(file[kind])
            places = zip(table["video"][:].tolist(), table["frame_idx"][:].tolist(), strict=True)
            yield from ((kind, int(video), int(frame)) for video, frame in places)


def _can_read(kind: str) -> bool:
    return hasattr(require("sleap_io", "import").LabeledFrame, kind)


def encoded(mask: Any, picture: tuple[int, int]) -> bytes:
    """A mask may be stored smaller than the picture, and for a part of it."""
    check_mask_frame(mask.width, mask.height)
    (scale_x, scale_y), (x, y) = getattr(mask, "scale", (1, 1)), getattr(mask, "offset", (0, 0))
    if not all(map(math.isfinite, (scale_x, scale_y, x, y))):
        raise ValueError("a mask's scale or offset is not a number")
    return Inset((x, y), (1 / scale_x, 1 / scale_y)).mask(encode_mask(np.asarray(mask.data)), picture)


def count_corrected(reading: Reading, count: int) -> None:
    """A prediction stays in the file beside its correction. `--corrects` counts it as replaced."""
    if not reading.options.corrects:
        reading.leave_out("prediction that a person corrected", count)
