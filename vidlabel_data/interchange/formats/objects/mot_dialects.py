"""What the fields after a MOT row's box mean. The benchmarks, the editors and the trackers all differ."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidlabel_data.errors import some
from vidlabel_data.interchange.formats.objects.mot_table import CLASS, NINTH, SCORE, TENTH, Rows
from vidlabel_data.interchange.parsing.class_names import unnamed_class
from vidlabel_data.interchange.parsing.text import read_text
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Objects, members
from vidlabel_data.intervals import Bools, Floats

CLASSES = (
    *("pedestrian", "person_on_vehicle", "car", "bicycle", "motorbike", "non_motorized_vehicle", "static_person"),
    *("distractor", "occluder", "occluder_on_ground", "occluder_full", "reflection", "crowd"),
)
_VISDRONE_CLASSES = (
    *("ignored_region", "pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle"),
    *("bus", "motor", "others"),
)
_NO_CLASS = "unlabelled"
LABELS_FILE = "labels.txt"  # CVAT writes one beside gt.txt


@dataclass(frozen=True)
class Kind:
    """What a file's name and place say of it."""

    is_truth: bool
    is_visdrone: bool


def objects_of(reading: Reading, rows: Rows, kind: Kind) -> Objects:
    values = rows.values
    seventh, ninth, classes = values[:, SCORE], values[:, NINTH], _classes(rows, kind)
    # In ground truth the seventh field is a flag, and 0 means "ignore". Elsewhere it is a score.
    is_flag = bool(np.isin(seventh, (0, 1)).all() and seventh.any())
    is_ignored = (seventh == 0) & (kind.is_truth or is_flag)
    is_trackers = is_flag and not kind.is_truth and _is_trackers(reading, rows, classes)
    is_truth = kind.is_truth or (is_flag and not is_trackers)
    scores = seventh
    if is_trackers and NINTH not in rows.named and rows.width == 9 and (ninth % 1 > 0).any():
        scores = ninth
        reading.summary.note("The ninth field was taken for a score, as BoxMOT writes it.")
    elif is_truth or is_flag:  # a model's boxes, sent out for review, have their scores among the flags
        scores = np.where((seventh > 0) & (seventh < 1), seventh, np.nan)
    stated = scores[~np.isnan(scores)]
    is_probability = ((stated >= 0) & (stated <= 1)).all() and stated.any()
    details: dict[str, Floats] = {}
    if kind.is_visdrone:
        details = {"truncation": ninth, "occlusion": values[:, TENTH]}
        details = {name: np.where(column > 0, column, np.nan) for name, column in details.items()}
    elif NINTH in rows.named or (is_truth and classes is not None and rows.width == 9):
        details["visibility"] = np.where((ninth >= 0) & (ninth < 1), ninth, np.nan)
    if not is_probability and len(np.unique(stated)) > 1:
        details["score"] = scores
    return Objects(
        frames=values[:, 0].astype(np.int64) - 1,
        labels=_labels(reading, classes, _names(reading, rows, classes, kind, is_truth), is_ignored),
        tracks=values[:, 1].astype(np.int64),
        boxes=np.hstack([values[:, 2:4], values[:, 2:4] + values[:, 4:6]]),
        confidence=scores if is_probability else None,
        details=_texts(details, len(values)) if details else None,
        is_ignored=is_ignored,
    )


def _texts(details: dict[str, Floats], count: int) -> list[str | None]:
    texts: list[str | None] = [None] * count
    table = np.column_stack(list(details.values()))
    for at in np.flatnonzero(np.isfinite(table).any(axis=1)).tolist():
        texts[at] = members({name: x for name, x in zip(details, table[at].tolist(), strict=True) if np.isfinite(x)})
    return texts


def _classes(rows: Rows, kind: Kind) -> Floats | None:
    """Each row's class, -1 for none; or None if the eighth field is something else."""
    classes = np.nan_to_num(rows.values[:, CLASS], nan=-1).clip(-1, 2**31)
    if not (classes >= 0).any() or (classes % 1).any():
        return None
    if rows.class_names or CLASS in rows.named or kind.is_visdrone or rows.width <= 9:
        return classes
    # The last three of ten are a place in the world, or filled with one number, unless two are small codes.
    has_codes = np.isin(np.nan_to_num(rows.values[:, NINTH:]), (-1, 0, 1, 2)).all()
    return classes if has_codes and set(np.unique(classes).tolist()) not in ({0}, {1}) else None


def _is_trackers(reading: Reading, rows: Rows, classes: Floats | None) -> bool:
    """A tracker may write 1 in the place of the flag, but MOTChallenge has no class 0, and a score is never 1."""
    if classes is None or reading.path.with_name(LABELS_FILE).is_file():
        return False
    has_scores = (rows.values[:, NINTH] % 1 > 0).all() and (classes != 1).any()
    return bool(rows.values[:, SCORE].all() and (has_scores or (classes == 0).any()))


def _names(reading: Reading, rows: Rows, classes: Floats | None, kind: Kind, is_truth: bool) -> dict[int, str]:
    """The name of each class that has one."""
    if classes is None or reading.options.label or rows.class_names:
        return dict(enumerate(rows.class_names))
    used = {int(number) for number in np.unique(classes[classes >= 0])}
    given: Path | int | None = reading.options.classes
    listed = reading.path.with_name(LABELS_FILE)
    if isinstance(given, Path) and given.name == LABELS_FILE and is_truth and 0 not in used:
        listed, given = given, None
    if given is not None:
        names = reading.classes or {}
        if is_truth and not kind.is_visdrone and 0 in names and 0 not in used:
            problem = f"its class 1 becomes {names.get(1)!r}, since --classes counts from 0"
            _doubt(reading, f"{problem}. If the file counts from 1, number the list's lines: `1 {names[0]}`.")
    elif listed.is_file():
        names = dict(enumerate(filter(None, map(str.strip, read_text(listed).splitlines())), start=1))
    elif kind.is_visdrone:
        names = dict(enumerate(_VISDRONE_CLASSES))
    elif is_truth and rows.width <= 9 and 0 not in used:
        names = dict(enumerate(CLASSES, start=1))
        if others := sorted(set(classes[(rows.values[:, SCORE] != 0) & (classes > 1)].astype(int).tolist())):
            problem = f"its classes {some(others)} get MOTChallenge's names, though that scores only pedestrians"
            _doubt(
                reading, f"{problem}. If they are others, list them in a {LABELS_FILE} beside it, or pass --classes."
            )
        return names
    else:
        reading.summary.note("The file has numbers for its classes. To name them, pass --classes.")
        return {}
    if unknown := sorted(used - names.keys()):
        listed_numbers = f"{min(names, default=1)} to {max(names, default=0)}"
        problem = f"it has the classes {some(unknown)}, but their list runs from {listed_numbers}"
        _doubt(reading, f"{problem}. Check that it is this file's list, and that both count alike.")
    return names


def _doubt(reading: Reading, problem: str) -> None:
    reading.doubt("classes that may be named wrongly", problem)


def _labels(reading: Reading, classes: Floats | None, names: dict[int, str], is_ignored: Bools) -> list[str]:
    if reading.options.label or classes is None:
        return [reading.label(reading.options.label or CLASSES[0])] * len(is_ignored)
    numbers = classes.astype(np.int64).tolist()
    kept = set(classes[~is_ignored].tolist())
    in_order = sorted(set(numbers), key=lambda n: (n not in kept, n))  # so that distractors move no other's index
    label_of = {n: reading.label(names.get(n, unnamed_class(n))) for n in in_order if n >= 0}
    if missing := numbers.count(-1):
        label_of[-1] = reading.label(_NO_CLASS)
        reading.doubt("objects without a class", f"{missing:,} of its rows have no class, and get {_NO_CLASS!r}.")
    return [label_of[number] for number in numbers]
