"""Read from a location: a local path or an fsspec URL, given as a string."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from vidlabel_data.errors import StorageError
from vidlabel_data.files.remote import RemoteFile, request


def is_url(location: str) -> bool:
    return "://" in location


def local_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. A name such as `~draft.csv` stays as it is, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def as_location(path: str | os.PathLike[str]) -> str:
    """A URL as it is, a path made absolute, so that it survives a change of working directory."""
    text = os.fspath(path).removeprefix("file://")
    return text.rstrip("/") if is_url(text) else str(local_path(text).absolute())


def join(location: str, *names: str) -> str:
    return str((posixpath if is_url(location) else os.path).join(location, *names))


def parent(location: str) -> str:
    return location.rpartition("/")[0] if is_url(location) else str(Path(location).parent)


def writable_path(location: str) -> Path:
    """The location as a path to write under. A URL is refused: stores have no rename and no lock."""
    if is_url(location):
        raise StorageError(f"Cannot write to {location}: URLs are read-only. Work on a local copy and upload it.")
    return Path(location)


def exists(location: str) -> bool:
    if not is_url(location):
        return os.path.exists(location)  # noqa: PTH110 (Path.exists raises for a name that is too long)
    try:
        # Not `filesystem.exists`, which answers "no" to a network fault.
        request(location, lambda filesystem, path: filesystem.info(path))
    except FileNotFoundError:
        return False
    return True


def open_binary(location: str) -> BinaryIO:
    """Open for reading. A remote file is seekable and fetched in ranges."""
    return cast(BinaryIO, RemoteFile(location)) if is_url(location) else Path(location).open("rb")


def read_bytes(location: str) -> bytes:
    if not is_url(location):
        return Path(location).read_bytes()
    return bytes(request(location, lambda filesystem, path: filesystem.cat_file(path)))


def file_size(location: str) -> int:
    if not is_url(location):
        return Path(location).stat().st_size
    return int(request(location, lambda filesystem, path: filesystem.size(path)))


def file_stamp(location: str) -> str:
    """Text that changes when the file does: its size and times, or the store's own tag."""
    if not is_url(location):
        status = Path(location).stat()
        # The change time also tells of a copy that kept the modification time.
        return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    info = request(location, lambda filesystem, path: filesystem.info(path))
    # Named facts only: the rest of the answer depends on whether it came from a listing.
    tag = next((info[key] for key in ("ETag", "etag", "mtime", "created") if info.get(key)), None)
    return f"{info['size']}-{tag}"


def list_folder(location: str) -> dict[str, bool]:
    """Each name in a folder, sorted, and whether it is a folder itself. A missing folder is empty."""
    if location.startswith(("http://", "https://")):
        return {}  # a web server has no listing to rely on
    try:
        if not is_url(location):
            with os.scandir(location) as entries:
                return dict(sorted((entry.name, entry.is_dir()) for entry in entries))
        listing = request(location, lambda filesystem, path: filesystem.ls(path, detail=True))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return dict(sorted((posixpath.basename(x["name"].rstrip("/")), x["type"] == "directory") for x in listing))


def walk_files(location: str) -> Iterator[str]:
    """Every file under a folder, in a fixed order. Links to folders are followed, each folder once."""
    if is_url(location):
        yield from request(
            location, lambda filesystem, path: [filesystem.unstrip_protocol(x) for x in filesystem.find(path)]
        )
        return
    seen = set()
    for folder, folders, files in os.walk(location, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (join(folder, name) for name in sorted(files))
