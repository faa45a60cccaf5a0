"""The lists that give names to the class numbers in label files."""

import csv
import re
from collections import Counter
from pathlib import Path
from typing import Any

from vidlabel_data.errors import LabelFileError, brief, some
from vidlabel_data.interchange.parsing.documents import read_json, read_yaml
from vidlabel_data.interchange.parsing.text import plain, read_text

_NUMBER = re.compile(r"(-?\d{1,9})(\.0*)?")  # pandas writes whole numbers as floats in a column with gaps
_NUMBER_KEYS = (
    *("id", "label id", "class id", "action id", "category id"),
    *("index", "idx", "class index", "class idx", "label index", "number", "label", ""),
)
_NAME_KEYS = ("display name", "name", "label name", "class name", "action name", "label", "class", "action", "category")
_ONE_COLUMN = ("name", "label", "class", "class name")  # a header, which would shift every class by one
_PBTXT_FIELD = re.compile(r"""(\w+)\s*:\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([\w-]+))""")

_Pairs = list[tuple[Any, Any]]  # number and name, unchecked


def class_number(text: str) -> int | None:
    return int(found[1]) if (found := _NUMBER.fullmatch(text)) else None


def unnamed_class(number: int | str) -> str:
    """The label of a class that has only a number, as Ultralytics calls it."""
    return f"class_{number}"


def read_classes(given: Path | int) -> dict[int, str]:
    """In the order of their numbers. A count gives the names "0", "1" and so on."""
    if isinstance(given, int):
        return {number: str(number) for number in range(given)}
    if not given.is_file():
        raise LabelFileError(f"There is no file {given}. Give --classes a list of the classes, or their count.")
    if given.suffix.lower() in (".yaml", ".yml"):
        return classes_in(read_yaml(given), given)
    if given.suffix.lower() == ".json":
        return classes_in(read_json(given, "list of classes"), given)
    text = read_text(given)
    if re.search(r"(?m)^[ \t]*(item|label)[ \t]*:?[ \t]*\{", text):
        return _checked(_in_pbtxt(text), given)
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t,;")]
    if given.suffix.lower() == ".csv" and lines and plain(lines[0].strip('"')) in _ONE_COLUMN:
        return _checked([(at, row[0]) for at, row in enumerate(csv.reader(lines[1:]))], given)
    return _checked(_in_lines(lines, given), given)


def classes_in(document: Any, path: Path) -> dict[int, str]:
    """From JSON or YAML: a list of names or records, a map in either direction, or one of these under `names`."""
    if isinstance(document, dict):
        inner = (document.get(key) for key in ("names", "categories", "classes", "labels", "id2label"))
        document = next((x for x in inner if isinstance(x, list | dict)), document)
    pairs: _Pairs = []
    if isinstance(document, list):
        pairs = [_in_record(x, at) if isinstance(x, dict) else (at, x) for at, x in enumerate(document)]
    elif isinstance(document, dict):
        is_by_number = all(map(_is_number, document))
        pairs = [(key, value) if is_by_number else (value, key) for key, value in document.items()]
    return _checked(pairs, path)


def _is_number(value: object) -> bool:
    return isinstance(value, int | str) and class_number(str(value)) is not None


def _in_record(record: dict[Any, Any], place: int | None) -> tuple[Any, Any]:
    fields = {plain(str(key)): value for key, value in record.items()}
    number_key = next((key for key in _NUMBER_KEYS if _is_number(fields.get(key))), None)
    name = next((fields[key] for key in _NAME_KEYS if key in fields and key != number_key), None)
    return (place if number_key is None else fields[number_key], name)


def _in_pbtxt(text: str) -> _Pairs:
    blocks = re.split(r"(?m)^[ \t]*(?:item|label)[ \t]*:?[ \t]*\{", re.sub(r"(?m)^[ \t]*#.*", "", text))[1:]
    # Reversed, so that an item's own id wins over those of the keypoints inside it.
    fields = (reversed(_PBTXT_FIELD.findall(block)) for block in blocks)
    return [_in_record({key: re.sub(r"\\(.)", r"\1", "".join(forms)) for key, *forms in x}, None) for x in fields]


def _in_lines(lines: list[str], path: Path) -> _Pairs:
    """A table with a header; or a number on every line, before or after the name; or else names only."""
    for delimiter in "\t;,":
        rows = [[x.strip() for x in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
        for at, header in enumerate(rows[:3]):  # a title may come first
            if len(header) > 1 and {*map(plain, header)} & {*_NAME_KEYS}:
                records = [dict(zip(header, row, strict=False)) for row in rows[at + 1 :]]
                if records and not any(map(_is_number, header)):
                    is_numbered = _in_record(records[0], None)[0] is not None
                    if not is_numbered and (unknown := [key for key, x in records[0].items() if _is_number(x)]):
                        raise LabelFileError(
                            f"{path}: its column {unknown[0]!r} may or may not number the classes. "
                            "Name it 'id', or remove it."
                        )
                    return [_in_record(x, None if is_numbered else place) for place, x in enumerate(records)]
        if all(len(row) == 2 for row in rows):
            if all(_is_number(row[0]) for row in rows):
                return [(number, name) for number, name in rows]
            if all(_is_number(row[1]) for row in rows):
                return [(number, name) for name, number in rows]
    numbered = [re.fullmatch(r"(\d{1,9})(?:\s*[:,;]\s*|\s+)(\S.*)", line) for line in lines]
    if all(numbered):
        return [(found[1], found[2]) for found in numbered if found]
    return list(enumerate(lines))


def _checked(pairs: _Pairs, path: Path) -> dict[int, str]:
    if not pairs:
        raise LabelFileError(f"{path} lists no classes. Give one name a line, in the order of their numbers.")
    for number, name in pairs:
        if not _is_number(number) or not isinstance(name, str | int | float) or not str(name).strip():
            raise LabelFileError(f"{path}: expected a class's number and name, not {brief(number)} and {brief(name)}.")
    if twice := [number for number, count in Counter(int(float(number)) for number, _ in pairs).items() if count > 1]:
        raise LabelFileError(f"{path} gives the numbers {some(twice)} to several classes. Give each its own.")
    return dict(sorted((int(float(number)), str(name).strip()) for number, name in pairs))
