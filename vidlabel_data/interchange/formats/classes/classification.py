"""One class for a whole video: a folder per class, or a `path,label` list. Both register the videos."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from vidlabel_data.errors import some
from vidlabel_data.interchange.format import Format, LabelFile, never
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import marker
from vidlabel_data.interchange.text import TEXT_SUFFIXES, TextTable, plain
from vidlabel_data.interchange.video_names import MEDIA_SUFFIXES

# A suffix of digits counts only after a letter: 12.264 is a number, and cam1.264 a video.
_ENDS = (rf"[^\W\d][^\s,;]{{0,255}}\{x}" if x[1:].isdecimal() else re.escape(x) for x in MEDIA_SUFFIXES)
_MEDIA_NAME = re.compile(rf"(?i)({'|'.join(_ENDS)})(?![\w.])")
_PATH_COLUMNS = ("path", "video path", "file path", "filepath", "file name", "filename", "file", "video")
_LABEL_COLUMNS = ("label", "class", "class name", "category", "action", "tag")


def _files_in(folder: Path) -> Iterator[Path]:
    """All but hidden files, in a fixed order. Links are followed, and each folder is visited once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _is_sorted_video(path: Path, root: Path) -> bool:
    return path.suffix.lower() in MEDIA_SUFFIXES and path.parent != root


def recognises_folders(file: LabelFile) -> bool:
    return file.path.is_dir() and any(_is_sorted_video(path, file.path) for path in _files_in(file.path))


def read_folders(reading: Reading) -> None:
    root, paths = reading.path, []
    for path in _files_in(root):
        if _is_sorted_video(path, root):
            paths.append(path.relative_to(root))
        else:
            reading.leave_out("file that is no video in a class folder")
    if not paths:
        raise reading.error("expected a folder that holds one folder of videos for each class.")
    if all(len(path.parts) > 2 for path in paths):
        splits = dict.fromkeys(str(root / path.parts[0]) for path in paths)
        raise reading.error(
            f"its videos lie two folders down, so {some(splits)} may be splits rather than classes. "
            "Import the folders that hold the class folders, or a path,label list."
        )
    _add(reading, [(path.as_posix(), path.parts[0]) for path in paths], root)


def recognises_list(file: LabelFile) -> bool:
    return file.has_suffix(*TEXT_SUFFIXES) and bool(_MEDIA_NAME.search(file.head))


def _header_columns(cells: list[str]) -> tuple[int, int] | None:
    names = [plain(cell) for cell in cells]
    path, label = ([names.index(n) for n in known if n in names] for known in (_PATH_COLUMNS, _LABEL_COLUMNS))
    return (path[0], label[0]) if path and label else None


def _starts_list(cells: list[str]) -> bool:
    return bool(_header_columns(cells)) or any(
        Path(cell).suffix.lower() in MEDIA_SUFFIXES for cell in cells[:-1] if cells[-1] or len(cells) > 2
    )


def read_list(reading: Reading) -> None:
    table = TextTable(reading.path, _starts_list, "rows of a video's path and its label", "\t;, ")
    entries, header = [], None
    for cells in table:
        if columns := _header_columns(cells):
            header = columns
            continue
        filled = [cell for cell in cells if cell]
        if header:
            filled = [cells[at] for at in header if at < len(cells) and cells[at]]
        elif table.delimiter == " " and (end := _MEDIA_NAME.search(line := " ".join(filled))):
            filled = [part for part in (line[: end.end()], line[end.end() :].strip()) if part]
        if len(filled) != 2:
            raise table.error(
                f"expected a path and a label, but found {some(cells)}. "
                "With more columns, a header must name 'path' and 'label'."
            )
        entries.append((filled[0], filled[1]))
    _add(reading, entries, reading.path.parent)


def _add(reading: Reading, entries: list[tuple[str, str]], folder: Path) -> None:
    names = sorted({name for _, name in entries})
    # Class numbers keep their order, so that the label "10" does not come before "2".
    label_of = {n: reading.label(n) for n in (sorted(names, key=int) if "".join(names).isdecimal() else names)}
    video_ids = reading.register([path for path, _ in entries], [folder])
    labelled = dict.fromkeys(zip(video_ids, (label_of[name] for _, name in entries), strict=True))
    reading.leave_out("listed twice", len(entries) - len(labelled))
    for video_id, label in labelled:
        reading.add_rows(video_id, [marker(label, 0, reading.videos.metadata(video_id).frame_count - 1)])


CLASS_FOLDERS = Format("class_folders", "class_folders", never, read_folders, resembles=recognises_folders)
CLASS_LIST = Format("class_list", "class_list", never, read_list, ("root",), resembles=recognises_list)
