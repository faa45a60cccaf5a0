"""Formats that label pictures one by one: which frame of which video each picture is."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from vidlabel_data.errors import some
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.videos import frame_in_name


class LabelledImage(NamedTuple):
    file: str
    size: tuple[int, int] | None
    sequence: str | None  # the recording that it was taken from
    frame: int | None


def place_pictures(
    reading: Reading, pictures: Sequence[LabelledImage], folders: Sequence[Path]
) -> list[tuple[str, int] | None]:
    """The (video, frame) of each picture; None for one that `--video` rules out.

    A picture goes to its recording if the dataset has that. Otherwise its file becomes a video of one frame.
    """
    sequences = list(dict.fromkeys(picture.sequence or "" for picture in pictures))
    places: dict[LabelledImage, tuple[str, int] | None] = {}
    if reading.options.video and pictures:
        video_of = dict(zip(sequences, reading.several_videos([[name] for name in sequences]), strict=True))
        for picture in pictures:
            video_id = video_of[picture.sequence or ""]
            places[picture] = (video_id, _frame_of(reading, picture, video_id)) if video_id else None
        _check_one_series(reading, {picture: place[1] for picture, place in places.items() if place})
    else:
        video_of = {name: reading.videos.find(name) for name in sequences}
        for picture in pictures:
            if picture.frame is not None and (video_id := video_of[picture.sequence or ""]):
                places[picture] = (video_id, picture.frame)
        stills = [picture for picture in pictures if picture not in places]
        video_ids = reading.register([picture.file for picture in stills], folders)
        if long := [name for name in video_ids if reading.videos.metadata(name).frame_count > 1]:
            raise reading.error(f"its images match {some(long)}, which have many frames. Pass --video or --root.")
        places |= {picture: (video_id, 0) for picture, video_id in zip(stills, video_ids, strict=True)}
    for picture, place in places.items():
        if place:
            reading.cover(place[0], picture.size)
            reading.mark_inspected(place[0], [place[1]])
    return [places[picture] for picture in pictures]


def _frame_of(reading: Reading, picture: LabelledImage, video_id: str) -> int:
    if reading.videos.metadata(video_id).frame_count == 1:
        return 0
    if picture.frame is not None:
        return picture.frame
    if (number := frame_in_name(picture.file)) is None:
        raise reading.error(f"it gives no frame for {picture.file!r}, whose name does not end in a number either.")
    reading.summary.note("Frames were taken from the images' names. If those count from 1: --frame-offset -1.")
    return number


def _check_one_series(reading: Reading, frames: dict[LabelledImage, int]) -> None:
    """Names give frames only if they differ in nothing but the number. Others are of several recordings."""
    named = {picture.file: frame for picture, frame in frames.items() if picture.frame is None}
    prefixes = {PureWindowsPath(file).stem.rstrip("0123456789") for file in named}
    if len(prefixes) > 1 or len(set(named.values())) < len(named):
        raise reading.error(
            f"it gives no frame numbers, and its images ({some(named, 3)}) are not one numbered series. "
            "Leave out --video to import them as stills, or give each image its 'frame_num'."
        )
