"""The lines of an AVA CSV: video, second, x0, y0, x1, y1 as fractions, action, and a person's id or a score."""

import math
import re
from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.interchange.format import LabelFile
from vidlabel_data.interchange.parsing.text import TEXT_SUFFIXES, TextTable, plain
from vidlabel_data.intervals import Floats

SECOND, BOX, ACTION, LAST = 0, slice(1, 5), 5, 6  # the columns of a video's rows, which have NaN for an empty cell
_WIDTH = 7
_OVERHANG = 0.5  # detectors' boxes reach past the picture
_EXPECTED = "a video, a second, x0, y0, x1, y1 as fractions of the picture, an action, and a person's id or a score"
_NUMBER = re.compile(r"-?(\d+[.,]?\d*|[.,]\d+)(e-?\d+)?", re.IGNORECASE)


@dataclass
class AvaRows:
    by_video: dict[str, Floats]
    has_scores: bool  # in the last column


def _filled(cells: list[str]) -> list[str]:
    """Without the empty cells to which a spreadsheet pads short rows."""
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell), default=0)]


def _is_row(cells: list[str]) -> bool:
    cells = _filled(cells)
    return len(cells) in (2, 6, 7, 8) and all(
        _NUMBER.fullmatch(x) for at, x in enumerate(cells) if at and (x or at != 6)
    )


def _starts_rows(cells: list[str]) -> bool:
    """A first row with a bad cell is no header."""
    return _is_row(cells) or (len(cells) >= _WIDTH and bool(_NUMBER.fullmatch(cells[1])))


def _has_box(cells: list[str]) -> bool:
    if len(cells) < _WIDTH or len(_filled(cells)) == 2 or not _is_row(cells):
        return False
    return all(-_OVERHANG <= float(cell.replace(",", ".")) <= 1 + _OVERHANG for cell in cells[2:6])


def recognises(file: LabelFile) -> bool:
    """No other format has a box of fractions in these columns: in MOT's, it would be a pixel wide."""
    if not file.has_suffix(*TEXT_SUFFIXES):
        return False
    for delimiter in ",;\t":
        lines = (line for line in file.head.splitlines() if line.count(delimiter) >= _WIDTH - 1)
        rows = ([cell.strip(' "') for cell in line.split(delimiter)] for line in lines)
        boxes = [_has_box(cells) for cells in islice((x for x in rows if _is_row(x) and len(_filled(x)) > 2), 20)]
        if boxes and all(boxes):
            return True
    return False


def read_rows(path: Path) -> AvaRows:
    table = TextTable(path, _starts_rows, f"rows of {_EXPECTED}")
    header = next((cells for cells in table.above() if len(_filled(cells)) >= _WIDTH - 1), None)
    if header and not re.fullmatch(r"(x ?(0|1|min)|left) .*(x ?(1|2|max)|right) .*", " ".join(map(plain, header[2:6]))):
        raise LabelFileError(f"{path}: its header has {some(header, 8)}, but AVA's columns are {_EXPECTED}.")
    numbers, has_point = defaultdict[str, "array[float]"](lambda: array("d")), False
    for cells in table:
        if cells != header:  # files joined end to end repeat it
            cells = cells if cells[-1] else _filled(cells)
            numbers[cells[0]].extend(_numbers(table, cells))
            has_point = has_point or (len(cells) > _WIDTH and not cells[-1].isdecimal())
    by_video = {name: np.frombuffer(values).reshape(-1, _WIDTH) for name, values in numbers.items()}
    if all(np.isnan(rows[:, BOX]).all() for rows in by_video.values()):
        raise LabelFileError(f"{path} lists times but no box, as the files of test videos do. It holds no labels.")
    last = np.concatenate([rows[:, LAST] for rows in by_video.values()])
    return AvaRows(by_video, _are_scores(path, last[~np.isnan(last)], has_point))


def _numbers(table: TextTable, cells: list[str]) -> list[float]:
    values = table.numbers(cells[1:])
    is_read = all(math.isfinite(value) or not cell for value, cell in zip(values, cells[1:], strict=True))
    if len(cells) not in (2, 6, 7, 8) or not is_read or not all(cells[:6]):
        raise table.error(f"expected {_EXPECTED}, but found {some(cells, 9)}.")
    if len(cells) > 2 and not -_OVERHANG <= min(values[BOX]) <= max(values[BOX]) <= 1 + _OVERHANG:
        raise table.error(f"the box {some(cells[2:6])} is not in fractions of the picture.")
    if len(cells) > 6 and cells[6] and not values[ACTION].is_integer():
        raise table.error(f"the action {cells[6]!r} is not a whole number.")
    return values + [math.nan] * (_WIDTH - len(values))


def _are_scores(path: Path, last: Floats, has_point: bool) -> bool:
    """Whole numbers are ids, except for the 1.0 with which true boxes pass for detections."""
    if (last == last.round()).all():
        return has_point and bool((last == 1).all())
    if last.min() < 0 or last.max() > 1:
        raise LabelFileError(
            f"{path}: its last column runs from {last.min():g} to {last.max():g}, so it holds neither people's ids, "
            "which are whole numbers, nor scores from 0 to 1."
        )
    return True
