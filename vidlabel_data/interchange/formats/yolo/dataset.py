"""A YOLO dataset: pictures, and a text file of objects for each. Every picture becomes a video of one frame."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.interchange.footage.pictures import LabelledImage, place_pictures
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.yolo import predictions
from vidlabel_data.interchange.formats.yolo.description import (
    FIELDS,
    YAML_SUFFIXES,
    Description,
    class_file,
    listed_classes,
)
from vidlabel_data.interchange.formats.yolo.lines import Line, checked_lines, has_lines, layout_of, read_numbers
from vidlabel_data.interchange.formats.yolo.pictures import Picture, described_pictures, found_pictures, is_label_file
from vidlabel_data.interchange.formats.yolo.shapes import add_lines, declare_labels
from vidlabel_data.interchange.parsing.folder_walk import children, files_in, full_path, names_in, subfolders
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import note_split, set_split, split_named
from vidlabel_data.intervals import Floats

_FILES_LOOKED_AT = 200  # in each folder, for a first label


def _is_description(path: Path) -> bool:
    if not (file := LabelFile(path)).has_suffix(*YAML_SUFFIXES):
        return False
    keys = set(re.findall(r"""(?m)^["']?(\w+)["']? *:""", file.head.replace("\r", "\n")))
    return bool(keys & {"names", "nc"} and keys & {"train", "val", "test"})


def _descriptions_in(folder: Path) -> list[Path]:
    found = list(filter(_is_description, children(folder, *YAML_SUFFIXES)))
    return [path for path in found if path.stem == "data"] or found


def _files(path: Path) -> list[Path]:
    """A folder stands for its description, and a list of classes or `labels` for the folder around it."""
    if path.is_file() and path.suffix.lower() in YAML_SUFFIXES:
        return [path]
    is_part = path.is_file() or (full_path(path).name == "labels" and not class_file(path))
    folder = full_path(path).parent if is_part else path
    found = [] if is_part else _descriptions_in(folder)
    if len(found) > 1:
        raise LabelFileError(f"{path} has several descriptions ({some(x.name for x in found)}). Import one of them.")
    return found or [folder]


def recognises(file: LabelFile) -> bool:
    path = file.path
    if not path.is_dir():
        return _is_description(path) or (path.name in ("obj.data", "obj.names") and _has_labels(path.parent))
    return bool(_descriptions_in(path)) or (_has_labels(path) and not predictions.recognises(file))


def _has_labels(folder: Path) -> bool:
    """Only where a dataset keeps them, so that a large folder of another kind is not searched."""
    named = [x for x in subfolders(folder) if x.name.lower() in ("labels", "annotations", "obj") or split_named(x.name)]
    inside = (folder / name for name in names_in(folder) if name.endswith(".txt"))
    places = [inside, *(islice(files_in(x / "labels" if (x / "labels").is_dir() else x), 1000) for x in named)]
    return any(any(map(has_lines, islice(filter(is_label_file, files), _FILES_LOOKED_AT))) for files in places)


def read(reading: Reading) -> None:
    path, description = full_path(reading.path), Description.from_option(reading)
    classes = reading.classes
    if path.is_dir():
        pictures = found_pictures(reading, path)
        classes = classes or listed_classes(path)
        if above := _description_above(path):
            description = description or Description.at(above)
            classes = classes or description.classes(above)
    else:
        description = Description.at(path)
        reading.check_fields(FIELDS, description.model_fields_set)
        pictures = described_pictures(reading, description, path.parent)
        classes = classes or description.classes(path) or listed_classes(path.parent)
    pictures = _in_labelled_splits(reading, pictures)
    numbers = _numbers(reading, pictures)
    layout = layout_of(reading, list(numbers.values()), description, is_prediction=False)
    lines: dict[Path | None, list[Line]] = {None: []}
    for file, rows in numbers.items():
        try:
            lines[file] = checked_lines(file, rows, layout, classes)
        except LabelFileError as error:
            _skip(reading, file, error)
    pictures = [picture for picture in pictures if picture.labels in lines]
    label_of = declare_labels(reading, classes, (x for each in lines.values() for x in each), layout, description)
    by_video: dict[str, dict[int, list[Line]]] = {}
    first_at: dict[tuple[str, int], Picture] = {}
    for picture, place in zip(pictures, _places(reading, pictures), strict=True):
        if place is None:
            continue
        video_id, frame = place
        if not reading.options.video:
            set_split(reading, video_id, picture.split)
        if (first := first_at.setdefault(place, picture)) is picture:
            by_video.setdefault(video_id, {})[frame] = lines[picture.labels]
        elif first.labels != picture.labels:
            reading.leave_out("of a second copy of a picture", len(lines[picture.labels]))
    for video_id, by_frame in by_video.items():
        add_lines(reading, video_id, by_frame, layout, label_of, is_prediction=False)
    if count := sum(picture.labels is None for picture in first_at.values()):
        reading.summary.note(f"Pictures without a label file, which are true negatives as in Ultralytics: {count:,}.")
    note_split(reading)


def _description_above(folder: Path) -> Path | None:
    """Of the dataset that the folder is a split of, as `valid` or `labels/val`."""
    if not split_named(folder.name):
        return None
    root = folder.parent.parent if folder.parent.name in ("images", "labels") else folder.parent
    found = _descriptions_in(root)
    return found[0] if len(found) == 1 else None


def _in_labelled_splits(reading: Reading, pictures: list[Picture]) -> list[Picture]:
    """A test split often comes without labels. Its pictures are not empty, so they must not pass for negatives."""
    labelled = {picture.split for picture in pictures if picture.labels}
    if not labelled:
        raise reading.error(f"none of its pictures has a label file, such as {pictures[0].path.stem}.txt in labels/.")
    for split, count in Counter(x.split for x in pictures if x.split not in labelled).items():
        reading.leave_out("picture of a split without labels", count)
        reading.doubt("splits without labels", f"no picture of the split {split!r} has a label file. All are left out.")
    return [picture for picture in pictures if picture.split in labelled]


def _numbers(reading: Reading, pictures: Sequence[Picture]) -> dict[Path, list[Floats]]:
    numbers = {}
    for file in dict.fromkeys(picture.labels for picture in pictures if picture.labels):
        try:
            numbers[file] = read_numbers(file)
        except LabelFileError as error:
            _skip(reading, file, error)
    return numbers


def _skip(reading: Reading, file: Path, error: LabelFileError) -> None:
    if not reading.options.skip_unreadable:
        raise LabelFileError(f"{error} To leave out such pictures, pass --skip-unreadable.")
    reading.skip([str(file)], "badly labelled", [str(error)])


def _places(reading: Reading, pictures: Sequence[Picture]) -> list[tuple[str, int] | None]:
    if reading.options.video:
        return place_pictures(reading, [LabelledImage(str(x.path), None, None, None) for x in pictures], [])
    video_ids = reading.register_available([str(picture.path) for picture in pictures], [reading.path])
    for video_id in filter(None, video_ids):
        reading.mark_inspected(video_id, [0])
    return [None if video_id is None else (video_id, 0) for video_id in video_ids]


_OPTIONS = ("root", "classes", "skip_unreadable", "split", "label")
YOLO = Format("yolo", "yolo", recognises, read, _OPTIONS, files=_files)
