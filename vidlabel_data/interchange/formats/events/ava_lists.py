"""The lists that come with AVA's labels: its actions, the times that were labelled, and those to exclude."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

from vidlabel_data.errors import some
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.parsing.class_names import read_classes
from vidlabel_data.interchange.parsing.folder_walk import children
from vidlabel_data.interchange.parsing.text import TEXT_SUFFIXES, TextTable, read_text
from vidlabel_data.interchange.reading import Reading

AVA_CSV_NAME = "ava_csv"
_NUMBER = re.compile(r"\d+([.,]\d*)?")


def _is_action_list(path: Path) -> bool:
    return path.name.lower().endswith((".pbtxt", ".pbtxt.txt"))


def _lists_times(kind: str) -> Callable[[Path], bool]:
    return lambda path: path.suffix.lower() in TEXT_SUFFIXES and f"{kind}_timestamps" in path.name.lower()


_is_excluded, _is_included = _lists_times("excluded"), _lists_times("included")


def _version(path: Path) -> list[str]:
    return re.findall(r"v\d+\.\d+", path.name.lower())


def _companions(reading: Reading, is_of_kind: Callable[[Path], bool]) -> list[Path]:
    """Those given among the files, else those beside this one; of its own version, if there are any."""
    given = [Path(path) for path, format in reading.summary.formats.items() if format == AVA_LISTS.name]
    beside = children(reading.path.parent, ".pbtxt", *TEXT_SUFFIXES)
    paths = [path for path in given if is_of_kind(path)] or [x for x in beside if is_of_kind(x) and x.is_file()]
    return [path for path in paths if _version(path) == _version(reading.path)] or paths


def action_labels(reading: Reading, used: Collection[int]) -> dict[int, str]:
    """Declare the actions in the order of their numbers, and give the label of each."""
    given = reading.options.classes
    if isinstance(given, int):
        first = 0 if 0 in used else 1
        names = {number: str(number) for number in range(first, first + given)}
    elif paths := [given] if given else _companions(reading, _is_action_list):
        names = _fullest_list(reading, paths, used)
    else:
        if used:
            reading.summary.note("The actions are named by their numbers. Give their list with --classes FILE.")
        return {number: reading.label(str(number)) for number in sorted(used)}
    reading.declare_classes(names.values())
    return {number: reading.label(name) for number, name in names.items()}


def _fullest_list(reading: Reading, paths: list[Path], used: Collection[int]) -> dict[int, str]:
    """AVA ships all its 80 actions, and the 60 that are scored."""
    lists = {path: read_classes(path) for path in paths}
    path = max(lists, key=lambda path: len(lists[path]))
    if others := [other.name for other in paths if not lists[other].items() <= lists[path].items()]:
        raise reading.ambiguous(f"with the actions of {path.name}", f"with {others[0]}", "Choose one with --classes.")
    if 0 in lists[path] and used and 0 not in used:
        raise reading.ambiguous(
            f"with {lists[path][0]!r} of {path.name} as action 0",
            "as action 1, where AVA starts",
            "Give --classes a list with a number before each name, and without action 0.",
        )
    choice = " Pick another list with --classes." if len(paths) > 1 else ""
    reading.summary.note(f"The {len(lists[path])} actions are those of {path.name}.{choice}")
    return lists[path]


def _rows(reading: Reading, paths: list[Path], width: int, expected: str) -> list[tuple[str, float]]:
    """The first cell and the second in the last."""
    found = []
    for path in paths:
        reading.summary.note(f"Times were taken from {path.name}.")
        if not read_text(path).strip():  # people who copy AVA's layout leave these files empty
            continue
        table = TextTable(
            path, lambda cells: len(cells) >= width and bool(_NUMBER.fullmatch(cells[width - 1])), expected
        )
        for cells in table:
            if len(cells) < width or any(cells[width:]) or not _NUMBER.fullmatch(cells[width - 1]):
                raise table.error(f"expected {expected}, but found {some(cells)}.")
            found.append((cells[0], table.number(cells[width - 1])))
    return found


def excluded_times(reading: Reading) -> dict[str, set[float]]:
    by_video: dict[str, set[float]] = defaultdict(set)
    for name, second in _rows(reading, _companions(reading, _is_excluded), 2, "a video and a second"):
        by_video[name].add(second)
    return by_video


def included_times(reading: Reading, used_by_video: list[set[float]]) -> set[float]:
    """The seconds that were labelled in every video. None count if they are not the file's, as for AVA-Kinetics."""
    paths = _companions(reading, _is_included)
    if paths and not _companions(reading, _is_excluded):
        reading.summary.note(f"{paths[0].name} gives no true negatives without the list of excluded times.")
        return set()
    included = {second for _, second in _rows(reading, paths, 1, "one second on each line")}
    if included and not all(used <= included for used in used_by_video):
        reading.summary.note(f"{paths[0].name} lacks times of {reading.source}, so it gives that no true negatives.")
        return set()
    if 2 * sum(map(len, used_by_video)) < len(included) * len(used_by_video):  # most of AVA's key frames have people
        reading.doubt(
            "excerpts",
            f"it has under half of the times in {paths[0].name}, and seems an excerpt. So the others are not taken for "
            "true negatives. To state one, add a line with only its video and second.",
        )
        return set()
    return included


def recognises(file: LabelFile) -> bool:
    return file.path.is_file() and any(is_it(file.path) for is_it in (_is_action_list, _is_excluded, _is_included))


def read(reading: Reading) -> None:
    """The reader of the labels asks for the lists, so they may come in any order."""
    if AVA_CSV_NAME not in reading.summary.formats.values():
        raise reading.error("it is one of AVA's lists, and holds no labels. Import it together with the CSV of boxes.")


AVA_LISTS = Format("ava_lists", "ava", recognises, read)
