"""The places where a video may be: those that its metadata records, and what is at one now."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from vidlabel_data.files.locations import is_url, stamped
from vidlabel_data.files.stamps import Stamped, local_stamp
from vidlabel_data.files.urls import shown
from vidlabel_data.spec.documents import VideoMetadata


def recorded_hints(metadata: VideoMetadata) -> list[str]:
    return list(dict.fromkeys(hint for source in metadata.sources for hint in _readings(source.uri)))


def _readings(uri: str) -> list[str]:
    """What a recorded source may mean. Writers differ on whether file:// is percent-encoded."""
    if not uri.startswith("file://"):
        return [uri]
    path = re.sub(r"^file://(localhost)?(/(?=[A-Za-z]:))?", "", uri)
    return [path, unquote(path)]


def path_parts(location: str) -> tuple[str, ...]:
    return tuple(re.split(r"[/\\]", shown(location)))


def as_file(location: str) -> Stamped | None:
    """The version that is there, if it is a regular file. A store that cannot say raises."""
    if isinstance(location, Stamped):
        return location
    if is_url(location):
        with suppress(FileNotFoundError):
            return None if (version := stamped(location)).is_folder else version
        return None
    with suppress(OSError, ValueError):  # also a closed folder, or a name that cannot be one
        if stat.S_ISREG((status := Path(location).stat()).st_mode):
            return stamped(location, local_stamp(status))
    return None


def as_folder(location: str) -> Stamped | None:
    """The version that is there, if it is a folder that holds pictures."""
    with suppress(FileNotFoundError) if is_url(location) else suppress(OSError, ValueError):
        if (version := stamped(location)).is_folder and version.size:
            return version
    return None


def distinct(locations: Iterable[str], version: Callable[[str], Stamped | None]) -> Iterator[str]:
    """Each file once, however many links lead to it. Broken links, pipes and devices are left out."""
    seen = set()
    for location in locations:
        identity = location if is_url(location) else os.path.realpath(location)
        if identity not in seen and (file := location if is_url(location) else version(location)):
            seen.add(identity)
            yield file
