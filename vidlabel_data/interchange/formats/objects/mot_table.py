"""The rows of a MOT file, as the benchmarks, trackers, pandas and NumPy write them."""

import re
from array import array
from dataclasses import dataclass, field

import numpy as np

from vidlabel_data.errors import some
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.text import TextTable, check_document_size, open_text, plain
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.intervals import Floats
from vidlabel_data.limits import FRAMES

FIELDS = 10
SCORE, CLASS, NINTH, TENTH = range(6, FIELDS)
WHOLE_NUMBER = r"\d+([.,]0*)?|\d[.,]\d+[eE]\+\d+"  # NumPy writes 3 as 3.000000000000000000e+00
# What a header may call the first six fields. A "c" rules out centres: cx, x_center.
_COLUMN_NAMES = ("frame", "id|track|obj", "left|^[^cx]*x[^c]*$", "top|^[^cy]*y[^c]*$", r"width|\bw\b", r"height|\bh\b")
_LATER_NAMES = {
    SCORE: "conf|score|prob|flag|ignored|consider|mark",
    CLASS: "class|cls|label|categ|species",
    NINTH: "vis",
}
_COLUMNS = Fields("columns", "", "x|y|z|world x|world y|world z|wx|wy|wz|3d x|3d y|3d z|unused|truncation|occlusion")


@dataclass
class Rows:
    values: Floats  # (n, 10), with NaN for absent fields
    width: int = 0  # the most fields in any row
    named: set[int] = field(default_factory=set)  # the fields past the sixth that a header names
    class_names: list[str] = field(default_factory=list)  # if the classes are texts, which `values` counts from 0


def read_rows(reading: Reading) -> Rows:
    check_document_size(reading.path)
    with open_text(reading.path) as file:
        if not any(line.strip() for line in file):  # a tracker that found nothing writes an empty file
            return Rows(np.zeros((0, FIELDS)))
    table = TextTable(reading.path, _is_row, "rows of frame, id, left, top, width, height", "\t;, ")
    order, named = _read_header(reading, table)
    values, width = array("d"), 0
    texts: dict[str, int] = {}  # the class cells, which are numbers only if all of them are
    for cells in table:
        if order:
            cells = [cells[at] if at is not None and at < len(cells) else "" for at in order]
        while cells and not cells[-1]:
            cells.pop()
        width, fields = max(width, len(cells)), [*cells[:FIELDS], *["nan"] * (FIELDS - len(cells))]
        text, fields[CLASS] = fields[CLASS], "nan"
        row = table.numbers(fields)
        if not np.isfinite(sum(row[:6])) or row[0] % 1 or row[1] % 1:
            raise table.error(f"expected frame, id, left, top, width and height, but found {some(cells, 6)}.")
        if max(abs(row[0]), abs(row[1])) > FRAMES.most:
            raise table.error(f"the frame and id {some(cells[:2])} must be at most {FRAMES.most:,}.")
        row[CLASS] = texts.setdefault(text, len(texts))
        values.extend(row)
    rows = Rows(np.asarray(values).reshape(-1, FIELDS), width, named)
    if width > FIELDS:
        reading.check_fields(_COLUMNS, [f"column {number}" for number in range(FIELDS + 1, width + 1)][:FIELDS])
    _settle_classes(rows, table, list(texts))
    return rows


def _is_row(cells: list[str]) -> bool:
    """A table without names has the header 0, 1, 2 when pandas saves it."""
    is_header = cells == [str(number) for number in range(len(cells))]
    return len(cells) >= 6 and bool(re.fullmatch(WHOLE_NUMBER, cells[0])) and not is_header


def _settle_classes(rows: Rows, table: TextTable, texts: list[str]) -> None:
    places = rows.values[:, CLASS].astype(np.int64)
    is_empty = [text.lower() in ("", "nan", "none", "null", "na", "n/a", "-") for text in texts]
    if all(
        empty or re.fullmatch(r"[-+]?[.,]?\d[-+\d.,eE]*", text) for text, empty in zip(texts, is_empty, strict=True)
    ):
        rows.values[:, CLASS] = np.array([table.number(text) for text in texts])[places]
    else:
        rows.class_names = texts
        rows.values[np.array(is_empty)[places], CLASS] = np.nan


def _read_header(reading: Reading, table: TextTable) -> tuple[list[int | None], set[int]]:
    """Which column holds each field, if there is a header; and the later fields that it names.

    Any table of six numbers looks like MOT, and a header may show that its columns mean something else.
    """
    above = table.above()[::-1]  # a row of units may lie between the header and the numbers
    headers = (cells for cells in above if len(cells) >= 6 and any("frame" in plain(cell) for cell in cells))
    cells = next(headers, above[0] if above else [])
    names = [plain(cell.lstrip("#")) for cell in cells if cell != "#"]
    # pandas puts its index first, without a name. Each time that it reads the file again, it adds one.
    start = next((at for at, name in enumerate(names) if not re.fullmatch(r"|unnamed: [\d.]+|index", name)), 0)
    if names[start:] == [str(number) for number in range(len(names) - start)] and len(names) - start >= 6:
        return list(range(start, len(names))), set()
    if sum(map(bool, names)) < 6 or (table.delimiter == " " and "frame" not in names):
        return [], set()
    if not all(map(re.search, _COLUMN_NAMES, names[start:])):
        if reading.options.format is None:
            raise reading.error(
                f"its columns are {some(cells, 6)}, but MOTChallenge has frame (from 1), id, left, top, width "
                "and height. Convert it to those, or pass --format mot if that is what they hold."
            )
        return list(range(start, len(names))) if start else [], set()
    later = {at: name for at, name in enumerate(names) if at >= start + 6}
    found: dict[int, int] = {}
    for place, pattern in _LATER_NAMES.items():
        matches = (at for at, name in later.items() if re.search(pattern, name) and at not in found.values())
        if (at := next(matches, None)) is not None:
            found[place] = at
    reading.check_fields(_COLUMNS, (name for at, name in later.items() if name and at not in found.values()))
    order: list[int | None] = [*range(start, start + 6)]
    for place in range(SCORE, FIELDS):  # a field without a name means what its place does
        order.append(found.get(place, None if later.get(start + place) else start + place))
    return order, set(found)
