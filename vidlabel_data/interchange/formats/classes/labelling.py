"""From what a list calls its classes to labels, and from those to one marker over each video."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from vidlabel_data.errors import some, suggest
from vidlabel_data.interchange.parsing.class_names import class_number
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.interchange.rows import marker
from vidlabel_data.interchange.splits import note_split, set_split

_NO_CLASS = -1


class Clip(NamedTuple):
    video_id: str | None  # None if it was skipped
    label: str | None
    split: str | None
    frames: tuple[int, int] | None = None  # by default all
    details: Mapping[str, Any] = {}


def bare(name: str) -> str:
    """What a class's name and its folder's have in common: `throwing_ball_not_baseball` has lost its brackets."""
    return re.sub(r"[\W_]+", "", name.casefold())


def labels_for(reading: Reading, texts: Iterable[str], own: Mapping[int, str] | None = None) -> dict[str, str | None]:
    """Declare the classes, and return the label for each name or number. `own` is the dataset's own list of them."""
    distinct = sorted(set(texts))
    classes = reading.classes or own
    if own and not reading.classes:
        reading.declare_classes(own.values())
    if classes:
        names = _names_in(reading, distinct, classes)
        return {text: name and reading.label(name) for text, name in names.items()}
    numbers = {text: number for text in distinct if (number := class_number(text)) is not None}
    if numbers and len(numbers) == len(distinct):
        distinct.sort(key=numbers.__getitem__)  # so that "10" does not come before "2"
        reading.declare_classes(distinct, "import all lists into a new dataset with --classes N")
        if sorted(numbers.values()) != list(range(len(numbers))):
            reading.summary.note(
                f"{reading.path.name} lacks some class numbers from 0 up, so a class's index may not be its number. "
                "--classes N, or a file of their names, keeps every class's place."
            )
    return {text: reading.label(text) for text in distinct}


def _names_in(reading: Reading, texts: Sequence[str], classes: Mapping[int, str]) -> dict[str, str | None]:
    names, alike = set(classes.values()), defaultdict(set)
    if names.issuperset(texts):
        return {text: text for text in texts}
    for name in names:
        alike[bare(name)].add(name)
    found: dict[str, str | None] = {}
    for text in texts:
        number = class_number(text)
        if number is not None and (number in classes or number == _NO_CLASS):
            found[text] = classes.get(number)
        elif number is not None:
            raise reading.error(
                f"it has the class {number}, but the list of classes numbers them {min(classes)} to {max(classes)}. "
                "Give --classes a file with each class's number before its name."
            )
        elif len(matches := {text} & names or alike[bare(text)]) == 1:
            found[text] = min(matches)
        else:
            raise reading.error(f"its class {text!r} is not in the list of classes. {suggest(text, names)}")
    return found


def check_folders(reading: Reading, folders_and_labels: Iterable[tuple[str, str | None]]) -> None:
    """Refuse numbers that give most videos another class than their folder's: one of the files counts from 1."""
    labels = [*reading.labels, *map(reading.label, (reading.classes or {}).values())]
    label_of = {bare(label): label for label in labels if class_number(label) is None}
    pairs = [(label_of.get(bare(folder)), label) for folder, label in folders_and_labels if label]
    pairs = [pair for pair in pairs if pair[0]]
    if wrong := [pair for pair in pairs if pair[0] != pair[1]]:
        problem = f"{len(wrong):,} videos lie in another class's folder, such as a {wrong[0][1]!r} in {wrong[0][0]!r}"
        if 2 * len(wrong) > len(pairs):
            raise reading.error(f"{problem}. Give --classes a file with each class's number before its name.")
        reading.doubt("videos in another class's folder", f"{problem}. The list's class was taken.")


def add_clips(reading: Reading, clips: Iterable[Clip], split_key: str = "split") -> None:
    rows: dict[str, dict[Any, dict[str, Any]]] = defaultdict(dict)
    unlabelled = []
    for video_id, label, split, frames, details in clips:
        if video_id is None:
            continue
        set_split(reading, video_id, split, split_key)
        if label is None:
            unlabelled.append(video_id)
        elif (label, frames) in rows[video_id]:
            reading.leave_out("listed twice")
        else:
            first, last = frames or (0, reading.videos.metadata(video_id).frame_count - 1)
            rows[video_id][label, frames] = marker(label, first, last, **details)
    for video_id, of_video in rows.items():
        reading.add_rows(video_id, list(of_video.values()))
    if unlabelled:
        reading.leave_out("without a class", len(unlabelled))
        reading.summary.note("Videos without a class are registered, and load with `frames: all`.")
        if rows:
            reading.doubt("videos without a class", f"it gives no class to {some(unlabelled, 3)}.")
    note_split(reading, split_key)
