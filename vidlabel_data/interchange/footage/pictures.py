"""Formats that label pictures one by one: which frame of which video each picture is."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.interchange.footage.videos import frame_in_name
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import usual_split

FRAMES_FROM_NAMES = "Frames were taken from the images' names. If those count from 1: --frame-offset -1."
_ROBOFLOW_HASH = re.compile(r"\.rf\.[0-9a-f]+\.\w+$")
_EXPORTED = re.compile(r"(?:^|[/\\])([^/\\]+?)(?:-[0-9a-f]{8})?[/\\]frame_(\d{6,9})\.\w+$")


class LabelledImage(NamedTuple):
    file: str
    size: tuple[int, int] | None
    sequence: str | None  # the recording that it was taken from
    frame: int | None
    is_complete: bool = True  # whether the file lists all its objects
    video: str | None = None  # the recording's id, if the reader has found it


_Places = dict[LabelledImage, tuple[str, int] | None]


def place_pictures(
    reading: Reading, pictures: Sequence[LabelledImage], folders: Sequence[Path]
) -> list[tuple[str, int] | None]:
    """The (video, frame) of each picture; None for one that `--video` rules out.

    A picture goes to its recording if the dataset has that. Otherwise its file becomes a video of one frame.
    """
    if reading.options.corrects:
        pictures = [_as_exported(reading, picture) for picture in pictures]
    places = (
        _in_chosen_video(reading, pictures) if reading.options.video and pictures else _in_recordings(reading, pictures)
    )
    stills = [picture for picture in pictures if picture not in places]
    video_ids = reading.register([picture.file for picture in stills], folders)
    if long := [name for name in video_ids if reading.videos.metadata(name).frame_count > 1]:
        raise reading.error(f"its images match {some(long)}, which have many frames. Pass --video or --root.")
    places |= {picture: (video_id, 0) for picture, video_id in zip(stills, video_ids, strict=True)}
    for video_id, size in dict.fromkeys((place[0], picture.size) for picture, place in places.items() if place):
        reading.cover(video_id, size)
        _doubt_orientation(reading, video_id, size)
    for picture, place in places.items():
        if place and picture.is_complete:
            reading.mark_inspected(place[0], [place[1]])
        elif place:
            reading.listed.setdefault(place[0], set()).add(place[1])
    return [places[picture] for picture in pictures]


def _in_chosen_video(reading: Reading, pictures: Sequence[LabelledImage]) -> _Places:
    sequences = list(dict.fromkeys(picture.sequence or "" for picture in pictures))
    video_of = dict(zip(sequences, reading.several_videos([[name] for name in sequences]), strict=True))
    places: _Places = {}
    for picture in pictures:
        video_id = video_of[picture.sequence or ""]
        places[picture] = (video_id, _frame_of(reading, picture, video_id)) if video_id else None
    _check_one_series(reading, {picture: place[1] for picture, place in places.items() if place})
    return places


def _in_recordings(reading: Reading, pictures: Sequence[LabelledImage]) -> _Places:
    """Only the pictures that are no stills."""
    sequences = dict.fromkeys(picture.sequence or "" for picture in pictures if not picture.video)
    found = {name: reading.videos.find(name) for name in sequences}
    places: _Places = {}
    for picture in pictures:
        if picture.frame is not None and (video_id := picture.video or found[picture.sequence or ""]):
            places[picture] = (video_id, picture.frame)
    gone = [x for x in pictures if x not in places and x.sequence and _EXPORTED.search(x.file)]
    if reading.options.corrects and places and gone:
        places |= dict.fromkeys(gone)
        reading.pass_over(list(dict.fromkeys(x.sequence or "" for x in gone)))
    return places


def _as_exported(reading: Reading, picture: LabelledImage) -> LabelledImage:
    """Editors keep only a picture's name. The one that `export` gave it says which frame it is."""
    if picture.sequence and picture.frame is not None:
        return picture
    if (found := _EXPORTED.search(picture.file)) and (video_id := reading.videos.find(f"{found[1]}.mp4")):
        return picture._replace(sequence=video_id, video=video_id, frame=int(found[2]))
    if (
        not reading.options.video
        and re.fullmatch(r"frame_\d{6,}\.\w+", picture.file)
        and not reading.videos.find(picture.file)
    ):
        raise reading.error(f"it does not say of which video {picture.file!r} is. Name that with --video ID.")
    return picture


def _frame_of(reading: Reading, picture: LabelledImage, video_id: str) -> int:
    if reading.videos.metadata(video_id).frame_count == 1:
        return 0
    if picture.frame is not None:
        return picture.frame
    if _ROBOFLOW_HASH.search(picture.file):  # and the number before it counts the frames that were sampled
        raise _not_one_series(reading, [picture.file])
    if (number := frame_in_name(picture.file)) is None:
        raise reading.error(f"it gives no frame for {picture.file!r}, whose name does not end in a number either.")
    reading.summary.note(FRAMES_FROM_NAMES)
    return number


def _check_one_series(reading: Reading, frames: dict[LabelledImage, int]) -> None:
    """Names give frames only if they differ in nothing but the number. Others are of several recordings."""
    named = {picture.file: frame for picture, frame in frames.items() if picture.frame is None}
    series = {
        (*(part for part in path.parent.parts if not usual_split(part)), path.stem.rstrip("0123456789"))
        for path in map(PureWindowsPath, named)
    }
    if len(series) > 1 or len(set(named.values())) < len(named):
        raise _not_one_series(reading, list(named))


def _not_one_series(reading: Reading, files: Sequence[str]) -> LabelFileError:
    return reading.error(
        f"it gives no frame numbers, and its images ({some(files, 3)}) are not one numbered series. "
        "Leave out --video to import them as stills, or give each image its 'frame_num'."
    )


def _doubt_orientation(reading: Reading, video_id: str, size: tuple[int, int] | None) -> None:
    """Some tools label a photo as it is stored. Only a quarter turn shows in the size that they state."""
    photo = reading.videos.metadata(video_id)
    if (
        photo.frame_count == 1
        and photo.rotation
        and (size is None or photo.display_size == (photo.width, photo.height))
    ):
        reading.doubt(
            "photos that are shown turned",
            f"the photo {video_id!r} is shown turned by {photo.rotation} degrees, as its EXIF orientation asks. "
            "If the tool ignored that, the labels are misplaced: check with `preview`.",
        )
