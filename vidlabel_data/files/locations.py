"""Read from a location: a local path or an fsspec URL, given as a string."""

import io
import os
import posixpath
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, BinaryIO, cast

from vidlabel_data.errors import StorageError
from vidlabel_data.files.picture_names import in_natural_order, is_picture
from vidlabel_data.files.ranges import fresh_info
from vidlabel_data.files.remote import RemoteFile, T, request
from vidlabel_data.files.stamps import LocalFile, Stamped, folder_stamp, local_stamp, remote_stamp, require_stamp
from vidlabel_data.files.urls import file_name, is_web, shown, split_query
from vidlabel_data.files.urls import is_url as is_url


def local_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. A name such as `~draft.csv` stays as it is, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def as_location(path: str | os.PathLike[str]) -> str:
    """A URL as it is, a path made absolute, so that it survives a change of working directory."""
    text = os.fspath(path).removeprefix("file://")
    address, query = split_query(text)
    return address.rstrip("/") + query if is_url(text) else str(local_path(text).absolute())


def join(location: str, *names: str) -> str:
    """A query stays at the end: one signature may cover a whole folder."""
    address, query = split_query(location)
    return str((posixpath if is_url(location) else os.path).join(address, *names)) + query


def parent(location: str) -> str:
    address, query = split_query(location)
    return address.rpartition("/")[0] + query if is_url(location) else str(Path(location).parent)


def writable_path(location: str) -> Path:
    """The location as a path to write under. A URL is refused: stores have no rename and no lock."""
    if is_url(location):
        raise StorageError(
            f"Cannot write to {shown(location)}: URLs are read-only. Work on a local copy and upload it."
        )
    return Path(location)


def exists(location: str) -> bool:
    if not is_url(location):
        return os.path.exists(location)  # noqa: PTH110 (Path.exists raises for a name that is too long)
    try:
        # Not `filesystem.exists`, which answers "no" to a network fault.
        request(location, fresh_info)
    except FileNotFoundError:
        return False
    return True


def open_binary(location: str) -> BinaryIO:
    """Open for reading. A remote file is seekable and fetched in ranges. See `Stamped` for such a location."""
    if is_url(location):
        return cast(BinaryIO, RemoteFile(location, location.stamp if isinstance(location, Stamped) else None))
    return io.BufferedReader(LocalFile(location)) if isinstance(location, Stamped) else Path(location).open("rb")


def read_bytes(location: str) -> bytes:
    if not is_url(location):
        return Path(location).read_bytes()
    return bytes(ask_afresh(location, lambda filesystem, path: filesystem.cat_file(path)))


def ask_afresh(url: str, call: Callable[[Any, str], T]) -> T:
    """`request`, after forgetting the listings that would hide a new release or file."""

    def afresh(filesystem: Any, path: str) -> T:
        filesystem.invalidate_cache(path)
        return call(filesystem, path)

    return request(url, afresh)


def file_size(location: str) -> int:
    return stamped(location).size


def file_stamp(location: str) -> str:
    """Text that changes when the file does: its size and times, or the store's own tag."""
    if is_url(location):
        if (info := request(location, fresh_info)).get("type") != "directory":
            return remote_stamp(info)
    elif not stat.S_ISDIR((status := Path(location).stat()).st_mode):
        return local_stamp(status)
    return folder_stamp(location, picture_stamps(location))


def picture_stamps(folder: str) -> dict[str, str]:
    """The stamp of each picture in a folder, by its name and in natural order."""
    if is_url(folder):
        listing = ask_afresh(folder, lambda filesystem, path: filesystem.ls(path, detail=True))
        files = {posixpath.basename(x["name"]): x for x in listing if x["type"] != "directory"}
        stamps = {name: remote_stamp(info) for name, info in files.items() if is_picture(name)}
        # Some stores word a file's tag otherwise in a listing, and it is the file's own that a read is held to.
        if stamps and file_stamp(join(folder, first := next(iter(stamps)))) != stamps[first]:
            stamps = {name: file_stamp(join(folder, name)) for name in stamps}
    else:
        with os.scandir(folder) as entries:
            stamps = {x.name: stamp for x in entries if is_picture(x.name) and (stamp := _entry_stamp(x))}
    return {name: stamps[name] for name in in_natural_order(stamps)}


def _entry_stamp(entry: os.DirEntry[str]) -> str | None:
    """None for a folder, pipe or device. A broken link keeps its place, or the frames after it would move up."""
    try:
        status = os.stat(entry.path)  # noqa: PTH116 (on Windows, the entry's own answer differs from an open file's)
    except FileNotFoundError:
        return "0-0-0"
    return local_stamp(status) if stat.S_ISREG(status.st_mode) else None


def stamped(location: str, stamp: str | None = None) -> Stamped:
    """The location, meaning the version with `stamp`: by default the one that it means already, or else today's."""
    version = Stamped(location)
    version.stamp = stamp or (location.stamp if isinstance(location, Stamped) else file_stamp(location))
    return version


def require_unchanged(version: Stamped) -> None:
    """For whatever is about to be remembered: not every store can tell which version a range is of."""
    require_stamp(version, version.stamp, file_stamp(version))


def list_folder(location: str) -> dict[str, bool]:
    """Each name in a folder, sorted, and whether it is a folder itself. A missing folder is empty."""
    if is_web(location):
        return {}  # a web server has no listing to rely on
    try:
        if not is_url(location):
            with os.scandir(location) as entries:
                return dict(sorted((entry.name, entry.is_dir()) for entry in entries))
        listing = ask_afresh(location, lambda filesystem, path: filesystem.ls(path, detail=True))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return dict(sorted((posixpath.basename(x["name"].rstrip("/")), x["type"] == "directory") for x in listing))


def walk_files(location: str) -> Iterator[str]:
    """Every file under a folder, in a fixed order. Links to folders are followed, each folder once."""
    if is_url(location):
        with suppress(FileNotFoundError):
            yield from ask_afresh(location, _find)
        return
    for folder, names in _walk(location):
        yield from (join(folder, name) for name in sorted(names))


def picture_folders_under(location: str) -> list[str]:
    """The folders that hold a picture, this one too. Hidden ones are left out."""
    if is_url(location):
        found = list(dict.fromkeys(parent(file) for file in walk_files(location) if is_picture(file_name(file))))
    else:
        found = [folder for folder, names in _walk(location) if any(map(is_picture, names))]
    return [x for x in found if not any(part.startswith(".") for part in PurePath(x.removeprefix(location)).parts)]


def _walk(location: str) -> Iterator[tuple[str, list[str]]]:
    seen = set()
    for folder, folders, files in os.walk(location, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield folder, files


def _find(filesystem: Any, path: str) -> list[str]:
    from fsspec import AbstractFileSystem

    # fsspec's own search takes a folder that it fails to list for an empty one. A client's own has no such option.
    walks = not filesystem.async_impl and type(filesystem).find is AbstractFileSystem.find
    return [filesystem.unstrip_protocol(x) for x in filesystem.find(path, **({"on_error": "raise"} if walks else {}))]
