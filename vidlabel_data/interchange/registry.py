"""The formats that can be imported, and which of them a file is."""

from contextlib import suppress
from pathlib import Path

from vidlabel_data.errors import LabelFileError, VidlabelError, some, suggest
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats import classes, editors, events, objects, poses, yolo
from vidlabel_data.interchange.near_misses import near_miss
from vidlabel_data.interchange.parsing.malformed import MALFORMED

FORMATS: dict[str, Format] = {
    format.name: format for family in (poses, objects, yolo, editors, events, classes) for format in family.FORMATS
}


def format_of(file: LabelFile) -> Format:
    """The format that the options name, else the only one that the file looks like."""
    if (name := file.options.format) is not None:
        if name not in FORMATS:
            raise LabelFileError(f"There is no format {name!r}. {suggest(name, FORMATS)}")
        return FORMATS[name]
    found = _matching(file)
    if len(found) == 1:
        return found[0]
    if found:
        raise LabelFileError(
            f"{file.path} can be read as each of {some(x.name for x in found)}, which give different labels. "
            f"Choose one with --format{', or name each dataset in it' if file.path.is_dir() else ''}."
        )
    if file.path.is_file() and not file.head.strip():
        raise LabelFileError(f"{file.path} is empty, so its format cannot be recognised. Name it with --format.")
    advice = near_miss(file, _formats_of) or (
        f"If it is one of these, name it with --format: {', '.join(sorted(FORMATS))}."
    )
    raise LabelFileError(f"{file.path}: its format is not recognised. {advice}")


def _formats_of(path: Path) -> list[str]:
    """For advice only, so a path that cannot be read has none. Any folder above pictures resembles class folders."""
    file = LabelFile(path)
    with suppress(VidlabelError, *MALFORMED):
        return [x.name for x in _matching(file, by_shape=path.is_file())]
    return []


def _matching(file: LabelFile, *, by_shape: bool = True) -> list[Format]:
    formats = FORMATS.values()
    return [x for x in formats if x.recognises(file)] or [x for x in formats if by_shape and x.resembles(file)]
