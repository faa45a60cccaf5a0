"""What a format is, and a file as far as is needed to recognise its format."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from vidlabel_data.interchange.options import ImportOptions

if TYPE_CHECKING:
    from vidlabel_data.interchange.reading import Reading


_NO_OPTIONS = ImportOptions()


@dataclass
class LabelFile:
    """A file or folder that the user named."""

    path: Path
    options: ImportOptions = _NO_OPTIONS

    def has_suffix(self, *suffixes: str) -> bool:
        return self.path.suffix.lower() in suffixes and self.path.is_file()

    @cached_property
    def head(self) -> str:
        """The file's start in lower case. NULs are dropped, so a UTF-16 file reaches its reader's message."""
        with self.path.open("rb") as file:
            return file.read(1 << 18).replace(b"\0", b"").decode("ascii", "ignore").lower()


def never(file: LabelFile) -> bool:
    return False


@dataclass(frozen=True)
class Format:
    name: str
    tool: str  # for the rows' `tool` column
    recognises: Callable[[LabelFile], bool]  # by a mark of its own. If two formats do, the user must choose
    read: Callable[["Reading"], None]
    options: tuple[str, ...] = ()  # those it takes beyond the ones that apply to every format
    schema: str | None = None  # of the track table that a converter emits
    files: Callable[[Path], list[Path]] = lambda path: [path]  # those that a named path stands for
    resembles: Callable[[LabelFile], bool] = never  # by its shape alone. Asked only if no format recognises it
