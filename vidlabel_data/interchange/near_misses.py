"""Why a file or folder that no format takes is none of theirs, and what to do with it."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from vidlabel_data.errors import some
from vidlabel_data.interchange.footage.video_names import MEDIA_SUFFIXES
from vidlabel_data.interchange.format import LabelFile
from vidlabel_data.interchange.parsing.folder_walk import files_in, full_path

_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_FILES_SEEN, _FILES_OPENED = 20_000, 50  # in a folder, for a quick answer

FormatsOf = Callable[[Path], list[str]]


def near_miss(file: LabelFile, formats_of: FormatsOf) -> str | None:
    """`formats_of` names the formats that have their own mark on another path."""
    if file.path.is_dir():
        return _inside(file.path, formats_of)
    return _of_another_kind(file) or _around(file.path, formats_of)


def _of_another_kind(file: LabelFile) -> str | None:
    if file.has_suffix(*MEDIA_SUFFIXES):
        return "It is a video or a picture: register it with add-video."
    if file.has_suffix(*_ARCHIVES):
        return "It is an archive: unpack it, and import what it holds."
    if file.has_suffix(*_SPREADSHEETS):
        return "It is a spreadsheet: save it as CSV."
    start = file.head.lstrip()
    if start.startswith("version https://git-lfs"):
        return "It is only a pointer of Git LFS: get the file with `git lfs pull`."
    if start.startswith(("<!doctype html", "<html")):
        return "It is a web page: download the file itself."
    if start.startswith("<annotation>"):
        return "It is Pascal VOC's XML, which is not read: convert it to COCO."
    if start.startswith("{") and not file.has_suffix(".json"):
        return "It looks like JSON: give it the suffix .json."
    return None


def _around(path: Path, formats_of: FormatsOf) -> str | None:
    parents = full_path(path).parents
    for folder in (*(x.parent for x in parents[:2] if x.name == "labels"), parents[0]):  # YOLO has labels/train/1.txt
        if names := formats_of(folder):
            return f"If it is a part of {folder}, which is {names[0]}, import that folder. Else pass --format."
    return None


def _inside(folder: Path, formats_of: FormatsOf) -> str | None:
    if not (files := list(islice(files_in(folder), _FILES_SEEN))):
        return "The folder holds no files."
    others = sorted((x for x in files if x.suffix.lower() not in MEDIA_SUFFIXES), key=lambda x: len(x.parts))
    found = {x.relative_to(folder).as_posix(): names[0] for x in others[:_FILES_OPENED] if (names := formats_of(x))}
    if found:
        return (
            f"It holds {some(found, 3)} ({', '.join(dict.fromkeys(found.values()))}): name the label files themselves. "
            "Videos that they do not bring along are registered with add-video."
        )
    if not others:
        return "It holds only videos or pictures: register them with add-video, with --fps if pictures are frames."
    return None
