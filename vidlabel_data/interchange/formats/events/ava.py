"""AVA and AVA-Kinetics: at each key frame, a box for each person, and a marker on its track for each action."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from vidlabel_data.interchange.footage.clock import Clock
from vidlabel_data.interchange.format import Format, LabelFile
from vidlabel_data.interchange.formats.events.ava_lists import (
    AVA_CSV_NAME,
    action_labels,
    excluded_times,
    included_times,
)
from vidlabel_data.interchange.formats.events.ava_rows import ACTION, BOX, LAST, SECOND, read_rows, recognises
from vidlabel_data.interchange.formats.events.named_videos import OPTIONS, clip_start_s, find_named
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import Shape, marker
from vidlabel_data.interchange.splits import set_split, split_of
from vidlabel_data.intervals import Floats

_CUT_START_S = 900
_CUT_LENGTH_S = (899.5, 901.5)  # a cut that copies packets starts at an earlier keyframe, and is longer
_LAST_LABELLED_S = 1798
_KINETICS_CLIP_S = 11

_Person = tuple[int, float, tuple[float, ...]]  # frame, id or -1, box


def read(reading: Reading) -> None:
    file = read_rows(reading.path)
    seconds = {second for rows in file.by_video.values() for second in rows[:, SECOND].tolist()}
    used = {int(action) for rows in file.by_video.values() for action in rows[:, ACTION].tolist() if action >= 0}
    labels = action_labels(reading, used)
    person = reading.label(reading.options.label or "person")
    excluded, included = excluded_times(reading), set[float]()
    if not file.has_scores:
        included = included_times(reading, [set(rows[:, SECOND].tolist()) for rows in file.by_video.values()])
    is_of_films = min(seconds) >= _CUT_START_S
    is_of_kinetics = "kinetics" in reading.source.lower() or not all(second.is_integer() for second in seconds)

    empty = 0
    for name, video_ids in find_named(reading, file.by_video, clips=True).items():
        rows = file.by_video[name]
        is_excluded = np.isin(rows[:, SECOND], list(excluded[name]))
        reading.leave_out("at an excluded time", is_excluded.sum())
        rows, placed = rows[~is_excluded], set[float]()
        times = {*rows[:, SECOND].tolist(), *included} - excluded[name]
        for video_id in video_ids:
            set_split(reading, video_id, split_of(reading))
            clock = _clock(reading, video_id, rows[:, SECOND], is_of_films, is_of_kinetics)
            frame_of = {second: clock.nearest(second) for second in times if clock.has(second)}
            placed |= frame_of.keys()
            people = _people(rows, frame_of, file.has_scores)
            _add_people(reading, video_id, people, person, labels)
            if not file.has_scores:  # a detector may miss people
                reading.searched[video_id] = set(frame_of.values())
                empty += len(set(frame_of.values()).difference(frame for frame, _, _ in people))
        if outside := [second for second in rows[:, SECOND].tolist() if second not in placed]:
            reading.leave_out("outside the video", len(outside))
            reading.doubt(
                "times outside the video",
                f"second {outside[0]:g} of {name!r} is not in the video {video_ids[0]!r}, and its rows are left out.",
            )
    if empty:
        reading.summary.note(f"Key frames of {reading.source} without a person, which are true negatives: {empty:,}.")


def _clock(reading: Reading, video_id: str, seconds: Floats, is_of_films: bool, is_of_kinetics: bool) -> Clock:
    """The file counts seconds in the whole film, and the video may be a part of that."""
    if (offset := reading.options.time_offset) is not None:
        return Clock(reading, video_id, -offset)
    if (start := clip_start_s(reading, video_id)) is not None:
        return Clock(reading, video_id, start)
    clock = Clock(reading, video_id)
    lasts = f"{video_id!r}, which lasts {clock.end_s:g} s,"
    if is_of_films and _CUT_LENGTH_S[0] <= clock.end_s <= _CUT_LENGTH_S[1]:
        reading.summary.note(f"Videos of 15 minutes were taken for cuts that start at second {_CUT_START_S}.")
        return Clock(reading, video_id, _CUT_START_S)
    if is_of_kinetics and clock.end_s <= _KINETICS_CLIP_S:
        raise reading.ambiguous(
            f"with {lasts} as a whole video",
            "as a clip that starts later",
            "Name clips as Kinetics does (ID_000012_000022.mp4), or pass --time-offset 0 for whole videos.",
        )
    if is_of_films and clock.end_s < _LAST_LABELLED_S:
        raise reading.ambiguous(
            f"with {lasts} as the start of a film",
            f"as a cut from second {_CUT_START_S}, though those last 901 s",
            f"Pass --time-offset 0 for a film, or minus the second at which a cut starts, such as -{_CUT_START_S}.",
        )
    if (last := seconds.max(initial=0)) > clock.end_s + 1:
        raise reading.error(
            f"it has labels at second {last:g}, which {lasts} lacks. If that is a cut, pass --time-offset with "
            "minus the second at which it starts."
        )
    return clock


def _people(rows: Floats, frame_of: dict[float, int], has_scores: bool) -> dict[_Person, dict[int, float | None]]:
    """Each one's actions, with their scores. A person's box is repeated for each; -1 stands for none."""
    people: dict[_Person, dict[int, float | None]] = defaultdict(dict)
    for row in rows[~np.isnan(rows[:, BOX]).any(axis=1)].tolist():
        if (frame := frame_of.get(row[SECOND])) is not None:
            last = None if math.isnan(row[LAST]) else row[LAST]
            actions = people[frame, -1 if has_scores or last is None else last, tuple(row[BOX])]
            action = int(row[ACTION]) if row[ACTION] >= 0 else -1
            actions[action] = max(last, actions.get(action) or 0) if has_scores and last is not None else None
    return people


def _tracks(reading: Reading, video_id: str, people: list[_Person]) -> Iterator[int]:
    """Only a track ties actions to a box, so one without an id of its own in that frame gets a new one."""
    new, seen = count(int(max([-1, *(number for _, number, _ in people)])) + 1), set()
    for frame, number, _ in people:
        if is_repeat := number >= 0 and (frame, number) in seen:
            reading.doubt(
                "people with two boxes",
                f"person {number:g} has two boxes at frame {frame} of {video_id!r}. The second got a track of its own.",
            )
        seen.add((frame, number))
        yield next(new) if number < 0 or is_repeat else int(number)


def _add_people(
    reading: Reading, video_id: str, people: dict[_Person, dict[int, float | None]], label: str, labels: dict[int, str]
) -> None:
    width, height = reading.whole_picture(video_id)
    shapes, markers, in_order = [], list[dict[str, Any]](), sorted(people)
    for person, track in zip(in_order, _tracks(reading, video_id, in_order), strict=True):
        (frame, _, (x0, y0, x1, y1)), actions = person, people[person]
        if x1 <= x0 or y1 <= y0:
            reading.lose(video_id, [frame], "box without area")
            continue
        best = max((score for score in actions.values() if score is not None), default=None)
        shapes.append(Shape(frame, label, track, [x0 * width, y0 * height, x1 * width, y1 * height], confidence=best))
        # One who does only what the list lacks stays, as a true negative of all that it has.
        if unlisted := actions.keys() - labels.keys() - {-1}:
            reading.leave_out("action that is not in the list", len(unlisted))
        listed = sorted(actions.keys() & labels.keys())
        markers += [marker(labels[x], frame, frame, track) | {"confidence": actions[x]} for x in listed]
    reading.add_shapes(video_id, shapes)
    reading.add_rows(video_id, markers)


def _is_kinetics_test_list(file: LabelFile) -> bool:
    """It has no box to know it by, and the reader says why it cannot be imported."""
    return file.path.name.lower().startswith("kinetics_test_v") and file.has_suffix(".csv")


AVA_CSV = Format(AVA_CSV_NAME, "ava", recognises, read, OPTIONS, resembles=_is_kinetics_test_list)
