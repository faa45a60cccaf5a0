"""Small datasets for the tests of the store."""

import json
import shutil
from pathlib import Path

from vidlabel_data.store import Dataset


def box(frame=0, **changes):
    return {"label": "car", "start_frame": frame, "box": (4, 6, 20, 30), "origin": "human"} | changes


def files_in(dataset):
    """Every file's bytes, to show that nothing was written."""
    return {path: path.read_bytes() for path in Path(dataset.root).rglob("*") if path.is_file()}


def edit_json(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


def writable_copy(source, target):
    for file in (path for path in source.rglob("*") if path.is_file()):
        (target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target / file.relative_to(source))
    return Dataset.open(target)
