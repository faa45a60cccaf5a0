"""DeepLabCut and Lightning Pose: predictions, and the `CollectedData` files that people label."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.errors import some
from vidlabel_data.interchange.footage.picture_folders import frames_by_name
from vidlabel_data.interchange.footage.videos import frame_in_name
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.poses.deeplabcut_project import check_analysis, check_images, image_file
from vidlabel_data.interchange.formats.poses.deeplabcut_sheet import Column, Sheet, open_sheet
from vidlabel_data.interchange.mosaic.track_tables import add_tracks, track_table
from vidlabel_data.interchange.parsing.hdf5 import HDF5_SUFFIXES, holds_data_frame
from vidlabel_data.interchange.parsing.text import TEXT_SUFFIXES
from vidlabel_data.interchange.reading import DEFAULT_LABEL, Reading
from vidlabel_data.intervals import Floats, Ints
from vidlabel_data.spec.keypoints import Skeleton

LANDMARKS = "single"  # a pseudo-individual, whose points belong to no animal


@dataclass
class _Places:
    """Where each row of the table goes."""

    video_ids: list[str | None]
    videos: Ints  # positions in `video_ids`
    frames: Ints


@dataclass
class _Kind:
    """The individuals that share a label and its body parts."""

    label: str
    parts: tuple[str, ...]
    names: dict[int, str]  # by track


def recognises(file: LabelFile) -> bool:
    if file.has_suffix(*HDF5_SUFFIXES):
        return holds_data_frame(file)
    return file.has_suffix(*TEXT_SUFFIXES) and _starts_a_row("bodyparts", file) and _starts_a_row("coords", file)


def resembles(file: LabelFile) -> bool:
    return file.has_suffix(*TEXT_SUFFIXES) and _starts_a_row("scorer|bodyparts", file)


def _starts_a_row(level: str, file: LabelFile) -> bool:
    return bool(re.search(rf'(?:^|[\r\n])[ "]*(?:{level})[ "]*[,;\t]', file.head))


def names_before_scorer(stem: str, scorer: str = "") -> list[str]:
    """What a table's name may say of its video, longest first. The video's own name may have "DLC" in it."""
    starts = [stem.rindex(scorer)] if "_" in scorer and scorer in stem else []
    starts = starts or [found.start() for found in re.finditer("DLC|DeepCut|superanimal_", stem)][::-1]
    return [name for start in starts for name in (stem[:start], stem[:start].rstrip("_"))]


def read(reading: Reading) -> None:
    with open_sheet(reading) as sheet:
        kinds, is_numbered = _kinds(reading, sheet.columns), _all_match(sheet.index, r"[\d.,]*")
        reading.check_rows(len(sheet.index) * sum(len(kind.names) for kind in kinds))
        places = _analysed_frames(reading, sheet) if is_numbered else _labelled_images(reading, sheet.index.to_pylist())
        for kind in kinds:
            columns = _positions(reading, kind, sheet.columns)
            for rows, values in sheet.pieces():
                for video in np.unique(places.videos[rows]) if len(values) else [0]:
                    at = places.videos[rows] == video
                    if (video_id := places.video_ids[video]) is None:
                        reading.leave_out("of another video", at.sum() * len(kind.names))
                    else:
                        _add(reading, video_id, kind, places.frames[rows][at], values[at], columns)


def _all_match(texts: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, f"^({pattern})$"), min_count=0).as_py())


def _analysed_frames(reading: Reading, sheet: Sheet) -> _Places:
    stem = reading.path.stem
    video_id, frames = reading.video(*names_before_scorer(stem, sheet.scorer)), _numbered_frames(reading, sheet.index)
    is_as_written = "_" in sheet.scorer and sheet.scorer in stem and np.array_equal(frames, np.arange(len(frames)))
    if not check_analysis(reading, video_id) and is_as_written:  # an analysis has a row for every frame
        reading.cover(video_id, frame_count=len(frames))
    return _Places([video_id], np.zeros(len(frames), np.int64), frames)


def _numbered_frames(reading: Reading, index: pa.ChunkedArray) -> Ints:
    """Row positions, unless rising numbers in the index show that rows were cut out."""
    positions = np.arange(len(index))
    whole = pc.struct_field(pc.extract_regex(index, r"^(?P<number>\d{1,9})(?:[.,]0+)?$"), "number")
    numbers: Ints = whole.cast(pa.int64()).fill_null(-1).to_numpy()
    if (blank := pc.index(index, "").as_py()) >= 0 and ((numbers >= 0) & (numbers != positions)).any():
        raise reading.error(f"its rows are numbered by frame, but data row {blank + 1} has no number.")
    if (numbers < 0).any() or np.array_equal(numbers, positions):
        return positions
    if len(np.unique(numbers)) < len(numbers):
        reading.summary.note("The index repeats numbers, so frames were counted by row.")
        return positions
    reading.summary.note("The index is not 0, 1, 2, ..., so its numbers were taken as the frames.")
    return numbers


def _labelled_images(reading: Reading, names: list[str]) -> _Places:
    """An image goes to its frame of the video that its folder is named after. Without that video, it is a still."""
    images = [PureWindowsPath(name) for name in names]  # this kind of path takes both slashes
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, image in enumerate(images):
        rows_of[image.parent.name].append(row)
    places = _Places([], np.zeros(len(names), np.int64), np.zeros(len(names), np.int64))
    for folder, rows in list(rows_of.items()):
        is_absent = folder and not reading.options.video and not reading.videos.find(folder)
        if is_absent and all(files := [image_file(reading, names[row]) for row in rows]):
            reading.summary.note("Images whose video the dataset lacks were registered as stills.")
            places.videos[rows_of.pop(folder)] = len(places.video_ids) + np.arange(len(rows))
            places.video_ids += reading.register([str(x and x.absolute()) for x in files], [reading.path.parent])
    for rows, video_id in zip(rows_of.values(), reading.several_videos([[name] for name in rows_of]), strict=True):
        if video_id is not None:
            places.frames[rows] = _frames_of(reading, video_id, [images[row] for row in rows])
            check_images(reading, video_id, [names[row] for row in rows])
        places.videos[rows] = len(places.video_ids)
        places.video_ids.append(video_id)
    return places


def _frames_of(reading: Reading, video_id: str, images: list[PureWindowsPath]) -> list[int]:
    names, first = [image.name for image in images], image_file(reading, str(images[0]))
    if first and reading.videos.at(first.parent) == video_id:  # the video is this very folder
        frame_of = frames_by_name(first.parent)
        if missing := [name for name in names if name not in frame_of]:
            raise reading.error(f"it labels {some(missing, 3)}, which {first.parent} lacks.")
        return [frame_of[name] for name in names]
    if cut := [name for name in names if re.fullmatch(r"img\d+c\d+\.\w+", name)]:
        raise reading.error(
            f"{some(cut, 3)} are random crops, and DeepLabCut did not keep where it cut them. "
            "Import the CollectedData file of the folder without '_cropped'."
        )
    if unnumbered := [name for name in names if frame_in_name(name) is None]:
        raise reading.error(f"an image's name must end in its frame number, but {some(unnumbered)} does not.")
    return [frame_in_name(name) or 0 for name in names]


def _kinds(reading: Reading, columns: list[Column]) -> list[_Kind]:
    if len(set(columns)) < len(columns):
        raise reading.error("two of its columns have the same individual, body part and coordinate.")
    parts_of: dict[str, dict[str, None]] = defaultdict(dict)
    for individual, part, _ in columns:
        parts_of[individual][part] = None
    names: dict[tuple[str, tuple[str, ...]], dict[int, str]] = defaultdict(dict)
    for track, (individual, parts) in enumerate(parts_of.items()):
        label = "landmarks" if individual == LANDMARKS else reading.options.label or DEFAULT_LABEL
        names[label, tuple(parts)][track] = individual
    return [_Kind(label, parts, individuals) for (label, parts), individuals in names.items()]


def _positions(reading: Reading, kind: _Kind, columns: list[Column]) -> dict[str, Ints]:
    """The (individuals, parts) columns of each coordinate that all of them have."""
    column_of = {column: at for at, column in enumerate(columns)}
    found = {
        name: np.array([[column_of.get(Column(x, part, name), -1) for part in kind.parts] for x in kind.names.values()])
        for name in ("x", "y", "likelihood", "visible")
    }
    if (lacking := (np.minimum(found["x"], found["y"]) < 0).any(axis=0)).any():
        raise reading.error(f"the body part {kind.parts[lacking.argmax()]!r} lacks its x or y.")
    return {name: at for name, at in found.items() if (at >= 0).all()}


def _add(reading: Reading, video_id: str, kind: _Kind, frames: Ints, values: Floats, columns: dict[str, Ints]) -> None:
    cells = {name: values[:, at].reshape(-1, len(kind.parts)) for name, at in columns.items()}
    points = np.dstack([cells["x"], cells["y"]])
    points[(points == -1).all(axis=2) | (cells.get("visible", 1) == 0)] = np.nan
    ids = np.tile(list(kind.names), len(frames))
    add_tracks(
        reading,
        video_id,
        track_table(np.repeat(frames, len(kind.names)), ids, video_id, points, cells.get("likelihood")),
        skeleton=Skeleton.named(kind.parts),
        names={track: name for track, name in kind.names.items() if name},
        label=kind.label,
    )


DEEPLABCUT = Format("deeplabcut", "deeplabcut", recognises, read, ("label", "root"), "mosaic_v1", resembles=resembles)
