"""Label Studio's JSON and JSON-MIN for videos: boxes, timelines and choices."""

from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.editors.label_studio.reader import read

_MARKS = (
    ("from_name", "to_name"),
    ("annotation_id", "lead_time"),
    ("framescount", "sequence"),
    ("timelinelabels", "ranges"),
    ("completed_by", "result"),
    ("total_annotations", "data"),
)


def recognises(file: LabelFile) -> bool:
    if file.has_suffix(".csv", ".tsv"):  # the reader says which export to choose
        return all(name in file.head.partition("\n")[0] for name in ("annotation_id", "annotator", "lead_time"))
    return file.has_suffix(".json") and any(all(f'"{key}"' in file.head for key in mark) for mark in _MARKS)


_OPTIONS = ("root", "fps", "label", "annotators", "skip_unreadable", "split")
LABEL_STUDIO = Format("label_studio", "label-studio", recognises, read, _OPTIONS)
