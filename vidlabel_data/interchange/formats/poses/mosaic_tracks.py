"""Track tables that mosaic has converted: a whole mosaic dataset, its `tracks/index.csv`, or one table."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import cast
from urllib.parse import unquote

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.files.bounded_yaml import load_yaml
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.mosaic.track_tables import SCHEMAS, add_tracks, read_columns
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.text import TextTable, plain, read_text

_MANIFESTS = ("dataset.yaml", "dataset.yml", "dataset.json")


@dataclass(frozen=True)
class Entry:
    path: Path
    schema: str
    sequence: str
    group: str = ""
    run: str = ""
    producer: str = ""

    @property
    def video_names(self) -> list[str]:
        last = self.sequence.rpartition("__")[2]  # a sequence made from a path has "__" for each "/"
        return [f"{self.group}__{self.sequence}"] * bool(self.group) + [self.sequence, last]


def recognises(file: LabelFile) -> bool:
    if file.path.is_dir():
        return _index_in(file.path) is not None
    return file.has_suffix(".csv") and "abs_path" in file.head


def read(reading: Reading) -> None:
    if reading.path.suffix.lower() == ".parquet":
        entries = [_entry_of_table(reading)]
    elif index := _index_in(reading.path) if reading.path.is_dir() else reading.path:
        reading.source = index.name
        entries = _one_per_sequence(reading, _read_index(index))
    else:
        raise reading.error("it holds no tracks/index.csv.")
    video_ids = reading.several_videos([entry.video_names for entry in entries])
    for entry, video_id in zip(entries, video_ids, strict=True):
        if video_id is None:
            reading.leave_out("whole table of another video")
        else:
            reading.path = entry.path
            schema = reading.options.track_schema or entry.schema
            add_tracks(reading, video_id, read_columns(entry.path), schema=schema, producer=entry.producer)


def _manifest_in(folder: Path) -> Path | None:
    return next((folder / name for name in _MANIFESTS if (folder / name).is_file()), None)


def _index_in(folder: Path) -> Path | None:
    """The track index of a mosaic dataset, whose manifest may have moved it, or of its tracks folder."""
    manifest = _manifest_in(folder)
    document = load_yaml(read_text(manifest), manifest, LabelFileError)[0] if manifest else None
    tracks = ((document or {}).get("roots") or {}).get("tracks") or "tracks"
    indexes = [folder / tracks / "index.csv"] + [folder / "index.csv"] * (folder.absolute().name == "tracks")
    return next((index for index in indexes if index.is_file()), None)


def _read_index(index: Path) -> list[Entry]:
    folder = index.absolute().parent
    dataset = next((parent for parent in folder.parents if _manifest_in(parent)), folder.parent)
    header, *rows = TextTable(index, lambda cells: "abs path" in map(plain, cells), "a column 'abs_path'")
    entries = []
    for cells in rows:
        row = defaultdict(str, zip(map(plain, header), cells, strict=False))
        recorded = PureWindowsPath(row["abs path"])
        path = dataset / recorded.as_posix()
        if not path.is_file():  # an absolute path from before the dataset moved
            path = folder / row["run id"] / recorded.name
        group = "" if row["group"].lower() in ("none", "nan") else row["group"]
        entries.append(
            Entry(path, row["std format"] or "trex_v1", row["sequence"], group, row["run id"], row["producer"])
        )
    return entries


def _one_per_sequence(reading: Reading, entries: list[Entry]) -> list[Entry]:
    runs = list(dict.fromkeys(entry.run for entry in entries if entry.run))
    if (wanted := reading.options.run) is not None and wanted not in runs:
        raise reading.error(f"it has no run {wanted!r}. Its runs are {some(runs)}.")
    chosen: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        if wanted in (None, entry.run):
            other = chosen.setdefault((entry.group, entry.sequence), entry)
            if other.run and entry.run not in ("", other.run):
                raise reading.error(
                    f"{entry.sequence!r} has tracks from the runs {other.run!r} and {entry.run!r}. Pick one with --run."
                )
            if entry.run:
                chosen[entry.group, entry.sequence] = entry
    return list(chosen.values())


def _entry_of_table(reading: Reading) -> Entry:
    """The table does not say which schema it has: its index does, or else the user must."""
    path = reading.path.resolve()
    for index in (folder / "index.csv" for folder in path.parents[:2]):
        if (key := ("track index", index)) not in reading.shared:
            is_index = index.is_file() and recognises(LabelFile(index, reading.options))
            reading.shared[key] = {x.path.resolve(): x for x in reversed(_read_index(index) if is_index else [])}
        if path in reading.shared[key]:
            return cast(Entry, reading.shared[key][path])
    if reading.options.track_schema is None:
        raise reading.error(
            "no tracks/index.csv lists this table, and its columns cannot tell pixels from centimetres. "
            f"State its schema with --schema: {some(SCHEMAS)}."
        )
    return Entry(reading.path, reading.options.track_schema, unquote(path.stem))


MOSAIC_TRACKS = Format(
    "mosaic_tracks",
    "mosaic",
    recognises,
    read,
    ("label", "cm_per_pixel", "track_schema", "strict_schema", "run"),
    resembles=lambda file: file.has_suffix(".parquet"),
)
