"""Track tables that mosaic has converted: a whole mosaic dataset, its `tracks/index.csv`, or one table."""

import re
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from vidlabel_data.errors import some
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.poses import trex
from vidlabel_data.interchange.formats.poses.mosaic_index import (
    INDEX_FILE,
    Entry,
    entries_at,
    index_of_run,
    listed_entry,
    root_in,
)
from vidlabel_data.interchange.formats.poses.parquet_tracks import USED, ParquetTracks
from vidlabel_data.interchange.mosaic.track_tables import SCHEMAS, use_schema
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.text import inert
from vidlabel_data.interchange.reading import Reading

_COLUMNS = Fields("columns", read="group|sequence", harmless=f"label|tracklet_start|__index_level|{trex.MEASURES}")


def recognises(file: LabelFile) -> bool:
    if file.path.is_dir():
        return track_index_in(file.path) is not None
    return _is_index(file)


def _is_index(file: LabelFile) -> bool:
    return file.has_suffix(".csv") and "abs_path" in file.head and "label_format" not in file.head


def track_index_in(folder: Path) -> Path | None:
    """Of a mosaic dataset, of its tracks folder, or of a run in that."""
    if (above := index_of_run(folder)) and _is_index(LabelFile(above)):
        return above
    indexes = [root_in(folder, "tracks") / INDEX_FILE] + [folder / INDEX_FILE] * (folder.absolute().name == "tracks")
    return next((index for index in indexes if index.is_file()), None)


def read(reading: Reading) -> None:
    if reading.path.suffix.lower() == ".parquet":
        entries = [_entry_of_table(reading)]
    elif index := track_index_in(reading.path) if reading.path.is_dir() else reading.path:
        reading.source = index.name
        entries = entries_at(reading, index)
        for labels in sorted(root_in(reading.path, "labels").glob(f"*/{INDEX_FILE}")):
            reading.summary.note(f"The dataset has labels too. To add them, import {labels.parent} next.")
    else:
        raise reading.error("it holds no tracks/index.csv.")
    video_ids = reading.several_videos([entry.video_names for entry in entries])
    for entry, video_id in zip(entries, video_ids, strict=True):
        if video_id is None:
            reading.leave_out("whole table of another video")
            continue
        reading.path = entry.path
        source = inert(PureWindowsPath(entry.cell("source_abs_path")).name, 255)
        if source.startswith(("CollectedData", "machinelabels")):
            raise reading.error(
                f"mosaic made it from {source}, and numbered that file's rows 0, 1, 2 whichever frames they label. "
                f"Import {source} itself."
            )
        table = ParquetTracks(reading, entry.path)
        schema = use_schema(reading, reading.options.track_schema or entry.cell("std_format") or "trex_v1", table.names)
        others = (re.sub(r"(_\d+_*)+$", "", name) for name in table.names if not USED.fullmatch(name))
        reading.check_fields(_COLUMNS, map(trex.measure_of, others))
        table.add(video_id, schema, entry.cell("producer"))


def _entry_of_table(reading: Reading) -> Entry:
    """The table does not say which schema it has: its index does, or else the user must."""
    if entry := listed_entry(reading):
        return entry
    if reading.options.track_schema is None:
        raise reading.error(
            "no tracks/index.csv lists this table, and its columns cannot tell pixels from centimetres. "
            f"State its schema with --schema: {some(SCHEMAS)}."
        )
    reading.summary.note(
        "No index names the table's producer, so its numbers were copied. "
        "For those of SLEAP, DeepLabCut or TRex, pass --offset 0.5,0.5."
    )
    return Entry(reading.path, unquote(reading.path.resolve().stem))


MOSAIC_TRACKS = Format(
    "mosaic_tracks",
    "mosaic",
    recognises,
    read,
    ("label", "classes", "cm_per_pixel", "track_schema", "strict_schema", "run"),
    resembles=lambda file: file.has_suffix(".parquet"),
)
