"""The `index.csv` in which a mosaic dataset lists its track tables, or its label files of one kind."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import cast

from vidlabel_data.errors import some
from vidlabel_data.interchange.format import LabelFile
from vidlabel_data.interchange.formats.poses import deeplabcut, trex
from vidlabel_data.interchange.parsing.documents import read_yaml
from vidlabel_data.interchange.parsing.folder_walk import full_path
from vidlabel_data.interchange.parsing.text import TextTable, plain
from vidlabel_data.interchange.reading import Reading

INDEX_FILE = "index.csv"
_MANIFESTS = ("dataset.yaml", "dataset.yml", "dataset.json")


@dataclass(frozen=True)
class Entry:
    path: Path
    sequence: str
    group: str = ""
    cells: Mapping[str, str] | None = None

    def cell(self, name: str) -> str:
        return (self.cells or {}).get(plain(name), "")

    @property
    def video_names(self) -> list[str]:
        """By default a sequence is the raw file's name less its extension, which still has the tool's additions."""
        last = self.sequence.rpartition("__")[2]  # a sequence made from a path has "__" for each "/"
        names = [f"{self.group}__{self.sequence}"] * bool(self.group) + [self.sequence, last]
        parts = last.split(".")
        shorter = [".".join(parts[:count]) for count in range(len(parts) - 1, 0, -1)]
        return [*names, *shorter, *deeplabcut.names_before_scorer(last), trex.sequence_in_name(last)]


def root_in(folder: Path, name: str) -> Path:
    """Where a dataset keeps its `tracks` or its `labels`. The manifest may have moved them."""
    manifest = _manifest_in(folder)
    document = read_yaml(manifest) if manifest else None
    roots = document.get("roots") if isinstance(document, dict) else None
    return folder / str((roots.get(name) if isinstance(roots, dict) else None) or name)


def read_index(index: Path) -> list[Entry]:
    folder = index.absolute().parent
    above = folder.parents[1] if folder.parent.name == "labels" else folder.parent
    dataset = next((parent for parent in folder.parents if _manifest_in(parent)), above)
    header, *rows = TextTable(index, lambda cells: "abs path" in map(plain, cells), "a column 'abs_path'")
    entries = []
    for cells in rows:
        row = defaultdict(str, zip(map(plain, header), cells, strict=False))
        recorded = PureWindowsPath(row["abs path"])
        path = dataset / recorded.as_posix()
        if not path.is_file():  # an absolute path from before the dataset moved
            path = folder / row["run id"] / recorded.name
        entries.append(
            Entry(path, row["sequence"], "" if row["group"].lower() in ("none", "nan") else row["group"], row)
        )
    return entries


def index_of_run(folder: Path) -> Path | None:
    """The index that lists this folder as one of its runs."""
    run = full_path(folder)
    index = run.parent / INDEX_FILE
    return index if run.is_dir() and _is_index(index) and run.name in _runs(read_index(index)) else None


def entries_at(reading: Reading, index: Path) -> list[Entry]:
    """One for each sequence: of the run whose folder was named, else that of `--run`, else its only one."""
    entries, wanted = read_index(index), reading.options.run
    if index_of_run(reading.path) == index:
        entries = [entry for entry in entries if entry.cell("run_id") == full_path(reading.path).name]
    if wanted is not None and wanted not in (runs := _runs(entries)):
        raise reading.error(f"it has no run {wanted!r}. Its runs are {some(runs)}.")
    chosen: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        if wanted in (None, run := entry.cell("run_id")):
            other = chosen.setdefault((entry.group, entry.sequence), entry).cell("run_id")
            if other and run not in ("", other):
                raise reading.error(f"{entry.sequence!r} is in the runs {other!r} and {run!r}. Pick one with --run.")
            if run:
                chosen[entry.group, entry.sequence] = entry
    return list(chosen.values())


def listed_entry(reading: Reading) -> Entry | None:
    """What the index above a single table or label file says of it."""
    path = reading.path.resolve()
    for index in (folder / INDEX_FILE for folder in path.parents[:2]):
        if (key := ("mosaic index", index)) not in reading.shared:
            reading.shared[key] = {x.path.resolve(): x for x in reversed(read_index(index) if _is_index(index) else [])}
        if path in reading.shared[key]:
            return cast(Entry, reading.shared[key][path])
    return None


def _runs(entries: list[Entry]) -> list[str]:
    return list(dict.fromkeys(filter(None, (entry.cell("run_id") for entry in entries))))


def _is_index(path: Path) -> bool:
    return path.is_file() and "abs_path" in LabelFile(path).head


def _manifest_in(folder: Path) -> Path | None:
    return next((folder / name for name in _MANIFESTS if (folder / name).is_file()), None)
