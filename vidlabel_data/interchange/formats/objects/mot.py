"""MOTChallenge: `frame, id, left, top, width, height, flag or score, ...`, with frames counted from 1."""

import configparser
import re
from array import array
from pathlib import Path

import numpy as np

from vidlabel_data.errors import some
from vidlabel_data.interchange.boxes import Floats
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Objects, members
from vidlabel_data.interchange.text import TEXT_SUFFIXES, TextTable, plain, read_text
from vidlabel_data.limits import FRAMES

CLASSES = (
    *("pedestrian", "person_on_vehicle", "car", "bicycle", "motorbike", "non_motorized_vehicle"),
    *(
        "static_person",
        "distractor",
        "occluder",
        "occluder_on_ground",
        "occluder_full",
        "reflection",
        "crowd",
    ),
)
_FIELDS = 9  # the last of ten is a world coordinate
# What a header may call the first six fields. A "c" rules out centres: cx, x_center.
_COLUMN_NAMES = ("frame", "id|track|obj", "left|^[^cx]*x[^c]*$", "top|^[^cy]*y[^c]*$", r"width|\bw\b", r"height|\bh\b")
_ROW = re.compile(r'(?m)(^|\r)[ "]*\d+(\.0*)?([ ",;\t]+[-+]?\.?\d[-+\de.]*){5}')


def recognises(file: LabelFile) -> bool:
    return (file.path / "gt" / "gt.txt").is_file()


def resembles(file: LabelFile) -> bool:
    return file.has_suffix(*TEXT_SUFFIXES) and bool(_ROW.search(file.head))


def read(reading: Reading) -> None:
    if reading.path.is_dir():
        reading.path, reading.source = reading.path / "gt" / "gt.txt", "gt.txt"
    path = reading.path.absolute()
    video_id = _video(reading, path.parent.parent if path.parent.name in ("gt", "det") else None)
    values, width = _read_rows(reading)
    is_named_truth = "gt" in (path.stem.lower(), path.parent.name)
    # In ground truth the seventh field is a flag, and 0 means "ignore". Elsewhere it is a score.
    is_truth = is_named_truth or bool(np.isin(values[:, 6], (0, 1)).all() and values[:, 6].any())
    is_ignored = (values[:, 6] == 0) & is_truth
    scores, visibility = values[:, 6], values[:, 8]
    has_classes = width in (8, 9) and (values[~is_ignored, 7] >= 0).all()  # with ten fields, the eighth is a position
    is_probability = not is_truth and ((scores >= 0) & (scores <= 1)).all() and scores.any()
    details = None
    if is_truth and has_classes:
        details = [members({"visibility": value}) if 0 <= value < 1 else None for value in visibility.tolist()]
    elif not is_truth and not is_probability and len(np.unique(scores)) > 1:
        details = [members({"score": score}) if np.isfinite(score) else None for score in scores.tolist()]
    objects = Objects(
        frames=values[:, 0].astype(np.int64) - 1,
        labels=_labels(reading, values[:, 7] if has_classes else None, is_truth, len(values)),
        tracks=values[:, 1].astype(np.int64),
        boxes=np.hstack([values[:, 2:4], values[:, 2:4] + values[:, 4:6]]),
        confidence=scores if is_probability else None,
        details=details,
        is_ignored=is_ignored,
    )
    reading.add_objects(video_id, objects)


def _video(reading: Reading, sequence: Path | None) -> str:
    if sequence is None:
        return reading.video()
    info = configparser.ConfigParser(interpolation=None, default_section="Sequence")
    if (sequence / "seqinfo.ini").is_file():
        info.read_string(read_text(sequence / "seqinfo.ini"))
    facts = info.defaults()
    size = [int(facts[key]) for key in ("imwidth", "imheight") if key in facts]
    return reading.video(facts.get("name", ""), sequence.name, size=size if len(size) == 2 else None)


def _is_row(cells: list[str]) -> bool:
    return len(cells) >= 6 and bool(re.fullmatch(r"\d+([.,]0*)?", cells[0]))


def _check_header(reading: Reading, table: TextTable) -> None:
    """Any table of six numbers looks like MOT. A header may show that its columns mean something else."""
    for cells in table.above()[-1:]:
        names = [plain(cell) for cell in cells if cell]
        is_header = len(names) >= 6 and (table.delimiter != " " or "frame" in names)
        if is_header and not all(map(re.search, _COLUMN_NAMES, names)):
            raise reading.error(
                f"its columns are {some(cells, 6)}, but MOTChallenge has frame (from 1), id, left, top, width "
                "and height. Convert it to those, or pass --format mot if that is what they hold."
            )


def _read_rows(reading: Reading) -> tuple[Floats, int]:
    """(rows, 9) with NaN for absent fields, and the most fields in any row."""
    values, width = array("d"), 0
    if read_text(reading.path).strip():  # a tracker that found nothing writes an empty file
        table = TextTable(reading.path, _is_row, "rows of frame, id, left, top, width, height", "\t;, ")
        if reading.options.format is None:
            _check_header(reading, table)
        for cells in table:
            while not cells[-1]:
                cells.pop()
            row = table.numbers(cells[:_FIELDS])
            if len(row) < 6 or not np.isfinite(sum(row[:6])) or row[0] % 1 or row[1] % 1:
                raise table.error(f"expected frame, id, left, top, width and height, but found {some(cells, 6)}.")
            if max(abs(row[0]), abs(row[1])) > FRAMES.most:
                raise table.error(f"the frame and id {some(cells[:2])} must be at most {FRAMES.most:,}.")
            values.extend(row + [np.nan] * (_FIELDS - len(row)))
            width = max(width, len(cells))
    return np.array(values).reshape(-1, _FIELDS), width


def _labels(reading: Reading, classes: Floats | None, is_truth: bool, count: int) -> list[str]:
    if reading.options.label or classes is None:
        return [reading.label(reading.options.label or CLASSES[0])] * count
    listed = reading.path.with_name("labels.txt")  # CVAT writes one beside gt.txt
    names = read_text(listed).splitlines() if listed.is_file() else CLASSES if is_truth else ()
    name_of = dict(enumerate((name.strip() for name in names if name.strip()), start=1))
    numbers = np.nan_to_num(classes, nan=-1).astype(np.int64).tolist()
    label_of = {n: reading.label(name_of.get(n, f"class_{n}")) for n in sorted(set(numbers))}
    return [label_of[number] for number in numbers]


MOT = Format("mot", "motchallenge", recognises, read, ("label",), resembles=resembles)
