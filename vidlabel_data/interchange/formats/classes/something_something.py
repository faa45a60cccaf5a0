"""TwentyBN's lists: Something-Something v2's JSON, and the `id;class` lines of its answers, of v1 and of Jester."""

import re
from pathlib import Path

from pydantic import BaseModel, ConfigDict, RootModel

from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.classes.labelling import Clip, add_clips, labels_for
from vidlabel_data.interchange.formats.classes.media import register_named
from vidlabel_data.interchange.parsing.class_names import read_classes
from vidlabel_data.interchange.parsing.documents import read_document
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.folder_walk import children, full_path
from vidlabel_data.interchange.parsing.text import TextTable
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import split_named, split_of

FIELDS = Fields("videos", read="id|template|label|placeholders", harmless="label_id")
_SUFFIXES = (".json", ".csv")
_FIRST_VIDEO = re.compile(r'\s*\[\s*\{\s*"id"\s*:\s*("\d+"\s*\}|"?\d+"?\s*,\s*"template")')
_LINE = re.compile(r'"?\d+"?([;\t] *"?[a-z][^;\t]*|, *("[a-z][^"]*"|[a-z][^,]*))')
_VIDEO_FOLDER = re.compile(r"(?i)20bn-.*|videos|rawframes|frames")


class Video(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: str
    template: str | None = None  # the class, with its placeholders in brackets
    label: str | None = None  # the sentence
    placeholders: list[str] = []


class Videos(RootModel[list[Video]]):
    pass


def _is_json_list(file: LabelFile) -> bool:
    has_template = file.head.lstrip().startswith("[") and re.search(r'"template"\s*:\s*"[^"]*\[[a-z]', file.head)
    return bool(has_template and '"id"' in file.head)


def _is_other_list(file: LabelFile) -> bool:
    """A test list has only ids, so its name must say what it is."""
    if file.has_suffix(".json"):
        return bool(_FIRST_VIDEO.match(file.head))
    lines = [line.strip() for line in file.head.strip().splitlines()[:20] if line.strip(" ;,\t")]
    is_test = split_named(file.path.name) == "test"
    if lines and is_test and all(map(str.isdecimal, lines)):
        return True
    return 2 * sum(bool(_LINE.fullmatch(line.rstrip(";,"))) for line in lines) > len(lines)


def _lists(path: Path) -> list[Path]:
    """In a folder of labels, the answers take the place of the test list."""
    if not path.is_dir():
        return [path]
    inside = [x for folder in (path, path / "labels") for x in children(folder, *_SUFFIXES)]
    named = {x: split for x in inside if (split := split_named(x.name))}
    has_answers = any("answers" in x.name for x in named)
    return [x for x, split in named.items() if split != "test" or not has_answers or "answers" in x.name]


def recognises(file: LabelFile) -> bool:
    files = [LabelFile(path, file.options) for path in _lists(file.path)]
    if any(each.has_suffix(".json") and _is_json_list(each) for each in files):
        return True
    is_download = file.path.is_dir() and bool(files) and _class_file(files[0].path) is not None
    return is_download and all(map(resembles, files))


def resembles(file: LabelFile) -> bool:
    return file.has_suffix(*_SUFFIXES) and _is_other_list(file) and not _is_class_file(file.path)


def _is_class_file(path: Path) -> bool:
    return path.stem.lower().endswith("labels") and not split_named(path.name)


def _class_file(path: Path) -> Path | None:
    """`labels.json` beside `train.json`, or `jester-v1-labels.csv` beside `jester-v1-train.csv`."""
    fitting = [
        other
        for other in children(path.parent, *_SUFFIXES)
        if _is_class_file(other) and path.name.startswith(other.stem[:-6])
    ]
    return max(fitting, key=lambda other: (len(other.stem), other.suffix == path.suffix), default=None)


def read(reading: Reading) -> None:
    if reading.path.suffix.lower() == ".json":
        videos = read_document(reading.path, Videos, "Something-Something list").root
        reading.check_fields(FIELDS, {name for video in videos for name in video.model_fields_set})
    else:
        videos = _in_csv(reading)
    listed = _class_file(reading.path)
    own = {number: _class_of(name) for number, name in read_classes(listed).items()} if listed else None
    label_of = labels_for(reading, (_class_of(video.template) for video in videos if video.template), own)
    if label_of and not own and not reading.classes:
        reading.summary.note("There is no labels file beside the list, so classes are sorted by name. See --classes.")
    here = full_path(reading.path).parent
    near = [x for base in (here, *here.parents[:2]) for x in children(base) if _VIDEO_FOLDER.fullmatch(x.name)]
    video_ids = register_named(reading, [video.id for video in videos], _video_folders(reading, near, videos))
    clips, split = [], split_of(reading)
    for video_id, video in zip(video_ids, videos, strict=True):
        label = label_of[_class_of(video.template)] if video.template else None
        clips.append(
            Clip(video_id, label, split, details={"sentence": video.label, "placeholders": video.placeholders})
        )
    add_clips(reading, clips)


def _video_folders(reading: Reading, near: list[Path], videos: list[Video]) -> list[Path]:
    """Each of these datasets numbers its videos from 1, so another's folder would seem to fit."""
    here, ids = full_path(reading.path).parent, {video.id for video in videos}
    if reading.options.root:
        return [reading.options.root]
    candidates = dict.fromkeys([*near, here, here.parent])
    holding = [folder for folder in candidates if any(path.stem in ids for path in children(folder))]
    if len(holding := list({path.resolve(): path for path in holding}.values())) > 1:
        raise reading.ambiguous(f"its videos are those in {holding[0]}", f"in {holding[1]}", "Choose with --root.")
    return holding or [here]


def _class_of(template: str) -> str:
    return template.replace("[", "").replace("]", "")


def _in_csv(reading: Reading) -> list[Video]:
    table = TextTable(reading.path, lambda cells: cells[0].isdecimal(), "lines of a video's number and class", ";\t,")
    videos = []
    reading.leave_out("line above the list", len(table.above()))
    for cells in table:
        if not cells[0].isdecimal() or any(cells[2:]):
            raise table.error(f"expected a video's number and its class, such as 34870;Thumb Up, not {cells!r:.200}.")
        videos.append(Video(id=cells[0], template=cells[1] if len(cells) > 1 else None))
    return videos


_OPTIONS = ("root", "classes", "skip_unreadable", "split", "fps")
SOMETHING_SOMETHING = Format(
    "something_something", "something_something", recognises, read, _OPTIONS, files=_lists, resembles=resembles
)
