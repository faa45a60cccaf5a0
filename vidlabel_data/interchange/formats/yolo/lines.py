"""The lines of YOLO's label files: a class, then a box, a polygon or a pose, then perhaps a score and a track.

Nothing in a file says which, so every reading is tried against all lines.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.interchange.format import LabelFile
from vidlabel_data.interchange.formats.yolo.description import Description
from vidlabel_data.interchange.parsing.text import read_text
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.intervals import Floats

_START = re.compile(r"\s*\d+(\.0*)?([ \t]+(-?[01]|-?[01]?\.\d+|[\d.]+e[-+]\d+)){4}(\s|$)")
_BOX = 5  # numbers on a line, with the class
_CORNERS = 8  # numbers, of a rotated box
_ROUNDING = 1e-4
_ROTATED_BOX = 11  # at most: four corners, a score and a track
_MANY = 5  # lines, of which a model's outlines would not all have one length
_FOR_POSES = "Poses need kpt_shape in data.yaml, which --classes can name."
_OVERHANG = 0.01  # what Ultralytics allows
_FARTHEST = 2.0  # a model's rotated boxes and keypoints may reach well past the picture


class Line(NamedTuple):
    number: int  # the class's
    shape: Floats  # fractions of the picture
    score: float | None = None
    track: int | None = None


@dataclass(frozen=True)
class Layout:
    pose: tuple[int, int] | None = None  # keypoints, and numbers for each
    has_polygons: bool = False
    has_score: bool = False
    has_track: bool = False  # a tracker leaves it out on frames where it has no tracks yet

    def line(self, values: Floats) -> Line | None:
        """None if the numbers cannot be read in this way."""
        rest = len(values) - self.has_score
        if self.has_polygons and rest > _BOX:
            width = rest - 1 + rest % 2
        else:
            width = _BOX + (self.pose[0] * self.pose[1] if self.pose else 0)
        if not 0 <= rest - width <= self.has_track or (self.has_polygons and self.has_track and width == _BOX):
            return None
        score, track = values[width] if self.has_score else None, values[-1] if rest > width else None
        if (score is not None and not 0 <= score <= 1) or (track is not None and (track % 1 or not 0 < track < 2**31)):
            return None
        return Line(int(values[0]), values[1:width], score and float(score), None if track is None else int(track))

    def fits(self, files: Sequence[Sequence[Floats]]) -> bool:
        has_any_track = False
        for rows in files:
            lines = [line for line in map(self.line, rows) if line and self._is_in_range(line)]
            tracks = [line.track for line in lines if line.track is not None]
            if len(lines) < len(rows) or len(tracks) not in (0, len(lines)) or (tracks[1:] and set(tracks) == {1}):
                return False
            has_any_track |= bool(tracks)
        return has_any_track == self.has_track

    def _is_in_range(self, line: Line) -> bool:
        """A track taken for a polygon's last number is out of range, unless it is 1."""
        return not self.has_polygons or line.shape[-1] < _FARTHEST

    def __str__(self) -> str:
        shapes = f"poses of {self.pose[0]} keypoints" if self.pose else "polygons" if self.has_polygons else "boxes"
        return f"its lines are {shapes}" + " with a score" * self.has_score + " with a track" * self.has_track


def has_lines(path: Path) -> bool:
    """Whether the file begins as a label file does."""
    return path.is_file() and bool(_START.match(LabelFile(path).head))


def read_numbers(path: Path) -> list[Floats]:
    rows = []
    for number, text in enumerate(read_text(path).splitlines(), start=1):
        if not (cells := text.partition("#")[0].split()):
            continue
        try:
            values = np.array(cells, np.float64)
        except ValueError:
            values = np.zeros(0)
        if len(values) < _BOX or not np.isfinite(values).all() or values[0] % 1 or not 0 <= values[0] < 2**31:
            raise LabelFileError(
                f"{path}, line {number}: expected a class's number and at least four fractions, parted by spaces "
                f"and with decimal points, but found {text!r:.100}."
            )
        rows.append(values)
    return rows


def layout_of(
    reading: Reading, files: Sequence[Sequence[Floats]], description: Description | None, *, is_prediction: bool
) -> Layout:
    """`files` has the rows of each. A description without `kpt_shape` says that there are no poses."""
    rows = [row for of_file in files for row in of_file]
    widths = {len(row) for row in rows}
    if description and description.kpt_shape:
        shape = Layout(description.kpt_shape)
    elif max(widths, default=0) <= (_BOX + 2 if is_prediction else _BOX + 1):
        shape = Layout()
    elif len(widths) == 1 and _has_visibility_flags(np.array(rows)):
        shape = Layout(((max(widths) - _BOX) // 3, 3))
    elif description is None and max(widths) - min(widths) <= is_prediction and not _are_rotated_boxes(rows):
        raise reading.ambiguous(
            f"its lines of {max(widths)} numbers are polygons",
            "they are poses",
            "Pass --classes with the model's or the dataset's data.yaml, which has kpt_shape for poses.",
        )
    else:
        shape = Layout(has_polygons=True)
    if not is_prediction:  # each file is checked by itself, so that a bad one is named
        scored = replace(shape, has_score=True)
        return scored if any(row[-1] % 1 for row in rows) and scored.fits(files) else shape
    layouts = [replace(shape, has_score=x, has_track=y) for x in (False, True) for y in (False, True)]
    if rows and (chosen := reading.options.last_column):
        layouts = [x for x in layouts if (x.has_track if chosen == "track" else x.has_score and not x.has_track)]
    fitting = [layout for layout in layouts if layout.fits(files)] if rows else layouts[:1]
    if len(fitting) > 1:
        raise reading.ambiguous(str(fitting[0]), str(fitting[1]), "Pass --last-column score or --last-column track.")
    if not fitting:
        raise reading.error(
            f"its lines have {some(sorted(widths))} numbers, which do not fit if {shape}, then perhaps a score "
            f"from 0 to 1, and a track from 1. {_FOR_POSES}"
        )
    if fitting[0].has_polygons and len(rows) >= _MANY and max(widths) - min(widths) <= 1 and min(widths) > _ROTATED_BOX:
        reading.doubt("polygons that may be poses", f"all its polygons have equally many corners. {_FOR_POSES}")
    return fitting[0]


def _has_visibility_flags(rows: Floats) -> bool:
    """No polygon has a 2 among its fractions."""
    flags = rows[:, _BOX + 2 :: 3]
    return (rows.shape[1] - _BOX) % 3 == 0 and bool(np.isin(flags, (0, 1, 2)).all() and (flags == 2).any())


def _are_rotated_boxes(rows: Sequence[Floats]) -> bool:
    """A rectangle's diagonals meet in their middles, also in fractions. An editor may have cut a few."""
    if not all(_CORNERS < len(row) <= _ROTATED_BOX for row in rows):
        return False
    a, b, c, d = np.array([row[1 : 1 + _CORNERS] for row in rows]).reshape(-1, 4, 2).swapaxes(0, 1)
    return bool(np.median(np.abs(a + c - b - d).max(axis=1)) < _ROUNDING)


def checked_lines(path: Path, rows: Sequence[Floats], layout: Layout, classes: dict[int, str] | None) -> list[Line]:
    """Refuse what Ultralytics calls a corrupt label."""
    lines = []
    for row in rows:
        if (line := layout.line(row)) is None:
            raise LabelFileError(f"{path} has a line of {len(row)} numbers, but {layout}. {_FOR_POSES}")
        lines.append(line)
        if classes and line.number not in classes:
            raise LabelFileError(
                f"{path} has the class {line.number}, but the classes are numbered {min(classes)} to {max(classes)}. "
                "Give the right list with --classes."
            )
        fractions = line.shape[:4] if layout.pose else line.shape
        reach = _OVERHANG if len(fractions) == 4 else _FARTHEST - 1
        points = line.shape[4:].reshape(layout.pose)[:, :2] if layout.pose else fractions
        if fractions.min() < -reach or fractions.max() > 1 + reach or points.max() > _FARTHEST:
            raise LabelFileError(
                f"{path} has positions from {line.shape.min():g} to {line.shape.max():g}, which are not fractions of "
                "the picture. Divide pixels by its width and height."
            )
    return lines
