"""Labels on a crop that the file itself states."""

from collections.abc import Sequence

from vidlabel_data.interchange.geometry.inset import Inset
from vidlabel_data.interchange.reading import Reading


def set_crop(reading: Reading, video_id: str, corner: Sequence[float]) -> None:
    """Count the rows that follow from this corner of the video."""
    x, y, scale = float(corner[0]), float(corner[1]), reading.options.scale
    if reading.options.offset is not None:
        return
    if scale is not None and (x or y):  # the option takes the place of the whole inset, corner included
        raise reading.error(
            f"it labels a crop at {x:g},{y:g}. With --scale, give that corner in the video's pixels: "
            f"--offset {x * scale:g},{y * scale:g}."
        )
    reading.summary.note(f"Labels on a crop were moved by its corner, {x:g},{y:g}.")
    reading.set_inset(video_id, Inset((x, y)))
