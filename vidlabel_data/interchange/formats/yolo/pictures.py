"""A YOLO dataset's pictures, each with its split and its label file."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from vidlabel_data.errors import some
from vidlabel_data.files.picture_names import PICTURE_SUFFIXES
from vidlabel_data.interchange.formats.yolo.description import SPLITS, Description
from vidlabel_data.interchange.parsing.folder_walk import children, files_in, full_path
from vidlabel_data.interchange.parsing.text import read_text
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import split_named, split_of, usual_split

SUFFIXES = (*PICTURE_SUFFIXES, ".avif", ".heic", ".heif", ".jp2", ".mpo", ".dng")  # all that Ultralytics takes


class Picture(NamedTuple):
    path: Path
    split: str | None
    labels: Path | None


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def is_label_file(path: Path) -> bool:
    """By its name: the others list classes or pictures, or describe the dataset."""
    stem = path.stem.lower()
    return path.suffix == ".txt" and not (stem == "classes" or stem.startswith("readme") or usual_split(stem))


def described_pictures(reading: Reading, description: Description, folder: Path) -> list[Picture]:
    bases = [reading.options.root] if reading.options.root else []
    if description.path:
        stated = PureWindowsPath(description.path)
        bases += [folder / stated.as_posix(), folder / stated.name]
    bases = [full_path(base) for base in (*bases, folder)]
    pictures, absent, lists_pictures = [], [], False
    for split in SPLITS:
        given = getattr(description, split) or []
        for written in [given] if isinstance(given, str) else given:
            # Roboflow's ../train/images lies beside the file. One folder up may be another download.
            inner = written.removeprefix("../") if "roboflow" in description.model_fields_set else written
            if (place := _located(inner, bases) or _located(written, bases)) is None:
                absent.append(written)
                continue
            named = split_of(reading, split)
            lists_pictures |= not place.is_dir()
            pictures += [Picture(path, named, _label_file(path)) for path in _pictures_at(reading, place, bases)]
    if not pictures:
        raise reading.error(
            f"there are no pictures at {some(absent)} in {some(dict.fromkeys(map(str, bases)))}. "
            "Give the dataset's folder with --root. Nothing is downloaded."
        )
    if absent:
        reading.doubt("absent splits", f"it names {some(absent)}, which cannot be found. The rest was imported.")
    folders = {picture.labels.parent for picture in pictures if picture.labels}
    pictured = {picture.labels for picture in pictures}
    if not lists_pictures:  # a list may leave some out on purpose
        unused = [x for each in folders for x in children(each) if is_label_file(x) and x not in pictured]
        _count_unused(reading, unused)
    return pictures


def found_pictures(reading: Reading, folder: Path) -> list[Picture]:
    """Without a description: all in the folder. A label file may also be anywhere under its picture's name."""
    files = list(files_in(folder))
    root = full_path(reading.options.root) if reading.options.root else folder
    paths = list(filter(is_picture, files if root == folder else files_in(root)))
    own = {path: _label_file(path) for path in paths}
    unused = set(filter(is_label_file, files)).difference(own.values())
    by_stem, namesakes = defaultdict(list), defaultdict(list)
    for path in sorted(unused):
        by_stem[path.stem].append(path)
    for path in paths:
        if own[path] is None and path.stem in by_stem:
            namesakes[path.stem].append(path)
    for stem, (path, *others) in namesakes.items():
        if others or len(by_stem[stem]) > 1:
            raise reading.error(
                f"several pictures or label files are named {stem!r}. Put them into images/ and labels/, alike."
            )
        own[path] = by_stem.pop(stem)[0]
    unpictured = [path for paths_of_stem in by_stem.values() for path in paths_of_stem]
    if reading.options.video:  # as CVAT exports a video's task without its frames
        own |= {path.with_suffix(".png"): path for path in unpictured}
    elif not any(own.values()):
        raise reading.error(
            f"no picture in {root} is named as its label files are ({some((x.name for x in unpictured), 3)}). Give "
            "the pictures' folder with --root, or --video ID if the names end in frame numbers."
        )
    else:
        _count_unused(reading, unpictured)
    lists = [path for path in children(folder) if path.suffix == ".txt" and usual_split(path.stem)]
    listed: dict[Path, list[str | None]] = defaultdict(list)
    for each in lists:
        for path in filter(None, (_located(name, [folder]) for name in _names_in(each))):
            listed[path].append(each.stem)
    return [
        Picture(path, split_of(reading, split), labels)
        for path, labels in own.items()
        for split in listed.get(path) or [_split_in(labels or path, folder)]
    ]


def _split_in(path: Path, folder: Path) -> str | None:
    parts = path.relative_to(folder).parts[:-1] if path.is_relative_to(folder) else path.parts[-3:-1]
    return next(filter(None, map(split_named, parts)), None)


def _count_unused(reading: Reading, label_files: Sequence[Path]) -> None:
    if label_files:
        reading.leave_out("label file without a picture", len(label_files))
        reading.doubt("labels without a picture", f"there is no picture for {some(map(str, sorted(label_files)), 3)}.")


def _label_file(picture: Path) -> Path | None:
    """As Ultralytics has it, under `labels` in the place of the last `images`. Darknet has it beside the picture."""
    before, images, after = picture.as_posix().rpartition("/images/")
    places = [Path(f"{before}/labels/{after}"), picture] if images else [picture]
    return next((path for place in places if (path := place.with_suffix(".txt")).is_file()), None)


def _names_in(path: Path) -> list[str]:
    return [name for name in map(str.strip, read_text(path).splitlines()) if name.lower().endswith(SUFFIXES)]


def _pictures_at(reading: Reading, place: Path, bases: Sequence[Path]) -> list[Path]:
    """A split is a folder, a file that lists pictures, or the pictures themselves."""
    if place.is_dir():
        return list(filter(is_picture, files_in(place)))
    if is_picture(place):
        return [place]
    found = [(name, _located(name, [place.parent, *bases])) for name in _names_in(place)]
    reading.skip_missing([name for name, path in found if path is None], [place.parent])
    return [path for _, path in found if path]


def _located(written: str, bases: Sequence[Path]) -> Path | None:
    """A path as written, else its longest end that exists: the file often comes from another machine.

    A picture's name alone is not enough, since each split may have its own `1.jpg`.
    """
    path = PureWindowsPath(written.strip())
    parts = path.parts[bool(path.anchor) :]
    fewest = 1 if usual_split(path.stem) or (path.name == "images" and not any(map(split_named, parts[-2:]))) else 2
    ends = [path.as_posix(), *("/".join(parts[at:]) for at in range(len(parts) - fewest + 1))]
    return next((found for end in ends for base in bases if (found := full_path(base / end)).exists()), None)
