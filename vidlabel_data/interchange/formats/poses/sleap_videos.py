"""Which frame of which of the dataset's videos each frame of a `.slp` is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from vidlabel_data.errors import require
from vidlabel_data.interchange.footage.packed_pictures import register_packed_pictures
from vidlabel_data.interchange.footage.picture_folders import frames_by_name, register_pictures
from vidlabel_data.interchange.formats.poses.sleap_facts import check_video
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.intervals import Ints

Place = tuple[str, int]  # a video's id, and a frame


@dataclass
class Target:
    """Where the labels of one of the file's videos go: to one video frame for frame, or picture by picture."""

    video_id: str | None = None
    backend: Mapping[str, Any] = field(default_factory=dict)  # what the file remembers of that video
    pictures: Mapping[int, Place] = field(default_factory=dict)
    reason: str = "of another video"  # for which a frame has no place

    def place(self, frame: int) -> Place | None:
        return (self.video_id, frame) if self.video_id else self.pictures.get(frame)


def find_targets(reading: Reading, videos: Sequence[Any], frames: Mapping[int, Ints]) -> dict[int, Target]:
    """For each of sleap-io's videos that has labelled `frames`, by its position."""
    targets: dict[int, Target] = {}
    movies: dict[str, list[int]] = {}  # a project may list one file several times, as crops
    stills: dict[tuple[int, int], str] = {}
    for at, numbers in frames.items():
        name = _original(videos[at]).filename
        if _is_packed(reading, videos[at]) and _is_absent(reading, name, numbers):
            targets[at] = _packed(reading, videos[at], numbers)
        elif isinstance(name, str):
            movies.setdefault(name, []).append(at)
        elif target := _in_folder(reading, name, numbers):
            targets[at] = target
        else:
            stills |= {(at, number): name[number] for number in numbers.tolist()}
    for listed, video_id in zip(movies.values(), reading.several_videos([[name] for name in movies]), strict=True):
        targets |= {at: Target(video_id, _remembered(videos[at])) for at in listed}
    places: dict[int, dict[int, Place]] = {}
    video_ids = reading.register(list(stills.values()), [reading.path.parent])
    for (at, number), video_id in zip(stills, video_ids, strict=True):
        places.setdefault(at, {})[number] = (video_id, 0)
    for at, pictures in places.items():
        targets[at] = Target(pictures=pictures, backend=_crop_of(videos[at]))
    for target in targets.values():
        for video_id in [target.video_id] if target.video_id else {place[0] for place in target.pictures.values()}:
            check_video(reading, video_id, target.backend)
    return targets


def _holds_copies(video: Any) -> bool:
    """Of another video's pictures, under that video's frame numbers. A transformed video has pictures of its own."""
    is_package = isinstance(video.filename, str) and video.filename.lower().endswith(".slp")
    return bool(is_package or video.backend_metadata.get("dataset"))


def _original(video: Any) -> Any:
    source = video.source_video
    is_view = source is not None and (_holds_copies(video) or source.filename == video.filename)
    return _original(source) if is_view else video


def _crop_of(video: Any) -> dict[str, Any]:
    return {key: value for key, value in video.backend_metadata.items() if key in ("crop", "source_shape")}


def _remembered(video: Any) -> dict[str, Any]:
    """The size is that of the pictures that were labelled, and the length that of the whole video."""
    original = _original(video)
    own, whole = (x.backend_metadata.get("shape") or (0, 0, 0) for x in (video, original))
    count = 0 if _holds_copies(original) else whole[0]
    shape = (count, *(own if all(own[1:3]) else whole)[1:3])
    return _crop_of(original) | _crop_of(video) | {"shape": shape, "fps": original.backend_metadata.get("fps")}


def _is_packed(reading: Reading, video: Any) -> bool:
    is_here = isinstance(video.filename, str) and Path(video.filename) == reading.path.absolute()
    return is_here and not reading.options.video and bool(video.backend_metadata.get("dataset"))


def _is_absent(reading: Reading, name: str | list[str], numbers: Ints) -> bool:
    if isinstance(name, str):
        return not (reading.videos.find(name) or reading.videos.find_for(reading.path))
    names = [name[number] for number in numbers]
    return not all(_file_of(reading, x) or reading.videos.find_file(x) for x in names)


def _packed(reading: Reading, video: Any, numbers: Ints) -> Target:
    package = require("sleap_io", "import").load_video(video.filename, dataset=video.backend_metadata["dataset"])
    package.backend.plugin = "imageio"  # sleap-io would take OpenCV, which cannot read PNG once decord is loaded
    name = _original(video).filename
    name = name if isinstance(name, str) else PureWindowsPath(name[0]).parent.name or reading.path.stem
    taken = reading.shared.setdefault(("packed videos", reading.path), set())
    if (name := PureWindowsPath(name).name) in taken:  # cam.mp4 of two days
        name = f"{video.backend_metadata['dataset'].partition('/')[0]}_{name}"
    taken.add(name)
    try:
        present = np.intersect1d(numbers, package.backend.embedded_frame_inds).tolist()
        found = register_packed_pictures(reading, name, ((number, package[number]) for number in present))
    finally:
        package.close()
    reading.summary.note(f"The dataset has no video {name!r}, so the pictures in the package were kept as stills.")
    pictures = {number: (video_id, 0) for number, video_id in found.items()}
    return Target(pictures=pictures, backend=_crop_of(video), reason="on a frame whose picture the package lacks")


def _file_of(reading: Reading, name: str) -> Path | None:
    folder, written = reading.options.root or reading.path.parent, PureWindowsPath(name)
    places = [folder / written.as_posix(), folder / written.parent.name / written.name, folder / written.name]
    return next(filter(Path.is_file, places), None)


def _in_folder(reading: Reading, names: list[str], numbers: Ints) -> Target | None:
    """A list of one folder's pictures is a video if the dataset has that folder, or `--fps` asks for one."""
    if len({PureWindowsPath(name).parent for name in names}) != 1 or not (first := _file_of(reading, names[0])):
        return None
    if not (reading.videos.at(first.parent) or (reading.options.fps and len(names) > 1)):
        return None
    labelled = [PureWindowsPath(names[number]).name for number in numbers]
    (video_id,) = register_pictures(reading, [first.parent], listed=[labelled])
    frame_of = frames_by_name(first.parent)
    places = zip(numbers.tolist(), labelled, strict=True)
    return Target(pictures={number: (video_id, frame_of[name]) for number, name in places})
