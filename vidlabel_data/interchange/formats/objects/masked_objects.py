"""Objects that have a mask, as the two rows that each becomes."""

from collections.abc import Sequence

from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Objects, Shape, mask_row
from vidlabel_data.spec.masks import read_mask_header


def add_masked(reading: Reading, video_id: str, found: Sequence[tuple[Shape, bytes | None]]) -> None:
    """A shape without a box gets its mask's bounds."""
    for shape, mask in found:
        if mask and shape.box is None:
            shape.box = read_mask_header(mask).box
    reading.add_objects(video_id, Objects.of([shape for shape, _ in found]))
    if rows := [mask_row(shape, mask) for shape, mask in found if mask]:
        reading.add_rows(video_id, rows)
