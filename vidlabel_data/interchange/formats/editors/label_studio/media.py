"""From the address in a task to a video of the dataset. An address is only ever read as a name."""

import base64
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, cast
from urllib.parse import parse_qs, unquote, urlsplit

from vidlabel_data.errors import some
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.store.ingest import VIDEO_SUFFIXES

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def video_fields(data: Mapping[str, Any]) -> dict[str, str]:
    """The path in each field of a task's data that names a video."""
    paths = {name: _path_in(value) for name, value in data.items() if isinstance(value, str) and value}
    found = {name: path for name, path in paths.items() if PurePosixPath(path).suffix.lower() in VIDEO_SUFFIXES}
    return found or {name: paths[name] for name in ("video", "video_url") if name in paths}


def _path_in(address: str) -> str:
    """Without the server, and without the query, which may hold a signature."""
    if tag := re.search(r"""<(?:video|source)\b[^<>]*\bsrc=["']([^"']+)""", address):
        address = tag[1]
    if not re.match(r"\w+://|/(data|tasks|storage-data)/", address):
        return address.strip().replace("\\", "/")
    if address.startswith(("s3://", "gs://", "azure-blob://")):  # a key is not escaped
        return address.partition("://")[2]
    parts = urlsplit(address)
    query = parse_qs(parts.query.replace("+", "%2B"))
    if "fileuri" in query:
        return _path_in(base64.urlsafe_b64decode(query["fileuri"][0] + "==").decode())
    return (query.get("d") or query.get("filepath") or [unquote(parts.path)])[0].replace("\\", "/")


def _names(path: str) -> list[str]:
    """An upload is kept under its name with a random prefix."""
    folder, _, name = path.rpartition("/")
    return list(dict.fromkeys([path, f"{folder}/{_UPLOAD_PREFIX.sub('', name)}".lstrip("/")]))


def _as_uploaded(name: str) -> str:
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))


class _Folder:
    """Where the videos may be: all below `--root`, else beside the label file."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.path = reading.options.root or reading.path.absolute().parent

    @property
    def _by_name(self) -> dict[str, list[Path]]:
        """Listed once in an import: cloud storage has a label file for each task."""
        if (key := ("label studio's media", self.path)) not in self._reading.shared:
            self._reading.shared[key] = self._listed()
        return cast(dict[str, list[Path]], self._reading.shared[key])

    def _listed(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in sorted(self.path.glob("**/*" if self._reading.options.root else "*")):
            found[_as_uploaded(path.name)].append(path)
        return found

    def find(self, path: str) -> Path | None:
        """The file of that name that shares the most folders with `path`."""
        for written in map(PurePosixPath, _names(path)):
            files = [file for file in self._by_name.get(_as_uploaded(written.name), ()) if file.is_file()]
            for depth in range(2, len(written.parts) + 1):
                if not (closer := [file for file in files if file.parts[-depth:-1] == written.parts[-depth:-1]]):
                    break
                files = closer
            if len(files) > 1:
                raise self._reading.error(f"{path!r} fits {some(map(str, files), 3)}. Give a closer folder as --root.")
            if files:
                return files[0]
        return None


def find_videos(reading: Reading, paths: Sequence[str]) -> list[str | None]:
    """None for one that `--video` rules out, or that `--skip-unreadable` skips."""
    if reading.options.video or list(paths) == [""]:
        found = reading.several_videos([_names(path) for path in paths])
        reading.leave_out("task of another video", found.count(None))
        return found
    folder, files, known = _Folder(reading), dict[str, Path](), dict[str, str | None]()
    for path in paths:
        file = folder.find(path) if reading.options.root else None
        if not file and (video_id := reading.videos.find(*_names(path))):
            known[path] = video_id
        elif file := file or folder.find(path):
            files[path] = file.absolute()
    reading.skip_missing([path for path in paths if path not in files and path not in known], [folder.path])
    known |= zip(files, reading.register_available(list(map(str, files.values())), [folder.path]), strict=True)
    path_of: dict[str, str] = {}
    for path, video_id in known.items():
        if video_id and (other := path_of.setdefault(video_id, path)) != path:
            raise reading.error(
                f"{other!r} and {path!r} both match the video {video_id!r}. If they are two videos, give Label "
                "Studio's own media folder as --root. If they are one, delete one of the tasks."
            )
    return [known.get(path) for path in paths]
