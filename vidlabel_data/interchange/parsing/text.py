"""Text files as people save them: with a byte order mark, any delimiter, a title, empty rows."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import TextIO

from vidlabel_data.errors import LabelFileError
from vidlabel_data.limits import DOCUMENT_BYTES, HEADER_ROW, check_unpacked

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")


def check_not_utf16(path: Path) -> None:
    """Without a byte order mark UTF-16 passes for UTF-8 full of NULs, and PowerShell's `>>` appends it to any file."""
    with path.open("rb") as file:
        if any(b"\0" in part for part in iter(partial(file.read, 1 << 20), b"")):
            raise LabelFileError(
                f'{path} is not UTF-8 text: it has NUL bytes, as UTF-16 does, which Excel\'s "Unicode Text" and '
                "PowerShell's > and >> write. Save it as UTF-8."
            )


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    check_not_utf16(path)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise LabelFileError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None


def check_document_size(path: Path) -> None:
    """JSON and XML are parsed whole, which takes many times their size in memory."""
    size = path.stat().st_size
    DOCUMENT_BYTES.check(size, f"{path} has {size:,} bytes", "Split it.", LabelFileError)


def read_text(path: Path) -> str:
    check_document_size(path)
    with open_text(path) as file:
        return file.read()


def inert(text: str, most: int = 80) -> str:
    """The start of a file's id or key, for a message that does not quote it. Control characters are spelt out."""
    return repr(text[:most])[1:-1]


def plain(name: str) -> str:
    """A header cell, without regard to letter case and spacing."""
    return " ".join(name.replace("_", " ").split()).casefold()


class TextTable:
    """The non-empty rows of a delimited file, from the first for which `starts` is true.

    The delimiter is the one under which such a row comes first. `expected` describes that row in the error.
    """

    def __init__(
        self, path: Path, starts: Callable[[list[str]], bool], expected: str, delimiters: str = "\t;,"
    ) -> None:
        self.path, self.line = path, 0
        self._decimal_marks: set[str] = set()
        found = [
            (self.line, order)
            for order, delimiter in enumerate(delimiters)
            if any(starts(cells) for cells in islice(self._rows(delimiter), HEADER_ROW.most))
        ]
        if not found:
            raise LabelFileError(f"{path}: expected {expected} near the top of the file.")
        self.first_line, order = min(found)
        self.delimiter = delimiters[order]

    def __iter__(self) -> Iterator[list[str]]:
        return (cells for cells in self._rows(self.delimiter) if self.line >= self.first_line)

    def above(self) -> list[list[str]]:
        """The non-empty rows before the first: a title or a header."""
        return list(takewhile(lambda _: self.line < self.first_line, self._rows(self.delimiter)))

    def check_padded_to(self, width: int) -> None:
        """Short rows are filled up to the header's width, so a small file can stand for a huge table."""
        with open_text(self.path) as file:
            check_unpacked(8 * width * sum(1 for _ in file), self.path)

    def _rows(self, delimiter: str) -> Iterator[list[str]]:
        with open_text(self.path) as file:
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                self.line = reader.line_num
                if any(stripped := [cell.strip() for cell in cells]):
                    yield stripped

    def error(self, problem: str) -> LabelFileError:
        return LabelFileError(f"{self.path}, line {self.line}: {problem}")

    def numbers(self, cells: Sequence[str]) -> list[float]:
        if self.delimiter == ",":
            try:
                return list(map(float, cells))  # nearly every row of a large file
            except ValueError:
                pass
        return [self.number(cell) for cell in cells]

    def number(self, cell: str) -> float:
        """NaN for a cell without digits. A decimal comma is read where commas do not part the cells."""
        if not re.search(r"\d", cell):
            return math.nan
        self._decimal_marks.update(mark for mark in ".," if mark in cell)
        if len(self._decimal_marks) > 1 or ("," in cell and self.delimiter == ","):
            raise self.error(
                f"{cell!r} is ambiguous: '.' or ',' may group thousands here. "
                "Save the numbers with a decimal point and no grouping."
            )
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            raise self.error(f"{cell!r} is not a number.") from None
