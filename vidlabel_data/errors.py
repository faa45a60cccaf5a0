"""The errors that users meet, and helpers that word them. Each says what, where and the fix."""

import difflib
import importlib
import inspect
import re
import reprlib
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType

_LOGIN = re.compile(r"(https?://)[^\s/?#]*@|(://)[^\s/?#:]*:[^\s/?#]*@", re.IGNORECASE)
_QUERY = re.compile(r"""(https?://[^\s?]*)\?[^\s'"]*[^\s'".,:;)]""", re.IGNORECASE)
_held_warnings: ContextVar[list[str] | None] = ContextVar("held_warnings", default=None)
_NEIGHBOURS = 5000  # on each side of a name in sorted order. Comparing it with a million would take a minute


def without_credentials(text: str) -> str:
    """Messages end up in logs, and a URL's query or `user:password@` may be a live signature."""
    return _QUERY.sub(r"\1", _LOGIN.sub(r"\1\2", text))


class VidlabelError(Exception):
    """Base of every error that bad input causes.

    A subclass must be constructible from its message alone: a DataLoader rebuilds worker errors that way.
    """

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(without_credentials(x) if isinstance(x, str) else x for x in arguments))


class DatasetError(VidlabelError, ValueError):
    """A dataset, a release, or something to be written to one, is not valid."""


class ConfigError(VidlabelError, ValueError):
    """An option, config, lock or loader state is not valid, or does not fit the data."""


class VideoError(VidlabelError):
    """A video is missing, is another file than recorded, or cannot give a frame exactly."""


class UnusableVideoError(VideoError):
    """At its first use, a video turns out to be missing or edited. That is no damage, so it is never skipped."""


class LabelFileError(VidlabelError, ValueError):
    """Another tool's label file cannot be imported or exported."""


class StorageError(VidlabelError, OSError):
    """A remote store cannot be reached, refuses a request, or is asked to take a write."""


class NotSamplesError(VidlabelError, TypeError):
    """A dataset's folder was used as if it held training samples."""


class MissingExtraError(VidlabelError, ImportError):
    """An optional dependency is not installed."""


class VidlabelWarning(UserWarning):
    """The work goes on, but the user should know."""


def warn(message: str) -> None:
    """Issue a `VidlabelWarning` that points at the first caller outside this package."""
    if (held := _held_warnings.get()) is not None:
        held.append(without_credentials(message))
        return
    package, frame, level = str(Path(__file__).parent), inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(without_credentials(message), VidlabelWarning, stacklevel=level)


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collect this thread's `warn` messages in place of issuing them. `catch_warnings` would take all threads'."""
    held: list[str] = []
    token = _held_warnings.set(held)
    try:
        yield held
    finally:
        _held_warnings.reset(token)


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 4, 300, 300

    def repr_str(self, x: str, level: int) -> str:
        return super().repr_str(without_credentials(x[:5000]), level)  # once cut, a URL may not look like one

    def repr_int(self, x: int, level: int) -> str:
        return repr(x) if x.bit_length() < 256 else f"a number of {x.bit_length():,} bits"


def brief(value: object, most: int = 80) -> str:
    """The start of a value's `repr`, without the work of spelling out one that is huge or deep."""
    return _Brief().repr(value)[:most]


def some(items: Iterable[object], most: int = 5) -> str:
    """List the first few items: `'a', 'b' and 7 more`. Quoting keeps control characters inert."""
    listed = list(items)
    shown = ", ".join(brief(item, 300) for item in listed[:most])
    return f"{shown} and {len(listed) - most} more" if len(listed) > most else shown or "none"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the names nearest to `name`, or else says which there are."""
    names = list(known)
    by_lower = {item.lower(): item for item in names}
    at = bisect_left(ordered := sorted(by_lower), name.lower())
    compared = ordered[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
    near = [by_lower[match] for match in difflib.get_close_matches(name.lower(), compared, n=3)]
    if near:
        return f"Did you mean {' or '.join(map(repr, near))}?"
    return f"Choose from {some(names, 10)}." if names else "There are none."


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which cannot be imported ({error}). "
            f'Install it with: pip install "vidlabel-data[{extra}]", or {module.partition(".")[0]} by itself.'
        ) from error
