"""A log of edited videos and views, so that one file tells where a release's table may be out of date.

Each line is `video ID`, `view ID`, `built RELEASE` or `confirmed RELEASE`. A line too many only costs a look.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vidlabel_data.files.locations import read_bytes
from vidlabel_data.store.folder import FRAME_INDEX, METADATA, Folder, video_file

EDITS = "compiled/EDITS"


class Edits(NamedTuple):
    videos: frozenset[str] = frozenset()
    views: frozenset[str] = frozenset()


def note_edits(root: Path, files: Mapping[str, object]) -> None:
    """Log the videos and views that these files are about to change. The caller is the dataset's only writer."""
    if not (root / EDITS).parent.is_dir():
        return
    lines = set()
    for name, content in files.items():
        match name.split("/"):
            case ["videos", video_id, file] if file in (METADATA, FRAME_INDEX):
                if (root / video_file(video_id, METADATA)).exists() and not _only_moves(root / name, content):
                    lines.add(f"video {video_id}")
            case ["views", file] if (root / name).exists():
                lines.add(f"view {file.removesuffix('.json')}")
    if lines:
        _append(root, sorted(lines))


def note_release(root: Path, release_id: str, *, is_new: bool) -> None:
    """Log that a release's table holds today's videos. A new one holds today's views too."""
    _append(root, [f"{'built' if is_new else 'confirmed'} {release_id}"])


def edits_since(folder: Folder, release_id: str) -> Edits:
    try:
        text = read_bytes(folder.location(EDITS)).decode(errors="replace").replace("\r", "")
    except FileNotFoundError:
        return Edits()
    since_built = text.rpartition(f"built {release_id}\n")[2]
    since_confirmed = since_built.rpartition(f"confirmed {release_id}\n")[2]
    return Edits(
        frozenset(re.findall(r"^video (.+)$", since_confirmed, re.MULTILINE)),
        frozenset(re.findall(r"^view (.+)$", since_built, re.MULTILINE)),
    )


def _only_moves(path: Path, content: object) -> bool:
    """Whether a video's metadata only gets other paths, which a reader takes from the live file anyway."""
    if path.name == METADATA and isinstance(content, bytes):
        with suppress(OSError, ValueError, TypeError):
            then, now = (json.loads(data) | {"sources": None} for data in (path.read_bytes(), content))
            return bool(then == now)
    return False


def _append(root: Path, lines: list[str]) -> None:
    with (root / EDITS).open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        is_cut_off = file.read(1) not in (b"", b"\n")  # by a writer that was killed
        file.write(b"\n" * is_cut_off + "".join(f"{line}\n" for line in lines).encode())
        file.flush()
        os.fsync(file.fileno())
