"""Registering the folders of numbered pictures that a label file is about."""

import os
from collections.abc import Sequence
from pathlib import Path

from vidlabel_data.errors import LabelFileError, VideoError, some, warn
from vidlabel_data.files.locations import picture_stamps
from vidlabel_data.interchange.finding import with_advice_to_skip
from vidlabel_data.interchange.footage.facts import rate_problem
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.store import verify_video
from vidlabel_data.store.ingest.rates import FolderTiming, as_rate

_USUAL_FPS = 30
_HAS_WARNED = "warned of the rate of pictures"


def picture_names(folder: Path) -> list[str]:
    """The names of a folder's pictures in natural order: frame n is the n-th."""
    if not folder.is_dir():
        raise LabelFileError(f"There is no folder of pictures at {folder}. Give the folder above it with --root.")
    return list(picture_stamps(str(folder)))


def frames_by_name(folder: Path) -> dict[str, int]:
    return {name: frame for frame, name in enumerate(picture_names(folder))}


def register_pictures(
    reading: Reading,
    folders: Sequence[Path],
    *,
    fps: float | None = None,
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
    rate, videos = fps or reading.options.fps, reading.videos
    ids = {folder: videos.at(folder) for folder in folders}
    new = [folder for folder, video_id in ids.items() if video_id is None]
    for folder, video_id in ids.items():
        if video_id is not None:
            verify_video(os.path.realpath(folder), videos.metadata(video_id))
    if new:
        timing = FolderTiming(as_rate(rate or _USUAL_FPS), may_have_gaps=listed is not None, corrects_rate=False)
        added = videos.add(lambda change, progress: change.register_picture_folders(new, None, timing, progress))
        ids |= dict(zip(new, added, strict=True))
        if not rate:
            _warn_of_usual_rate(reading)
    for video_id in map(str, ids.values()):
        reading.cover(video_id, fps=fps)
        if not fps:
            _check_fps_was_taken(reading, video_id)
    return [str(ids[folder]) for folder in folders]


def register_available_pictures(
    reading: Reading,
    folders: Sequence[Path],
    *,
    fps: float | None = None,
    listed: Sequence[Sequence[str]] | None = None,
) -> list[str | None]:
    """`register_pictures`, but under `--skip-unreadable` a damaged folder gets None, and is counted.

    Halving finds those while the others are still read in parallel.
    """
    try:
        return list(register_pictures(reading, folders, fps=fps, listed=listed))
    except VideoError as error:
        if not reading.options.skip_unreadable:
            raise with_advice_to_skip(error) from None
        if len(folders) == 1:
            reading.skip([str(folders[0])], "damaged", [str(error)])
            return [None]
    return [
        video_id
        for half in (slice(len(folders) // 2), slice(len(folders) // 2, None))
        for video_id in register_available_pictures(reading, folders[half], fps=fps, listed=listed and listed[half])
    ]


def _check_fps_was_taken(reading: Reading, video_id: str) -> None:
    wanted = reading.options.fps
    if wanted and rate_problem(video := reading.videos.metadata(video_id), wanted):
        reading.doubt(
            "folders that keep their frame rate",
            f"{video_id!r} keeps {float(video.fps):g} frames a second, since --fps is only for new folders. "
            "To change that, add the folder again with add-video --fps.",
        )


def _warn_of_usual_rate(reading: Reading) -> None:
    if not reading.shared.get(_HAS_WARNED):
        reading.shared[_HAS_WARNED] = True
        warn(
            f"{reading.path} gives no frame rate, nor does --fps, so folders of pictures get {_USUAL_FPS} a second. "
            "Only times depend on that. To correct it, add the folders again with add-video --fps."
        )
