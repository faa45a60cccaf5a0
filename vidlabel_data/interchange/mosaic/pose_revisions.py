"""Revision folders of pose annotations: `labels_raw/keypoints/<key>/rev<N>/`. A revision is never edited."""

import json
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from vidlabel_data.errors import LabelFileError
from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.interchange.mosaic.indexes import read_index, write_index
from vidlabel_data.interchange.mosaic.pose_document import (
    COCO_FILE,
    FORMAT_NAME,
    MANIFEST_FILE,
    PAYLOAD_FILE,
    RevisionManifest,
    digest_of,
)
from vidlabel_data.interchange.parsing.documents import read_document
from vidlabel_data.interchange.parsing.text import check_document_size

SERIES_FOLDER = Path("labels_raw", "keypoints")
SERIES_MARKER = ".mosaic-series"
_INDEX_COLUMNS = (
    *("abs_path", "series", "key", "revision", "digest", "size_bytes", "mtime_iso", "n_records"),
    *("exported_at", "origin_uuid", "origin_ref", "source_id"),
)


def revisions_in(folder: Path) -> dict[int, Path]:
    found = (path for path in folder.glob("rev*") if re.fullmatch(r"rev[1-9][0-9]*", path.name))
    return {int(path.name[3:]): path for path in found if path.is_dir()}


def open_revision(folder: Path) -> tuple[Path, RevisionManifest]:
    """The payload of a revision, checked against the digest in its manifest."""
    manifest = read_document(folder / MANIFEST_FILE, RevisionManifest, "manifest")
    payload = folder / Path(manifest.payload).name
    check_document_size(payload)
    if (actual := digest_of(payload.read_bytes())) != manifest.digest:
        raise LabelFileError(
            f"{payload} has the digest {actual}, but its manifest says {manifest.digest}: it has been "
            "changed. Restore it, or copy it out of the revision folder to import it as it is."
        )
    return payload, manifest


def save_revision(root: Path, key: str, payload: bytes, coco: bytes, facts: dict[str, Any]) -> tuple[Path, bool]:
    """Save the next revision in the mosaic dataset `root`. Return its folder, and whether it is new.

    A payload equal to the latest one creates nothing. `facts` go into the manifest.
    """
    series = root / SERIES_FOLDER
    (series / key).mkdir(parents=True, exist_ok=True)
    with FileLock(series / ".export.lock"):
        revisions, (columns, index) = revisions_in(series / key), read_index(series / "index.csv", _INDEX_COLUMNS)
        if revisions:
            latest = revisions[max(revisions)]
            if read_document(latest / MANIFEST_FILE, RevisionManifest, "manifest").digest == digest_of(payload):
                open_revision(latest)
                return latest, False
        # The index remembers deleted revisions, whose numbers are not used again.
        listed = [int(row["revision"]) for row in index if row.get("key") == key]
        number = max([0, *revisions, *listed]) + 1
        manifest = facts | {
            "series": "keypoints",
            "key": key,
            "revision": number,
            "format": FORMAT_NAME,
            "payload": PAYLOAD_FILE,
            "digest": digest_of(payload),
            "exports": {COCO_FILE: digest_of(coco)},
            "image_root": "../../../..",
            "exported_at": datetime.now(UTC).isoformat(),
        }
        folder = series / key / f"rev{number}"
        files = {
            PAYLOAD_FILE: payload,
            COCO_FILE: coco,
            MANIFEST_FILE: json.dumps(manifest, indent=2).encode(),
        }
        with tempfile.TemporaryDirectory(dir=series / key) as scratch:
            for name, data in files.items():
                write_atomically(Path(scratch, "revision", name), data)
            Path(scratch, "revision").rename(folder)
        if not (series / SERIES_MARKER).exists():
            marker = {"series": "keypoints", "unit": "annotation set", "format": FORMAT_NAME}
            write_atomically(series / SERIES_MARKER, json.dumps(marker).encode())
        entry = manifest | {
            "abs_path": (folder / PAYLOAD_FILE).relative_to(root).as_posix(),
            "size_bytes": len(payload),
            "mtime_iso": manifest["exported_at"],
        }
        write_index(series / "index.csv", columns, [*index, entry])
    return folder, True
