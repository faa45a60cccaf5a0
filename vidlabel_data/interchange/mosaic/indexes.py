"""The `index.csv` files through which a mosaic dataset finds its tables."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.interchange.parsing.text import open_text


def read_index(path: Path, default_columns: Sequence[str]) -> tuple[list[str], list[dict[str, Any]]]:
    if not path.exists():
        return list(default_columns), []
    with open_text(path) as file:
        reader = csv.DictReader(file)
        return list(reader.fieldnames or default_columns), list(reader)


def write_index(path: Path, columns: Sequence[str], rows: list[dict[str, Any]]) -> None:
    writer = csv.DictWriter(text := io.StringIO(), columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(path, text.getvalue().encode())
