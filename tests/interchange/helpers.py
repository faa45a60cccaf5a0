"""Datasets to import into, and their rows in a form that is easy to compare."""

import json
from pathlib import Path

from vidlabel_data.spec.documents import Manifest, VideoMetadata
from vidlabel_data.store import Dataset


def dataset_of(folder, *video_ids, size=(640, 480), frames=100, **lengths):
    """A dataset that lists videos at 25 fps without having their files. `lengths` give some other lengths."""
    dataset = Dataset.create(Path(folder, "dataset"))
    lengths = dict.fromkeys(video_ids, frames) | lengths
    for video_id, count in lengths.items():
        width, height = size
        metadata = VideoMetadata(
            video_id=video_id, frame_count=count, fps={"num": 25, "den": 1}, width=width, height=height
        )
        path = Path(dataset.root, "videos", video_id, "metadata.json")
        path.parent.mkdir(parents=True)
        path.write_bytes(metadata.to_json())
    Path(dataset.root, "manifest.json").write_bytes(Manifest(videos=sorted(lengths)).to_json())
    return dataset


def rows_of(dataset, **filters):
    """Dicts in a fixed order, with `box` and the members of our part of `extra` as further keys."""
    rows = dataset.annotations(**filters).to_pylist()
    for row in rows:
        row |= json.loads(row["extra"] or "{}").get("vidlabel_data", {})
        row["box"] = [row[name] for name in ("x0", "y0", "x1", "y1")]
    return sorted(rows, key=lambda x: (x["video_id"], x["start_frame"], x["track_id"] or 0, x["kind"], x["label"]))


def pick(rows, *keys):
    return [tuple(row.get(key) for key in keys) for row in rows]


def write(path, content):
    """Save text as it is, and anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def files_of(dataset):
    return {path: path.read_bytes() for path in Path(dataset.root).rglob("[!.]*") if path.is_file()}
