"""The formats that can be imported, and which of them a file is."""

from vidlabel_data.errors import LabelFileError, some, suggest
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats import classes, editors, events, objects, poses, yolo

FORMATS: dict[str, Format] = {
    format.name: format for family in (poses, objects, yolo, editors, events, classes) for format in family.FORMATS
}


def format_of(file: LabelFile) -> Format:
    """The format that the options name, else the only one that the file looks like."""
    if (name := file.options.format) is not None:
        if name not in FORMATS:
            raise LabelFileError(f"There is no format {name!r}. {suggest(name, FORMATS)}")
        return FORMATS[name]
    found = [x for x in FORMATS.values() if x.recognises(file)] or [x for x in FORMATS.values() if x.resembles(file)]
    if len(found) == 1:
        return found[0]
    if found:
        raise LabelFileError(
            f"{file.path} can be read as each of {some(x.name for x in found)}, which give different labels. "
            "Choose one with --format."
        )
    if file.path.is_file() and not file.head.strip():
        raise LabelFileError(f"{file.path} is empty, so its format cannot be recognised. Name it with --format.")
    raise LabelFileError(
        f"{file.path}: its format is not recognised. If it is one of these, name it with --format: "
        f"{', '.join(sorted(FORMATS))}."
    )
