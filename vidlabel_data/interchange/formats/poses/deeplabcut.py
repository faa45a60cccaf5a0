"""DeepLabCut and Lightning Pose: predictions, and the `CollectedData` files that people label."""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from pathlib import PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.errors import require, some
from vidlabel_data.interchange.boxes import Floats
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.hdf5 import (
    HDF5_SUFFIXES,
    check_data_sets,
    could_run_code,
    holds_data_frame,
    open_hdf5,
    pandas_keys,
)
from vidlabel_data.interchange.mosaic.track_tables import add_tracks, track_table
from vidlabel_data.interchange.reading import DEFAULT_LABEL, Reading
from vidlabel_data.interchange.text import TEXT_SUFFIXES, TextTable, plain
from vidlabel_data.interchange.videos import frame_in_name
from vidlabel_data.spec.keypoints import Skeleton

LEVELS = ("scorer", "individuals", "bodyparts", "coords")
LANDMARKS = "single"  # a pseudo-individual, whose points belong to no animal


@dataclass
class Sheet:
    columns: list[tuple[str, str, str]]  # individual ("" in a single-animal file), body part, coordinate
    index: list[str]  # frame numbers, or the paths of images
    values: Floats


def recognises(file: LabelFile) -> bool:
    if file.has_suffix(*HDF5_SUFFIXES):
        return holds_data_frame(file)
    return file.has_suffix(*TEXT_SUFFIXES) and bool(re.search(r"\b(scorer|bodyparts)\W", file.head))


def read(reading: Reading) -> None:
    sheet = _read_hdf5(reading) if reading.path.suffix.lower() in HDF5_SUFFIXES else _read_csv(reading)
    if all(re.fullmatch(r"[\d.,]*", name) for name in sheet.index):
        video_id = reading.video(re.split("DLC|DeepCut", reading.path.stem)[0].rstrip("_"))
        _add(reading, video_id, sheet.columns, _numbered_frames(reading, sheet.index), sheet.values)
        return
    images = [PureWindowsPath(name) for name in sheet.index]  # this kind of path takes both slashes
    if unnumbered := [image.name for image in images if frame_in_name(image.name) is None]:
        raise reading.error(f"an image's name must end in its frame number, but {some(unnumbered)} does not.")
    frames = np.array([frame_in_name(image.name) for image in images], np.int64)
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, image in enumerate(images):
        rows_of[image.parent.name].append(row)
    for rows, found in zip(rows_of.values(), reading.several_videos([[name] for name in rows_of]), strict=True):
        if found is None:
            reading.leave_out("of another video", len(rows))
        else:
            _add(reading, found, sheet.columns, frames[rows], sheet.values[rows])


def _numbered_frames(reading: Reading, index: list[str]) -> NDArray[np.int64]:
    """Row positions, unless rising numbers in the index show that rows were cut out."""
    positions = np.arange(len(index))
    if "" in index and any(name.isdecimal() and int(name) != at for at, name in enumerate(index)):
        raise reading.error(f"its rows are numbered by frame, but data row {index.index('') + 1} has no number.")
    if not all(re.fullmatch(r"\d{1,9}([.,]0+)?", name) for name in index):
        return positions
    numbers = np.array([int(re.split("[.,]", name)[0]) for name in index], np.int64)
    if np.array_equal(numbers, positions):
        return positions
    if len(np.unique(numbers)) < len(numbers):
        reading.summary.note("The index repeats numbers, so frames were counted by row.")
        return positions
    reading.summary.note("The index is not 0, 1, 2, ..., so its numbers were taken as the frames.")
    return numbers


def _add(
    reading: Reading,
    video_id: str,
    columns: list[tuple[str, str, str]],
    frames: NDArray[np.int64],
    values: Floats,
) -> None:
    column_of = {column: at for at, column in enumerate(columns)}
    if len(column_of) < len(columns):
        raise reading.error("two of its columns have the same individual, body part and coordinate.")
    parts_of: dict[str, dict[str, None]] = defaultdict(dict)
    for individual, part, _ in columns:
        parts_of[individual][part] = None
    for track, individual in enumerate(parts_of):
        parts = list(parts_of[individual])
        x, y, score = (
            [column_of.get((individual, part, name), -1) for part in parts] for name in ("x", "y", "likelihood")
        )
        if -1 in x + y:
            raise reading.error(f"the body part {parts[(x + y).index(-1) % len(parts)]!r} lacks its x or y.")
        points, scores = np.dstack([values[:, x], values[:, y]]), None if -1 in score else values[:, score]
        table = track_table(frames, np.full(len(frames), track), video_id, points, scores)
        label = reading.options.label or DEFAULT_LABEL
        add_tracks(
            reading,
            video_id,
            table,
            skeleton=Skeleton.named(parts),
            names={track: individual} if individual else None,
            label="landmarks" if individual == LANDMARKS else label,
        )


def _read_csv(reading: Reading) -> Sheet:
    expected = "header rows that start with 'scorer', 'bodyparts' and 'coords'"
    table = TextTable(reading.path, lambda cells: len(cells) > 2 and plain(cells[0]) in LEVELS, expected)
    rows, header = iter(table), {}
    while (cells := next(rows, [])) and plain(cells[0]) in LEVELS:
        header[plain(cells[0])] = cells
    if "bodyparts" not in header or "coords" not in header:
        raise table.error(f"expected {expected} above this line.")
    coords = [plain(name) for name in header["coords"]]
    used = [at for at, name in enumerate(coords) if name in ("x", "y", "likelihood")]
    if not used or min(map(len, header.values())) <= used[-1]:
        raise table.error("the header rows above this line must name the x and y of each body part.")
    individuals = header.get("individuals", [""] * len(coords))
    table.check_padded_to(len(coords))
    index, values = [], array("d")
    for row in chain([cells] if cells else [], rows):
        if any(row[len(coords) :]):
            raise table.error(f"the row has {len(row)} cells, but the header has {len(coords)}.")
        row += [""] * (len(coords) - len(row))  # some writers drop empty cells at the end
        index.append("/".join(row[: used[0]]))
        values.extend(table.numbers([row[at] for at in used]))
    columns = [(individuals[at], header["bodyparts"][at], coords[at]) for at in used]
    return Sheet(columns, index, np.array(values).reshape(-1, len(used)))


def _read_hdf5(reading: Reading) -> Sheet:
    with open_hdf5(reading.path) as file:
        if len(keys := pandas_keys(file)) != 1:
            raise reading.error(f"expected one pandas table in it, but found {len(keys)}.")
        check_data_sets(file, reading.path)
        if could_run_code(file):
            reading.require_pickle()
    require("tables", "import")
    pandas = require("pandas", "import")
    table = pandas.read_hdf(reading.path, keys[0])
    levels = [plain(str(name)) for name in table.columns.names]
    if len(levels) < 2:
        raise reading.error("its table lacks the column levels 'bodyparts' and 'coords'.")
    has_individuals = len(levels) == 4 or "individuals" in levels
    columns = [(str(c[-3]) if has_individuals else "", str(c[-2]), plain(str(c[-1]))) for c in table.columns]
    index = ["/".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in table.index]
    return Sheet(columns, index, table.apply(pandas.to_numeric, errors="coerce").to_numpy(np.float64))


DEEPLABCUT = Format("deeplabcut", "deeplabcut", recognises, read, ("label",), schema="mosaic_v1")
