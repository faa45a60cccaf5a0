"""What Ultralytics' `save_txt` writes for a video: `labels/<video>_<n>.txt`, with n counted from 1.

For a camera or a stream it counts from 0, and the frames are those of the video that the run saves.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.yolo.description import Description, class_file
from vidlabel_data.interchange.formats.yolo.lines import checked_lines, has_lines, layout_of, read_numbers
from vidlabel_data.interchange.formats.yolo.pictures import SUFFIXES
from vidlabel_data.interchange.formats.yolo.shapes import add_lines, declare_labels
from vidlabel_data.interchange.parsing.folder_walk import children, full_path, names_in
from vidlabel_data.interchange.reading import Reading

_NAME = re.compile(r"(.+)_(\d{1,10})\.txt")
_CAMERA = re.compile(r"\d")
_RUN = re.compile(r"(predict|track|exp)-?\d*")
_OF_PICTURES = ("frame", "img", "image")
_ALL_FRAMES = "image0.txt"


def _folder(path: Path) -> Path:
    return full_path(path / "labels" if (path / "labels").is_dir() else path)


def recognises(file: LabelFile) -> bool:
    """Labels of pictures may be named alike, but those count from 0, or come with the pictures or the classes."""
    if not file.path.is_dir():
        return False
    folder = _folder(file.path)
    is_run = bool(_RUN.fullmatch(folder.parent.name))
    if is_run and has_lines(folder / _ALL_FRAMES):
        return True
    named = list(filter(None, map(_NAME.fullmatch, names_in(folder))))
    if not any(has_lines(folder / found[0]) for found in named[:20]):
        return False
    for name, number in (found.groups() for found in named):
        is_streams_first = number == "0" and (is_run or _CAMERA.fullmatch(name))
        if name in _OF_PICTURES or (number[0] == "0" and not is_streams_first):
            return False
    return not _is_of_dataset(folder, {found[0].removesuffix(".txt") for found in named})


def _is_of_dataset(folder: Path, stems: Collection[str]) -> bool:
    around = [folder, folder.parent] if folder.name == "labels" else [folder]
    pictures = (path for each in around for path in children(each, *SUFFIXES))
    has_pictures = any((each / "images").exists() for each in around) or any(x.stem in stems for x in pictures)
    return has_pictures or any(class_file(each) or (each / "data.yaml").is_file() for each in around)


def read(reading: Reading) -> None:
    folder = _folder(reading.path)
    reading.source = f"{folder.parent.name}/{folder.name}"  # every run's folder is called `labels`
    files: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in children(folder):
        if found := _NAME.fullmatch(path.name):
            files[found[1]][int(found[2])] = path
        elif path.suffix == ".txt":
            reading.leave_out("file that is of no video's frame")
    if not files and (folder / _ALL_FRAMES).is_file():
        raise reading.error(
            f"its {_ALL_FRAMES} has the objects of all frames, and nothing says where a frame ends. Ultralytics "
            "writes that when it is given one frame at a time. Run it again with the video's path as the source."
        )
    if not files:
        raise reading.error("expected a folder of files named <video>_<frame>.txt.")
    video_ids = reading.several_videos([[f"{name}.mp4"] for name in files])
    chosen = {}
    for video_id, (name, of_video) in zip(video_ids, files.items(), strict=True):
        if video_id is None:
            reading.leave_out("file of another video", len(of_video))
        else:
            first = _first_number(reading, video_id, name, of_video)
            stride = _stride(reading, video_id, max(of_video) + 1 - first, len(of_video))
            # It skips frames before it takes one, so the first of a stride of 3 is the video's third.
            chosen[video_id] = {(number + 1 - first) * stride - 1: of_video[number] for number in sorted(of_video)}
    numbers = {path: read_numbers(path) for of_video in chosen.values() for path in of_video.values()}
    classes, description = reading.classes, Description.from_option(reading)
    layout = layout_of(reading, list(numbers.values()), description, is_prediction=True)
    lines = {path: checked_lines(path, rows, layout, classes) for path, rows in numbers.items()}
    reading.summary.note(f"In {reading.source}, {layout}.")
    label_of = declare_labels(reading, classes, (x for each in lines.values() for x in each), layout, description)
    for video_id, of_video in chosen.items():
        by_frame = {frame: lines[path] for frame, path in of_video.items()}
        add_lines(reading, video_id, by_frame, layout, label_of, is_prediction=True)


def _first_number(reading: Reading, video_id: str, name: str, numbers: Collection[int]) -> int:
    """Without a file for the first frame, nothing tells the camera 0 from the video 0.mp4."""
    if 0 in numbers:
        reading.summary.note("A stream's files count from 0, and fit only the video that the same run saved.")
        return 0
    is_settled = reading.options.vid_stride or reading.options.frame_offset
    if _CAMERA.fullmatch(name) and max(numbers) < reading.videos.length(video_id) and not is_settled:
        raise reading.ambiguous(
            f"{name!r} is a camera, whose files count from 0",
            "it is a video file, whose files count from 1",
            "For a camera, pass --frame-offset 1. For a file, pass --vid-stride 1, or the run's own.",
        )
    return 1


def _stride(reading: Reading, video_id: str, last: int, count: int) -> int:
    """The files number the frames that the model saw, and nothing records how many it skipped."""
    length, stride = reading.videos.metadata(video_id).frame_count, reading.options.vid_stride
    if stride is None and 2 * last <= length:
        raise reading.ambiguous(
            f"nothing was found after frame {last:,} of the {length:,} of {video_id!r}",
            f"the run skipped frames, perhaps with vid_stride={length // last}",
            "Pass --vid-stride 1, or the run's own.",
        )
    if (without := length // (stride or 1) - count) > 0:
        reading.summary.note(
            f"{without:,} frames of {video_id!r} have no file: the model found nothing, or was stopped. "
            "They are not taken for true negatives."
        )
    return stride or 1


_OPTIONS = ("classes", "label", "vid_stride", "last_column")
ULTRALYTICS_LABELS = Format("ultralytics_labels", "ultralytics", recognises, read, _OPTIONS)
