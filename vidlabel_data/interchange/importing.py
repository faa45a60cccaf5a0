"""`import_labels`: other tools' files into a dataset, all or nothing."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vidlabel_data.errors import LabelFileError, some, warn
from vidlabel_data.files.locations import local_path
from vidlabel_data.interchange.corrections.corrector import Corrector
from vidlabel_data.interchange.export.record import export_records
from vidlabel_data.interchange.footage.videos import Videos
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.merging.merger import Merger
from vidlabel_data.interchange.options import ImportOptions
from vidlabel_data.interchange.parsing.malformed import malformed_as_error
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.registry import FORMATS, format_of
from vidlabel_data.interchange.summary import ImportSummary
from vidlabel_data.spec.labelled import SUFFIX
from vidlabel_data.store import Dataset
from vidlabel_data.store.ingest import PathLike, Progress
from vidlabel_data.store.transaction import Transaction


def import_labels(
    dataset: Dataset | PathLike,
    files: PathLike | Iterable[PathLike],
    *,
    format: str | None = None,
    video: str | None = None,
    progress: Progress | None = None,
    writing_progress: Progress | None = None,
    **options: Any,
) -> ImportSummary:
    """Add the labels in other tools' files or folders to a dataset. After an error, nothing has changed.

    Each file's format is recognised unless `format` names one, and its video is found by name unless `video`
    gives the id. `options` are the fields of `ImportOptions`, such as `dry_run`, `replace` and `label`.
    `progress(done, total)` is called as videos are registered and as files are read, and
    `writing_progress` as the dataset's files are written.

    >>> print(import_labels("flies", "pair.slp", video="pair", label="fly"))
    """
    checked = ImportOptions.checked({"format": format, "video": video, **options})
    paths = [local_path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    to_read = _files_to_read(paths, checked)
    summary = ImportSummary(checked.dry_run, {str(file.path): kind.name for file, kind in to_read})
    labels: set[str] = set()
    shared: dict[Any, Any] = {}
    folder = dataset if isinstance(dataset, Dataset) else Dataset.open(dataset)
    with folder.transaction(dry_run=checked.dry_run, progress=writing_progress) as change:
        if video is not None:
            change.check_listed(video)
        before, videos, merger = set(change.video_ids), Videos(change, progress), Merger(change)
        corrector = Corrector(change) if checked.corrects else None
        for done, (file, kind) in enumerate(to_read, start=1):
            with malformed_as_error(file.path, kind.name):
                kind.read(reading := Reading(file, kind, videos, summary, shared))
            if corrector:
                corrector.correct(reading)
            else:
                merger.merge(reading)
                _point_to_corrects(reading, change)
            summary.videos += reading.drafts
            labels |= reading.labels.keys()
            if progress:
                progress(done, len(to_read))
        merger.finish(summary)
        summary.videos = list(dict.fromkeys(summary.videos))
        summary.videos_added = sorted(set(change.video_ids) - before)
    _warn_of_unused_options(checked, summary, labels)
    if summary.negative_frames:
        option = f'views=["*{SUFFIX}"]' if summary.views else 'frames="all"'
        summary.note(
            f"True negatives (labelled frames with no object): {summary.negative_frames:,}. "
            f"To train on them too, load with {option}."
        )
    return summary


def _point_to_corrects(reading: Reading, change: Transaction) -> None:
    if reading.export_ids and reading.export_ids & {record.export_id for record in export_records(change)}:
        reading.doubt(
            "exports of this dataset",
            "it was exported from this dataset, so its objects are added beside those that it was made from. "
            "To take it as a person's review of those, import it with --corrects in place of this.",
        )


def _files_to_read(paths: list[Path], options: ImportOptions) -> list[tuple[LabelFile, Format]]:
    if missing := [str(path) for path in paths if not (path.is_file() or path.is_dir())]:
        raise LabelFileError(f"There is no file or folder {some(missing)}.")
    found = []
    for path in paths:
        with malformed_as_error(path, "a label file"):
            format = format_of(LabelFile(path, options))
        found += [(LabelFile(file, options), format) for file in format.files(path)]
    if not found:
        raise LabelFileError(f"There is no file with labels among those given: {some(map(str, paths))}.")
    return found


def _warn_of_unused_options(options: ImportOptions, summary: ImportSummary, labels: set[str]) -> None:
    particular = {name for format in FORMATS.values() for name in format.options}
    taken = {name for used in summary.formats.values() for name in FORMATS[used].options}
    if unused := sorted(options.model_dump(exclude_defaults=True).keys() & particular - taken):
        warn(f"{some(unused)} had no effect on {some(dict.fromkeys(summary.formats.values()))}.")
    if unknown := [old for old, new in options.rename.items() if new not in labels]:
        warn(f"There was no label {some(unknown)} to rename. The labels are {some(sorted(labels), 10)}.")
