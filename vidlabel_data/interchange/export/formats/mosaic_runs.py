"""A run in a mosaic dataset: a folder with a file for each video, and their rows in the index beside it."""

import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from vidlabel_data.interchange.export.items import VideoItems
from vidlabel_data.interchange.export.new_files import staged
from vidlabel_data.interchange.export.record import Part
from vidlabel_data.interchange.export.writer import Export, Written
from vidlabel_data.interchange.mosaic.indexes import read_index, write_index

PRODUCER = "vidlabel_data"


def save_run(
    export: Export, folder: Path, suffix: str, save: Callable[[VideoItems, Path], dict[str, Any]], holds: set[Part]
) -> Written:
    """`save` writes one video's file and returns its cells of the index. A run is never edited."""
    run, index = folder / f"{PRODUCER}.1-{export.id}", folder / "index.csv"
    files = {video.id: video.id + suffix for video in export.videos}
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".export.lock"):
        columns, listed = read_index(index, ())
        if run.is_dir() and any(row.get("run_id") == run.name for row in listed):
            return Written(run, holds, is_new=False, files=files)
        if run.is_dir():  # an export was stopped before it had listed this
            shutil.rmtree(run)
        now, rows = datetime.now(UTC).isoformat(), []
        with staged(run) as scratch:
            scratch.mkdir()
            for video in export.videos:
                path = run / files[video.id]
                path = path.relative_to(export.target) if path.is_relative_to(export.target) else path
                row = {"abs_path": path.as_posix(), "run_id": run.name, "started_at": now, "finished_at": now}
                row |= {"group": "", "sequence": video.id, "producer": PRODUCER}
                rows.append(row | save(video, scratch / path.name))
        others = [row for row in listed if row.get("run_id") != run.name]
        write_index(index, list(dict.fromkeys([*columns, *rows[0]])), others + rows)
    rivals = {row.get("sequence") for row in others if row.get("run_id") and not row.get("group")} & files.keys()
    export.note(len(rivals), f"Videos that have another run there: {{}}. In mosaic, name this one: {run.name}")
    return Written(run, holds, files=files)
