"""mosaic's label files (`individual_pair_v1`): one element for each frame of each event."""

from pathlib import Path
from urllib.parse import unquote

import numpy as np

from vidlabel_data.errors import some
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.poses.mosaic_index import (
    INDEX_FILE,
    Entry,
    entries_at,
    index_of_run,
    listed_entry,
    root_in,
)
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.numpy_files import check_npz_size, holds_array, read_texts
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import marker

LAYOUT = "individual_pair_v1"
_KEYS = Fields(
    "arrays",
    read="frames|labels|individual_ids|label_ids|label_names|label_format|fps|group|sequence|"
    "source_observation|source_subject",
    harmless="sequence_key|source_group",
)


def _is_index(file: LabelFile) -> bool:
    return file.has_suffix(".csv") and "abs_path" in file.head and "label_format" in file.head


def _indexes_in(folder: Path) -> list[Path]:
    """Of one kind's folder, of the folder of all kinds, or of a dataset."""
    found = [folder / INDEX_FILE, *folder.glob(f"*/{INDEX_FILE}"), *root_in(folder, "labels").glob(f"*/{INDEX_FILE}")]
    return sorted({path for path in found if _is_index(LabelFile(path))})


def recognises(file: LabelFile) -> bool:
    if file.has_suffix(".npz"):
        return holds_array(file.path, "individual_ids")
    return _is_index(LabelFile(index_of_run(file.path) or file.path))


def resembles(file: LabelFile) -> bool:
    """A dataset that has tracks or poses too is read as those."""
    return file.path.is_dir() and bool(_indexes_in(file.path))


def read(reading: Reading) -> None:
    if reading.path.suffix.lower() == ".npz":
        entries = [listed_entry(reading) or Entry(reading.path, unquote(reading.path.stem))]
    else:
        index = index_of_run(reading.path) or reading.path
        reading.source = f"labels/{index.absolute().parent.name}"  # not that of the tracks' index
        listed = entries_at(reading, index)
        entries = [entry for entry in listed if entry.cell("label_format") in (LAYOUT, "")]
        reading.leave_out("label file of another layout", len(listed) - len(entries))
    # BORIS gives a file for each subject, so several may be about one video.
    names = [(observation,) if (observation := _observation(entry)) else tuple(entry.video_names) for entry in entries]
    distinct = list(dict.fromkeys(names))
    video_of = dict(zip(distinct, reading.several_videos(distinct), strict=True))
    for entry, known_as in zip(entries, names, strict=True):
        if (video_id := video_of[known_as]) is None:
            reading.leave_out("whole label file of another video")
        else:
            reading.path = entry.path
            _add(reading, video_id)


def _observation(entry: Entry) -> str:
    check_npz_size(entry.path)
    with np.load(entry.path) as file:
        return str(file["source_observation"]) if "source_observation" in file else ""


def _add(reading: Reading, video_id: str) -> None:
    with np.load(reading.path) as file:
        if (layout := str(file.get("label_format", LAYOUT))) != LAYOUT:
            raise reading.error(f"its label_format is {layout!r}. Only {LAYOUT} can be read.")
        reading.check_fields(_KEYS, file)
        reading.cover(video_id, fps=float(file.get("fps", 0)))
        events = np.column_stack([file["labels"], file["individual_ids"].reshape(-1, 2), file["frames"]])
        numbers, subject = file["label_ids"].tolist(), str(file.get("source_subject", ""))
    label_of = dict(zip(numbers, map(reading.label, read_texts(reading.path, "label_names")), strict=True))
    events = np.unique(events.astype(np.int64), axis=0)  # by label, pair and frame
    if unnamed := sorted(set(events[:, 0].tolist()) - set(label_of)):
        raise reading.error(f"it uses the classes {some(unnamed)}, which label_ids does not list.")
    starts = np.flatnonzero((np.diff(events, axis=0, prepend=events[:1]) != (0, 0, 0, 1)).any(axis=1))
    last_frames = np.roll(events[starts - 1, 3], -1)
    subject = "" if subject.replace("_", " ").casefold() == "no focal subject" else subject
    rows = [
        marker(label_of[number], first, last, None if one < 0 else one, subject=subject, partner=_partner(other))
        for (number, one, other, first), last in zip(events[starts].tolist(), last_frames.tolist(), strict=True)
    ]
    reading.add_rows(video_id, rows)


def _partner(individual: int) -> str:
    return "" if individual < 0 else str(individual)


def _files(path: Path) -> list[Path]:
    return _indexes_in(path) if path.is_dir() and not index_of_run(path) else [path]


MOSAIC_LABELS = Format("mosaic_labels", "mosaic", recognises, read, ("run",), files=_files, resembles=resembles)
