"""Ids, globs and list files, resolved to the ids that they name."""

import fnmatch
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.errors import ConfigError, brief, suggest
from vidlabel_data.files.locations import as_location, exists, is_url, read_bytes
from vidlabel_data.limits import LIST_BYTES

_FEW_GLOBS = 16  # for these it is quicker to try each on every name
_WILDCARD = re.compile(r"\[!?+\]?+[^\]]*\]|[*?]")


def is_list_file(entry: str) -> bool:
    return entry.lower().endswith((".txt", ".lst", ".list", ".csv")) or "/" in entry or "\\" in entry


def with_list_files_read(options: DatasetOptions) -> DatasetOptions:
    """Put each list file's lines in its place, so that a lock or a state sees what the file held."""
    lists = {"videos": options.videos, "exclude": options.exclude}
    update = {
        option: [name for entry in entries for name in _entries(option, entry)]
        for option, entries in lists.items()
        if entries is not None
    }
    return options.model_copy(update=update)


def _entries(option: str, entry: str) -> list[str]:
    if not is_list_file(entry):
        return [entry]
    location = as_location(entry)
    if not exists(location):
        raise ConfigError(f"{option}: there is no list file {location!r}. Give ids, globs or such a file.")
    if not is_url(location):  # it may be a video's path, given in place of its id
        finding = f"{option}: {location!r} is too large for a list file"
        LIST_BYTES.check(Path(location).stat().st_size, finding, "Give ids, globs or a file that lists them.")
    try:
        text = read_bytes(location).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{option}: {location!r} is not UTF-8 text. Save it so, with one video id a line.")
    lines = (line.split("#")[0].strip() for line in text.splitlines())
    return [line for line in lines if line]


def matching(
    patterns: Sequence[str], known: Sequence[str], option: str, what: str, *, must_match: bool = True
) -> set[str]:
    """The names that match any pattern. A pattern that matches nothing is a mistake."""
    found = set(patterns).intersection(known)
    globs = [pattern for pattern in dict.fromkeys(patterns) if pattern not in found]
    for pattern, candidates in zip(globs, _candidates(globs, known), strict=True):
        hits = list(filter(re.compile(fnmatch.translate(pattern)).match, candidates))
        if must_match and not hits:
            raise ConfigError(f"{option}: {brief(pattern, 300)} matches no {what}. {suggest(pattern, known)}")
        found.update(hits)
    return found


def _candidates(globs: list[str], known: Sequence[str]) -> list[Sequence[str]]:
    """For each glob, the names that hold its rarest piece of plain text. One pass over the names serves all."""
    if len(globs) <= _FEW_GLOBS:
        return [known] * len(globs)
    pieces = [{piece for piece in _WILDCARD.split(glob) if piece} for glob in globs]
    uses = Counter(piece for each in pieces for piece in each)
    rarest = [min(each, key=lambda piece: (uses[piece], -len(piece)), default="") for each in pieces]
    holders: dict[str, list[str]] = {piece: [] for piece in rarest if piece}
    lengths = set(map(len, holders))
    for name in known:
        for piece in holders.keys() & [name[at : at + n] for n in lengths for at in range(len(name) - n + 1)]:
            holders[piece].append(name)
    return [holders.get(piece, known) for piece in rarest]
