"""Benchmarks that ship as folders of pictures: finding the folders, and the video and frame of each picture."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from vidlabel_data.errors import some
from vidlabel_data.interchange.footage.picture_folders import picture_names, register_available_pictures
from vidlabel_data.interchange.footage.pictures import FRAMES_FROM_NAMES
from vidlabel_data.interchange.footage.videos import frame_in_name
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.spec.picture_folders import is_picture_folder


def videos_of(
    reading: Reading,
    names: Sequence[str],
    folders: Sequence[Path | None],
    searched: Sequence[Path],
    listed: Sequence[Sequence[str]] | None = None,
) -> list[str | None]:
    """Each sequence's folder as a video, or without one the dataset's video of that name. None if it is left out."""
    if reading.options.video:
        return reading.several_videos([[name] for name in names])
    found = {at: reading.videos.find(name) for at, name in enumerate(names) if folders[at] is None}
    reading.skip_missing([names[at] for at, video_id in found.items() if video_id is None], searched)
    present = {at: folder for at, folder in enumerate(folders) if folder}
    pictures = None if listed is None else [listed[at] for at in present]
    found |= zip(present, register_available_pictures(reading, list(present.values()), listed=pictures), strict=True)
    return [found[at] for at in range(len(names))]


def pictures_of(reading: Reading, video_id: str) -> list[str]:
    """The name of each frame, if the video is a folder of pictures on this machine."""
    video = reading.videos.metadata(video_id)
    folders = [Path(source.uri) for source in video.sources] if is_picture_folder(video) else []
    listings = (picture_names(folder) for folder in folders if folder.is_dir())
    return next((names for names in listings if len(names) == video.frame_count), [])


def frames_named(reading: Reading, video_id: str, files: Sequence[str], all_files: Sequence[str]) -> list[int]:
    """The frame of each file that is named like its picture. `all_files` are the sequence's, as far as is known.

    A video file holds either just those, or every frame of the recording, which the names count.
    """
    known = pictures_of(reading, video_id)
    if not known and len(all_files) == reading.videos.length(video_id):
        known = list(all_files)
    frame_of = {PureWindowsPath(name).stem: at for at, name in enumerate(known)}
    if known:
        frames = [frame_of.get(PureWindowsPath(file).stem) for file in files]
    else:
        frames = [frame_in_name(file) for file in files]
        reading.summary.note(FRAMES_FROM_NAMES)
    if lost := [file for file, frame in zip(files, frames, strict=True) if frame is None]:
        raise reading.error(f"the video {video_id!r} has no picture for {some(lost, 3)}. Unpack the pictures again.")
    return [frame for frame in frames if frame is not None]
