"""A list of videos or folders of pictures, each with its class: `path,label`, or mmaction2's `path 3`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from vidlabel_data.interchange.format import Format, LabelFile, never
from vidlabel_data.interchange.formats.classes.labelling import Clip, add_clips, bare, check_folders, labels_for
from vidlabel_data.interchange.formats.classes.list_lines import MEDIA_NAME, Line, read_lines
from vidlabel_data.interchange.formats.classes.media import register_named
from vidlabel_data.interchange.parsing.class_names import class_number
from vidlabel_data.interchange.parsing.text import TEXT_SUFFIXES
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import split_of

_RAWFRAMES = re.compile(r"[^\s,;]+ \d+( -?\d+){1,2}|(?=\S*[a-z])[^\s,;]+( \d+)+|(?=\S*/)[^\s,;]+[,;\t]\d+")
_HEADER = re.compile(r'"?(video.?(id|name|path)?|path|file.?name|frame.?dir)"?[,;\t] *"?(label|class)"?')


def resembles(file: LabelFile) -> bool:
    if not file.has_suffix(*TEXT_SUFFIXES):
        return False
    lines = [line.strip()[:1000] for line in file.head.strip().splitlines()[:5] if line.strip()]
    is_of_names = bool(lines) and (all(map(_RAWFRAMES.fullmatch, lines)) or _HEADER.fullmatch(lines[0]))
    return bool(is_of_names or MEDIA_NAME.search(file.head))


def read(reading: Reading) -> None:
    lines, here = read_lines(reading), reading.path.parent
    folders = [here, *(path for path in (here / "rawframes", here / "videos") if path.is_dir())]
    video_ids = register_named(reading, [line.name for line in lines], folders)
    lines = _with_classes_of_folders(reading, _without_lengths(reading, lines, video_ids))
    label_of = labels_for(reading, (value for line in lines for value in line.values))
    numbered = (x for x in lines if len(x.values) == 1 and class_number(x.values[0]) is not None)
    check_folders(reading, ((_folder(line), label_of[line.values[0]]) for line in numbered))
    clips, splits = [], {stated: split_of(reading, stated) for stated in {line.split for line in lines}}
    for line, video_id in zip(lines, video_ids, strict=True):
        if video_id and line.facts:
            _check_facts(reading, video_id, line.facts)
        clips += [Clip(video_id, x, splits[line.split]) for x in [label_of[x] for x in line.values] or [None]]
    add_clips(reading, clips)


def _check_facts(reading: Reading, video_id: str, facts: Mapping[str, float]) -> None:
    """A class has no position, so it also holds for a resized copy."""
    reading.cover(video_id, None, int(facts.get("frames", 0)), facts.get("fps"))
    size, stated = reading.videos.metadata(video_id).display_size, (facts.get("width"), facts.get("height"))
    if all(stated) and stated != size:
        problem = f"it says that {video_id!r} is {stated[0]:g}x{stated[1]:g}, but the video is {size[0]}x{size[1]}."
        reading.doubt("another size than the video's", problem)


def _folder(line: Line) -> str:
    return PureWindowsPath(line.name).parent.name


def _with_classes_of_folders(reading: Reading, lines: list[Line]) -> list[Line]:
    """In a list of paths only, a folder that `--classes` names gives the class."""
    if any(line.values for line in lines):
        return lines
    names = {bare(name) for name in (reading.classes or {}).values()}
    if all(bare(_folder(line)) in names for line in lines):
        return [line._replace(values=(_folder(line),)) for line in lines]
    if not reading.options.split and split_of(reading) != "test":
        raise reading.error(
            "it lists paths but no labels. Add them, or pass --classes if the folders are the classes, "
            "or --split NAME to register the videos without any."
        )
    return lines


def _without_lengths(reading: Reading, lines: list[Line], video_ids: Sequence[str | None]) -> list[Line]:
    """Tell `path frames class`, as lists of extracted frames have it, from `path class class`."""
    if not all(line.values and class_number(line.values[0]) is not None for line in lines):
        return lines
    found = [(x, reading.videos.length(video_id)) for x, video_id in zip(lines, video_ids, strict=True) if video_id]
    widths = {len(line.values) for line in lines}
    is_length = 2 * sum(abs(float(line.values[0]) - length) <= 1 for line, length in found) > len(found)
    are_folders = any(_is_folder(reading, video_id) for video_id in list(filter(None, video_ids))[:1])
    if are_folders and widths == {3} and all(sum(map(float, x.values[:2])) <= length for x, length in found):
        raise reading.ambiguous(
            "its numbers are an offset, a length and a class",
            "a length and two classes",
            "Write parts of videos as a CSV of bouts, or whole ones under the header path,label.",
        )
    if (are_folders and (is_length or 1 not in widths)) or (is_length and 1 not in widths):
        return [x._replace(values=x.values[1:], facts={"frames": float(x.values[0])}) for x in lines]
    if found and len(lines) > 1 and len(widths) == 1 and 1 not in widths and reading.options.classes is None:
        raise reading.ambiguous(
            f"each video has {max(widths)} classes",
            "only the last number is one, and the others are lengths or times that do not fit the videos",
            "If all are classes, pass --classes. Else remove the others.",
        )
    return lines


def _is_folder(reading: Reading, video_id: str) -> bool:
    return any(Path(source.uri).is_dir() for source in reading.videos.metadata(video_id).sources)


_OPTIONS = ("root", "classes", "skip_unreadable", "split", "fps")
CLASS_LIST = Format("class_list", "class_list", never, read, _OPTIONS, resembles=resembles)
