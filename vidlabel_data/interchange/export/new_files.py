"""An export's files appear together or not at all, and take the place of none."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.interchange.export.items import VideoItems
from vidlabel_data.interchange.export.writer import Export, refuse_existing


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path for a file or folder, which becomes `target` once the block has ended without an error."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(suffix=".tmp", dir=target.parent) as scratch:
        yield (path := Path(scratch, target.name))
        refuse_existing(target)
        path.rename(target)


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """A new folder appears whole. In one that exists, all names are checked first; a file that is equal may stay."""
    if not folder.exists():
        with staged(folder) as scratch:
            for name, data in files.items():
                write_atomically(scratch / name, data)
        return
    new = {folder / name: data for name, data in files.items() if not _holds(folder / name, data)}
    refuse_existing(*new)
    for path, data in new.items():
        write_atomically(path, data)


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def only_video(export: Export, format: str) -> VideoItems:
    if len(export.videos) > 1:
        raise LabelFileError(
            f"A {format} file holds one video, but {some(video.id for video in export.videos)} have labels. "
            f"Pick one with --video, or give a folder and --format {format} to get a file for each."
        )
    return export.videos[0]
