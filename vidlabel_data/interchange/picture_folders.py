"""Registering the folders of numbered pictures that a label file is about."""

from collections.abc import Sequence
from pathlib import Path

from vidlabel_data.errors import LabelFileError, some, warn
from vidlabel_data.files.locations import picture_stamps
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.store.ingest.rates import FolderTiming, as_rate

_USUAL_FPS = 30


def picture_names(folder: Path) -> list[str]:
    """The names of a folder's pictures in natural order: frame n is the n-th."""
    if not folder.is_dir():
        raise LabelFileError(f"There is no folder of pictures at {folder}. Give the folder above it with --root.")
    return list(picture_stamps(str(folder)))


def register_pictures(
    reading: Reading,
    folders: Sequence[Path],
    *,
    fps: float | None = None,
    video_ids: Sequence[str] | None = None,
    listed: Sequence[Sequence[str]] | None = None,
) -> list[str]:
    """The video of each folder. One that the dataset has keeps its id and rate, and must hold the same pictures.

    `fps` is the file's own rate, in pictures a second. `listed` has, for each folder, the names of the pictures that
    the file lists. Those must be there, and uneven steps between numbers are then no sign of a loss.
    """
    for folder, names in zip(folders, listed, strict=True) if listed is not None else ():
        present = set(picture_names(folder))
        if missing := [name for name in names if name not in present]:
            raise reading.error(f"it lists {some(missing, 3)}, which {folder} lacks. Unpack the pictures again.")
    rate = fps or reading.options.fps
    known = {folder: reading.videos.at(folder) for folder in folders}
    timing = FolderTiming(as_rate(rate or _USUAL_FPS), may_have_gaps=listed is not None, corrects_rate=False)
    # Known folders go the same way, which costs a listing, so that labels never land on other pictures.
    wanted = dict(zip(folders, video_ids, strict=True)) if video_ids is not None else {}
    ids = reading.videos.register_folders({x: known[x] or wanted.get(x) for x in known}, timing)
    if not rate and None in known.values() and not reading.shared.get(__name__):
        reading.shared[__name__] = True
        warn(
            f"{reading.path} gives no frame rate, so its folders of pictures are taken to have {_USUAL_FPS} a second. "
            "That matters only for times and for clips by `fps`. To say otherwise, pass --fps."
        )
    for video_id in ids.values():
        reading.cover(video_id, fps=rate)
    return [ids[folder] for folder in folders]
