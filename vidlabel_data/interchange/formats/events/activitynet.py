"""Segments of untrimmed videos, with a class or a sentence each, as ActivityNet and THUMOS give them."""

import math
import re
from collections import Counter
from typing import Any

from vidlabel_data.errors import some
from vidlabel_data.interchange.footage import facts
from vidlabel_data.interchange.footage.clock import Clock
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.classes import kinetics_lists
from vidlabel_data.interchange.formats.events.activitynet_file import (
    FILE_FIELDS,
    SEGMENT_FIELDS,
    VIDEO_FIELDS,
    Database,
    Entries,
    Entry,
    Node,
    Segment,
)
from vidlabel_data.interchange.formats.events.named_videos import OPTIONS, find_named, registered
from vidlabel_data.interchange.formats.events.unusable import set_aside
from vidlabel_data.interchange.parsing.documents import read_document
from vidlabel_data.interchange.parsing.fields import extra_names
from vidlabel_data.interchange.parsing.text import read_text
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import marker
from vidlabel_data.interchange.splits import set_split, split_of

_AMBIGUOUS = "Ambiguous"  # THUMOS scores a detection there as neither right nor wrong
_LENGTH_TOLERANCE_S = 1.0  # a stated duration is the container's, and includes the sound


def recognises_segments(file: LabelFile) -> bool:
    mark = r'"segment"\s*:\s*\[\s*"?-?\d|"database"\s*:\s*\{\s*"[^"]*"\s*:\s*\{[^{}]*"annotations"'
    has_mark = file.has_suffix(".json") and bool(re.search(mark, file.head))
    return has_mark and not recognises_captions(file) and not kinetics_lists.is_list(file)


def recognises_captions(file: LabelFile) -> bool:
    marks = (r'"timestamps?"\s*:\s*\[', r'"sentences?"\s*:')
    return file.has_suffix(".json") and all(re.search(mark, file.head) for mark in marks)


def _load(reading: Reading) -> tuple[dict[str, Entry], list[Node]]:
    if re.search(r'"(database|results)"\s*:\s*\{', read_text(reading.path)):
        file = read_document(reading.path, Database, "ActivityNet file")
        reading.check_fields(FILE_FIELDS, file.model_extra or ())
        entries = file.database | {name: Entry(annotations=found) for name, found in file.results.items()}
        taxonomy = file.taxonomy
    else:
        entries, taxonomy = read_document(reading.path, Entries, "ActivityNet file").root, []
    if not entries:
        raise reading.error("it lists no video.")
    reading.check_fields(VIDEO_FIELDS, extra_names(entries.values()))
    segments = (segment for entry in entries.values() for segment in entry.annotations)
    reading.check_fields(SEGMENT_FIELDS, extra_names(segments))
    return entries, taxonomy


def read(reading: Reading) -> None:
    entries, taxonomy = _load(reading)
    if reading.options.split and len(subsets := {x.subset for x in entries.values() if x.subset}) > 1:
        raise reading.error(f"it has the subsets {some(sorted(subsets))}, which --split would join. Leave it out.")
    labels = _declare_labels(reading, [x for entry in entries.values() for x in entry.annotations], taxonomy)
    split = {subset: split_of(reading, subset) for subset in {entry.subset for entry in entries.values()}}

    tested = {name: entry for name, entry in entries.items() if split[entry.subset] == "test"}
    if not any(entry.annotations for entry in tested.values()):  # they would pass for videos in which nothing happens
        reading.leave_out("test video whose labels are withheld", len(tested))
        for name in tested:
            del entries[name]
            if video_id := registered(reading, name):
                set_split(reading, video_id, "test")

    counts: Counter[str] = Counter()
    for name, (video_id,) in find_named(reading, entries).items():
        entry, clock = entries[name], Clock(reading, video_id, -(reading.options.time_offset or 0))
        set_split(reading, video_id, split[entry.subset])
        _check_facts(reading, video_id, entry, clock, counts)
        inside = (x for x in entry.annotations if _is_inside(reading, video_id, x, clock))
        reading.add_rows(video_id, [_marker(reading, x, labels[x.label], clock, counts) for x in inside])
    for finding, count in counts.items():
        reading.summary.note(f"{finding} in {reading.source}: {count:,}.")


def _declare_labels(reading: Reading, segments: list[Segment], taxonomy: list[Node]) -> dict[str | None, str]:
    """The label for each of the file's. All are declared, so that missing videos change no class's index."""
    if bare := [x for x in segments if x.label is None and x.sentence is None and not reading.options.label]:
        raise reading.error(f"the segment {list(bare[0].segment)} has no label or sentence. Give one with --label.")
    numbers = {x.label: x.label_id for x in segments if x.label is not None}

    def rank(label: str) -> tuple[bool, float, str]:
        number = int(label) if label.isdecimal() else numbers[label]
        return label == _AMBIGUOUS, math.inf if number is None else number, label

    listed = reading.classes or {}
    names = {x: listed.get(int(x), x) if x.isdecimal() else x for x in sorted(numbers, key=rank)}
    if not listed and any(number is not None for number in numbers.values()):
        reading.declare_classes(names.values())
    labels: dict[str | None, str] = {label: reading.label(name) for label, name in names.items()}
    if any(x.label is None for x in segments):
        labels[None] = reading.label(reading.options.label or "caption")
    if _AMBIGUOUS in names:
        reading.summary.note(f"{_AMBIGUOUS!r} is the last class. It is not background: mask its segments in a loss.")
    _declare_parents(reading, labels, taxonomy)
    return labels


def _declare_parents(reading: Reading, labels: dict[str | None, str], taxonomy: list[Node]) -> None:
    """Groups follow the classes. One may have the name of its own member, and the root is no group."""
    nodes, classes = {node.number: node for node in taxonomy}, len(reading.labels)
    parents = {node.parent for node in taxonomy}
    placed: set[str] = set()
    for node in sorted(taxonomy, key=lambda node: (node.number in parents, node.name)):
        if node.name not in labels or (child := labels[node.name]) in placed:
            continue
        chain, visited, above = {child}, {node.number}, nodes.get(node.parent or "")
        while above and above.parent is not None and above.number not in visited and child not in placed:
            visited.add(above.number)
            if (parent := reading.label(above.name)) not in chain:
                reading.labels[child] = reading.labels[child].model_copy(update={"parent": parent})
                placed.add(child)
                chain.add(child := parent)
            above = nodes.get(above.parent)
        placed |= chain
    if groups := len(reading.labels) - classes:
        reading.summary.note(f"{groups} groups of the taxonomy follow the classes. `classes: markers` leaves them out.")


def _check_facts(reading: Reading, video_id: str, entry: Entry, clock: Clock, counts: Counter[str]) -> None:
    """Copies at another size or rate are usual, and times hold in them. Another length may be another edit."""
    video, length = reading.videos.metadata(video_id), clock.end_s - clock.start_s
    if entry.duration and abs(entry.duration - length) > _LENGTH_TOLERANCE_S and not reading.options.time_offset:
        reading.doubt(
            "another length than the video's",
            f"it says that {video_id!r} lasts {entry.duration:g} s, but that lasts {length:g} s. Unless one only ends "
            "sooner, the segments are on other pictures: check the video, or its --fps if it is a folder.",
        )
    if entry.fps and facts.rate_problem(video, entry.fps):
        if entry.duration:
            counts["Videos at another rate than stated, which moves no segment,"] += 1
        else:
            reading.cover(video_id, fps=entry.fps)
    size = re.fullmatch(r"(\d{1,6})x(\d{1,6})", str(entry.resolution))
    if size and (int(size[1]), int(size[2])) != video.display_size:
        counts["Videos of another size than stated, which moves no segment,"] += 1


def _is_inside(reading: Reading, video_id: str, segment: Segment, clock: Clock) -> bool:
    start, end = sorted(segment.segment)
    if clock.has(start) or start < clock.start_s < end:
        return True
    reading.leave_out("segment outside the video")
    if not reading.options.time_offset and start > clock.end_s + _LENGTH_TOLERANCE_S:
        reading.doubt(
            "segments outside the video",
            f"a segment starts at {start:g} s, but {video_id!r} lasts {clock.end_s:g} s. It is left out.",
        )
    return False


def _marker(reading: Reading, segment: Segment, label: str, clock: Clock, counts: Counter[str]) -> dict[str, Any]:
    start, end = sorted(segment.segment)
    if is_unusable := segment.segment[1] <= segment.segment[0]:
        set_aside(reading, "segment without length" if end == start else "segment that ends before it starts")
    elif end > clock.end_s + clock.frame_s:
        counts["Segments cut at their video's end"] += 1
    first, caption = clock.shown_at(start), (segment.sentence or "").strip()
    row = marker(label, first, max(first, clock.shown_until(end)), caption=caption, ignore=is_unusable)
    if segment.score is not None and not 0 <= segment.score <= 1:
        raise reading.error(
            f"the segment {list(segment.segment)} has the score {segment.score:g}. Scale them to 0 to 1."
        )
    return row | {"confidence": segment.score}


ACTIVITYNET = Format("activitynet", "activitynet", recognises_segments, read, OPTIONS)
ACTIVITYNET_CAPTIONS = Format("activitynet_captions", "activitynet", recognises_captions, read, OPTIONS)
