"""DeepLabCut's table, from CSV or HDF5. Its numbers wait in a temporary file until the whole index is known."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from vidlabel_data.errors import require
from vidlabel_data.interchange.formats.poses.pieces import pieces, rows_at_once
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.hdf5 import (
    HDF5_SUFFIXES,
    check_data_sets,
    could_run_code,
    open_hdf5,
    pandas_keys,
)
from vidlabel_data.interchange.parsing.text import TextTable, plain
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.intervals import Floats

LEVELS = ("scorer", "individuals", "bodyparts", "coords")
_READ = ("x", "y", "likelihood", "visible")
# Further peaks of DeepLabCut's `num_outputs`, and the statistics of Lightning Pose's ensemble smoother.
_COORDS = Fields(
    "coords",
    read="|".join(_READ),
    harmless="x2|y2|likelihood2|x3|y3|likelihood3|zscore|nll|x ens median|y ens median|x ens var|y ens var|"
    "x var|y var|x posterior var|y posterior var",
)
_BYTES_IN_MEMORY = 1 << 24


class Column(NamedTuple):
    individual: str  # "" in a single-animal file
    part: str
    coordinate: str


@dataclass
class Sheet:
    _numbers: IO[bytes]
    scorer: str = ""
    columns: list[Column] = field(default_factory=list)
    _index: list[pa.Array] = field(default_factory=list)

    @property
    def index(self) -> pa.ChunkedArray:
        """Frame numbers, or the paths of images."""
        return pa.chunked_array(self._index, pa.string())

    def append(self, index: list[str], values: bytes) -> None:
        self._index.append(pa.array(index, pa.string()))
        self._numbers.write(values)

    def pieces(self) -> Iterator[tuple[slice, Floats]]:
        self._numbers.seek(0)
        width = len(self.columns)
        for rows in pieces(len(self.index), width):
            yield rows, np.frombuffer(self._numbers.read(8 * width * (rows.stop - rows.start))).reshape(-1, width)


@contextmanager
def open_sheet(reading: Reading) -> Iterator[Sheet]:
    with SpooledTemporaryFile(_BYTES_IN_MEMORY) as numbers:
        read = _read_hdf5 if reading.path.suffix.lower() in HDF5_SUFFIXES else _read_csv
        read(reading, sheet := Sheet(numbers))
        yield sheet


def _used(reading: Reading, coordinates: list[str]) -> list[int]:
    if "z" in coordinates:
        raise reading.error(
            "its points have a z, so they are triangulated positions and not pixels. Import each camera's own table."
        )
    reading.check_fields(_COORDS, filter(None, coordinates))
    return [at for at, name in enumerate(coordinates) if name in _READ]


def _read_csv(reading: Reading, sheet: Sheet) -> None:
    expected = "header rows that start with 'scorer', 'bodyparts' and 'coords'"
    table = TextTable(reading.path, lambda cells: len(cells) > 2 and plain(cells[0]) in LEVELS, expected)
    rows, header = iter(table), {}
    while (cells := next(rows, [])) and plain(cells[0]) in LEVELS:
        header[plain(cells[0])] = cells
    if "bodyparts" not in header or "coords" not in header:
        raise table.error(f"expected {expected} above this line.")
    coords = ["", *map(plain, header["coords"][1:])]
    used = _used(reading, coords)
    if not used or min(map(len, header.values())) <= used[-1]:
        raise table.error("the header rows above this line must name the x and y of each body part.")
    individuals, scorers = (header.get(level, [""] * len(coords)) for level in ("individuals", "scorer"))
    sheet.scorer = scorers[used[0]]
    sheet.columns = [Column(individuals[at], header["bodyparts"][at], coords[at]) for at in used]
    table.check_padded_to(len(coords))
    rows = chain([cells] if cells else [], rows)
    while True:
        index, values = [], array("d")
        for row in islice(rows, rows_at_once(len(used))):
            if any(row[len(coords) :]):
                raise table.error(f"the row has {len(row)} cells, but the header has {len(coords)}.")
            row += [""] * (len(coords) - len(row))  # some writers drop empty cells at the end
            index.append("/".join(row[: used[0]]))
            values.extend(table.numbers([row[at] for at in used]))
        if not index:
            return
        sheet.append(index, values.tobytes())


def _read_hdf5(reading: Reading, sheet: Sheet) -> None:
    with open_hdf5(reading.path) as file:
        if len(keys := pandas_keys(file)) != 1:
            raise reading.error(f"expected one pandas table in it, but found {len(keys)}.")
        check_data_sets(file, reading.path)
        if could_run_code(file):
            reading.require_pickle()
        # pandas cannot cut a fixed table whose index has several levels. Those list images, and are short.
        index = file[keys[0]].get("table", file[keys[0]].get("axis1"))
        count = None if index is None else len(index)
    require("tables", "import")
    pandas = require("pandas", "import")
    with pandas.HDFStore(reading.path, "r") as store:
        columns = store.select(keys[0], stop=None if count is None else 1).columns
        levels = [plain(str(name)) for name in columns.names]
        if len(levels) < 2 or not (used := _used(reading, [plain(str(column[-1])) for column in columns])):
            raise reading.error("its table lacks the column levels 'bodyparts' and 'coords', with x and y.")
        has_individuals = len(levels) == 4 or "individuals" in levels
        sheet.scorer = str(columns[used[0]][0]) if levels[0] == "scorer" else ""
        sheet.columns = [
            Column(str(x[-3]) if has_individuals else "", str(x[-2]), plain(str(x[-1]))) for x in columns[used]
        ]
        for rows in [slice(None)] if count is None else pieces(count, len(columns)):
            table = store.select(keys[0], start=rows.start, stop=rows.stop).iloc[:, used]
            if not all(map(pandas.api.types.is_numeric_dtype, table.dtypes)):
                table = table.apply(pandas.to_numeric, errors="coerce")
            names = ["/".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in table.index]
            sheet.append(names, table.to_numpy(np.float64).tobytes())
