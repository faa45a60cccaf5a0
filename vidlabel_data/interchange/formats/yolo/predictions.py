"""What Ultralytics' `save_txt` writes for a video: `labels/<video>_<n>.txt`, with n counted from 1."""

import re
from collections import defaultdict
from itertools import islice
from pathlib import Path

from vidlabel_data.interchange.folder_walk import children, full_path
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.yolo.description import Description, class_file
from vidlabel_data.interchange.formats.yolo.lines import checked_lines, has_lines, layout_of, read_numbers
from vidlabel_data.interchange.formats.yolo.pictures import is_picture
from vidlabel_data.interchange.formats.yolo.shapes import add_lines, declare_labels
from vidlabel_data.interchange.reading import Reading

_NAME = re.compile(r"(.+)_(\d{1,10})\.txt")
_OF_PICTURES = ("frame", "img", "image")


def _folder(path: Path) -> Path:
    return full_path(path / "labels" if (path / "labels").is_dir() else path)


def recognises(file: LabelFile) -> bool:
    """Labels of pictures may be named alike, but those count from 0, or come with the pictures or the classes."""
    if not file.path.is_dir():
        return False
    folder = _folder(file.path)
    named = {x: found for x in children(folder) if (found := _NAME.fullmatch(x.name))}
    if not any(map(has_lines, islice(named, 20))) or any(
        x[2][0] == "0" or x[1] in _OF_PICTURES for x in named.values()
    ):
        return False
    around = [folder, folder.parent] if folder.name == "labels" else [folder]
    beside = [path for each in around for path in children(each)]
    stems = {path.stem for path in named}
    return not (
        any(map(class_file, around))
        or any(path.name in ("images", "data.yaml") or (is_picture(path) and path.stem in stems) for path in beside)
    )


def read(reading: Reading) -> None:
    folder = _folder(reading.path)
    reading.source = f"{folder.parent.name}/{folder.name}"  # every run's folder is called `labels`
    files: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in children(folder):
        if found := _NAME.fullmatch(path.name):
            files[found[1]][int(found[2])] = path
        elif path.suffix == ".txt":
            reading.leave_out("file that is of no video's frame")
    if not files:
        raise reading.error("expected a folder of files named <video>_<frame>.txt.")
    video_ids = reading.several_videos([[f"{name}.mp4"] for name in files])
    chosen = {}
    for video_id, of_video in zip(video_ids, files.values(), strict=True):
        if video_id is None:
            reading.leave_out("file of another video", len(of_video))
        else:
            stride = _stride(reading, video_id, max(of_video), len(of_video))
            # It skips frames before it takes one, so the first of a stride of 3 is the video's third.
            chosen[video_id] = {number * stride - 1: of_video[number] for number in sorted(of_video)}
    numbers = {path: read_numbers(path) for of_video in chosen.values() for path in of_video.values()}
    classes, description = reading.classes, Description.from_option(reading)
    layout = layout_of(reading, list(numbers.values()), description, is_prediction=True)
    lines = {path: checked_lines(path, rows, layout, classes) for path, rows in numbers.items()}
    reading.summary.note(f"In {reading.source}, {layout}.")
    label_of = declare_labels(reading, classes, (x for each in lines.values() for x in each), layout, description)
    for video_id, of_video in chosen.items():
        by_frame = {frame: lines[path] for frame, path in of_video.items()}
        add_lines(reading, video_id, by_frame, layout, label_of, is_prediction=True)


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
