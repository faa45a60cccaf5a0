"""Kinetics' lists: `label,youtube_id,time_start,time_end,split`, and the JSON that DeepMind ships beside them."""

import math
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, RootModel

from vidlabel_data.errors import some
from vidlabel_data.interchange.format import LabelFile
from vidlabel_data.interchange.formats.classes.list_lines import MEDIA_NAME
from vidlabel_data.interchange.parsing.documents import read_document
from vidlabel_data.interchange.parsing.fields import Fields, extra_names
from vidlabel_data.interchange.parsing.folder_walk import children
from vidlabel_data.interchange.parsing.text import TEXT_SUFFIXES, TextTable, plain
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.splits import split_named, split_of

_NEEDED = ("youtube id", "time start", "time end")
_COLUMNS = Fields("columns", read="|".join((*_NEEDED, "label", "split")), harmless="is cc")
_FIELDS = Fields("videos", read="annotations|subset", harmless="duration|url")
_MOST_OPENED = 200  # a folder with more text files than that has one for each picture or video
# ActivityNet's `annotations` are a list.
_ONE_SEGMENT = re.compile(r'"annotations"\s*:\s*\{[^{}]{0,1000}"segment"\s*:\s*\[')


class Row(NamedTuple):
    youtube_id: str
    start: float  # in the whole YouTube video
    end: float
    label: str | None
    split: str | None

    @property
    def name(self) -> str:
        return f"{self.youtube_id}_{self.start:06.0f}_{self.end:06.0f}"


class _Segment(BaseModel):
    label: str | None = None
    segment: tuple[float, float]


class _Video(BaseModel):
    model_config = ConfigDict(extra="allow")

    annotations: _Segment
    subset: str | None = None


class _Videos(RootModel[dict[str, _Video]]):
    pass


def is_list(file: LabelFile) -> bool:
    """A table that also has each clip's file is a class_list."""
    if file.has_suffix(".json"):
        return bool(_ONE_SEGMENT.search(file.head))
    head = file.head[:4096] if file.has_suffix(*TEXT_SUFFIXES) else ""
    has_header = any(all(name in plain(line) for name in _NEEDED) for line in head.splitlines())
    return has_header and not MEDIA_NAME.search(head)


def lists_in(path: Path) -> list[Path]:
    """Of a folder, the train list is first: it has all classes, to order them. A JSON file repeats its table."""
    if not path.is_dir():
        return [path]
    files = [x for folder in (path, path / "annotations") for x in children(folder, ".json", *TEXT_SUFFIXES)]
    if len(files) > _MOST_OPENED:
        files = [file for file in files if split_named(file.name)][:_MOST_OPENED]
    lists = [file for file in files if is_list(LabelFile(file))]
    tables = {each.stem for each in lists if not _is_json(each)}
    lists = [each for each in lists if not (_is_json(each) and each.stem in tables)]
    return sorted(lists, key=lambda each: split_named(each.name) != "train")


def read_rows(reading: Reading) -> list[Row]:
    return _in_json(reading) if _is_json(reading.path) else _in_table(reading)


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _in_json(reading: Reading) -> list[Row]:
    videos = read_document(reading.path, _Videos, "Kinetics list").root
    reading.check_fields(_FIELDS, extra_names(videos.values()))
    rows, split_for = [], cache(lambda stated: split_of(reading, stated))
    for youtube_id, video in videos.items():
        start, end = video.annotations.segment
        if not 0 <= start < end < math.inf:
            raise reading.error(f"the segment of {youtube_id!r:.80} is {start:g} to {end:g}, and no start and end.")
        rows.append(Row(youtube_id, start, end, video.annotations.label or None, split_for(video.subset)))
    return rows


def _in_table(reading: Reading) -> list[Row]:
    table = TextTable(reading.path, lambda x: {*map(plain, x)} >= {*_NEEDED}, "youtube_id, time_start and time_end")
    lines = iter(table)
    names = [plain(cell) for cell in next(lines)]
    reading.check_fields(_COLUMNS, filter(None, names))
    rows, split_for = [], cache(lambda stated: split_of(reading, stated))
    for cells in lines:
        cell = dict(zip(names, cells, strict=False))
        if plain(youtube_id := cell.get("youtube id", "")) == "youtube id":  # two lists were joined
            continue
        start, end = table.numbers([cell.get("time start", ""), cell.get("time end", "")])
        if not youtube_id or not 0 <= start < end < math.inf or any(cells[len(names) :]):
            raise table.error(f"expected an id, and a start before an end in seconds, but found {some(cells, 8)}.")
        if youtube_id == "#NAME?":
            raise table.error(
                "a spreadsheet took an id that begins with '-' for a formula. Use the list as downloaded."
            )
        rows.append(Row(youtube_id, start, end, cell.get("label") or None, split_for(cell.get("split"))))
    return rows
