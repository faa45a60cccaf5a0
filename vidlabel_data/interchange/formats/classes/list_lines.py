"""The lines of a list of videos: each has a name, and then what the list says of it."""

import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.interchange.footage.video_names import MEDIA_SUFFIXES
from vidlabel_data.interchange.parsing.class_names import class_number
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.text import TextTable, open_text, plain, read_text
from vidlabel_data.interchange.reading import Reading

# A suffix of digits counts only after a letter: 12.264 is a number, and cam1.264 a video.
_ENDS = (rf"[^\W\d][^\s,;]{{0,255}}\{x}" if x[1:].isdecimal() else re.escape(x) for x in MEDIA_SUFFIXES)
MEDIA_NAME = re.compile(rf"(?i)({'|'.join(_ENDS)})(?![\w.])")
_ANY_FILE = re.compile(r"\w\.[A-Za-z]\w{1,3}(?=\s|$)")
_NUMBERS_AT_END = re.compile(r"(?<!\s)(\s+-?\d{1,9}){1,100}$")

_PATH = (
    *("path", "video path", "file path", "filepath", "file name", "filename", "file"),
    *("video", "video name", "video id", "frame dir", "image", "image path"),
)
_LABEL = ("label", "class", "class name", "category", "action", "tag")
_SPLIT = ("split", "subset", "set")
_FACTS = {"frames": ("frames", "frame count", "num frames", "total frames"), "width": ("width",), "height": ("height",)}
_FACTS |= {"fps": ("fps", "frame rate")}
_HARMLESS = "id|index|note|notes|comment|duration|url|source|size|resolution|label id|class id|class index"
_FACT = re.compile(r"\d{1,9}(\.\d+)?")  # a class is right whatever else such a column holds
_PART_OF_VIDEO = re.compile(r"\b(start|end|stop|begin|onset|offset)\b")


class Line(NamedTuple):
    name: str
    values: tuple[str, ...]  # a class, or several numbers, or nothing
    split: str | None = None
    facts: dict[str, float] = {}


class _Header(NamedTuple):
    path: int
    label: int
    split: int | None
    facts: dict[str, int]


def read_lines(reading: Reading) -> list[Line]:
    if (table := _table(reading.path)) is None:
        return _spaced_lines(reading)
    # A title has one cell. A longer row may be a video's, so it is counted.
    if not _is_header(next(iter(table))):
        reading.leave_out("line above the list", sum(sum(map(bool, cells)) > 1 for cells in table.above()))
    lines, header, first_name = [], None, ""
    for cells in table:
        if (header is None or plain(cells[0]) == first_name) and (found := _header(reading, cells)):
            header, first_name = found, plain(cells[0])
        elif header:
            lines.append(_under(header, cells, table))
        else:
            name, *values = filter(None, cells)
            if len(values) > 1 and None in map(class_number, values):
                raise table.error(
                    f"expected a path and a label, but found {some(cells)}. "
                    "With more columns, a header must name 'path' and 'label'."
                )
            lines.append(Line(name, _values(values[0]) if len(values) == 1 else tuple(values)))
    return lines


def _values(text: str) -> tuple[str, ...]:
    words = text.split()
    return (text,) if None in map(class_number, words) else tuple(words)


def _is_header(cells: list[str]) -> bool:
    names = {plain(cell) for cell in cells}
    return not names.isdisjoint(_PATH) and not names.isdisjoint(_LABEL)


def _names_file(cells: list[str]) -> bool:
    """A first cell that goes on after the file's name is of a list parted by spaces, with a comma in a label."""
    if MEDIA_NAME.search(cells[0].rpartition(" ")[0]) and not cells[0].lower().endswith(MEDIA_SUFFIXES):
        return False
    return any(_ANY_FILE.search(cell[-7:]) or cell.lower().endswith(MEDIA_SUFFIXES) for cell in cells[:-1])


def _has_numbers(cells: list[str]) -> bool:
    return len(cells) > 1 and not MEDIA_NAME.search(cells[0]) and None not in map(class_number, cells[1:])


def _table(path: Path) -> TextTable | None:
    """None if spaces part the cells. A fault of the text is met again in reading it so."""
    for starts in (lambda cells: _is_header(cells) or _names_file(cells), _has_numbers):
        with suppress(LabelFileError):
            return TextTable(path, starts, "a path and a label")
    return None


def _header(reading: Reading, cells: list[str]) -> _Header | None:
    if not _is_header(cells):
        return None
    names = [plain(cell) for cell in cells]

    def first(known: tuple[str, ...]) -> int | None:
        return next((names.index(name) for name in known if name in names), None)

    if (times := [name for name in names if _PART_OF_VIDEO.search(name)]) and reading.options.format is None:
        reading.doubt(
            "columns that may be times",
            f"each whole video gets its class, whatever {some(times)} say. If only a part has it, write a CSV of "
            "bouts. If all of it does, --format class_list ends this warning.",
        )
    facts = {fact: at for fact, known in _FACTS.items() if (at := first(known)) is not None}
    header = _Header(first(_PATH) or 0, first(_LABEL) or 0, first(_SPLIT), facts)
    used = [names[at] for at in (*header[:3], *facts.values()) if at is not None]
    harmless = "|".join((_HARMLESS, *_PATH, *times))
    reading.check_fields(Fields("columns", "|".join(used), harmless), filter(None, names))
    return header


def _under(header: _Header, cells: list[str], table: TextTable) -> Line:
    def cell(at: int | None) -> str:
        return cells[at] if at is not None and at < len(cells) else ""

    if not (name := cell(header.path)):
        raise table.error(f"expected a path and a label, but found {some(cells)}.")
    facts = {fact: float(cell(at)) for fact, at in header.facts.items() if _FACT.fullmatch(cell(at))}
    return Line(name, _values(cell(header.label)), cell(header.split), facts)


def _spaced_lines(reading: Reading) -> list[Line]:
    """A csv reader would not keep a path's own spaces."""
    lines: list[Line] = []
    with open_text(reading.path) as file:
        for number, text in enumerate(map(str.strip, file), start=1):
            if line := _spaced_line(text):
                lines.append(line)
            elif lines and text.strip(",;") and not _is_header(text.split()):
                raise reading.error(f"line {number}: expected a path and a label, but found {text!r:.200}.")
    return lines or _bare_paths(reading)


def _bare_paths(reading: Reading) -> list[Line]:
    """Without a suffix or a label, only the folders show that the lines are paths."""
    names = read_text(reading.path).split()
    if not names or not all(PureWindowsPath(name).parent.name for name in names):
        raise reading.error("expected rows of a video's path and its label.")
    return [Line(name, ()) for name in names]


def _spaced_line(text: str) -> Line | None:
    if quoted := re.fullmatch(r'"([^"]+)"(.*)', text):
        name, rest = quoted.groups()
    elif ends := [x.end() for x in MEDIA_NAME.finditer(text) if not text[x.end() : x.end() + 1].strip()]:
        name, rest = text[: ends[0]], text[ends[0] :]
    elif suffix := _ANY_FILE.search(text):
        name, rest = text[: suffix.end()], text[suffix.end() :]
    elif numbers := _NUMBERS_AT_END.search(text):
        name, rest = text[: numbers.start()], numbers[0]
    else:
        return None
    return Line(name, _values(rest.strip().strip('"')))
