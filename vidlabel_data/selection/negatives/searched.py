"""The frames that someone searched for the classes in use, so that one without a row is a true negative."""

from collections.abc import Callable, Collection, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from vidlabel_data.errors import some, warn
from vidlabel_data.frame_keys import ViewKeys, view_key
from vidlabel_data.intervals import Intervals, Ints
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.views import ViewTable
from vidlabel_data.spec.labelled import SUFFIX, Labelled, Search, Sort, as_intervals, has_marks
from vidlabel_data.spec.view import View


class Searched(NamedTuple):
    fully: Intervals[ViewKeys]
    partly: Intervals[ViewKeys]  # not for every class, or the release lacks a row there


def searched_frames(
    choice: Choice, views: ViewTable, sort: Sort, wanted: set[str], of_other_sort: Callable[[], Collection[str]]
) -> Searched:
    """A frame need not be searched for the labels that the release uses only for the other sort of row."""
    fully, partly, missed = [], [], set[str]()
    for numbers, labelled, imported in _notes(choice, views):
        searches, needed = list(labelled.searches(sort, imported=imported)), wanted
        if any(x.labels is not None and not wanted.issubset(x.labels) for x in searches):
            needed = wanted.difference(other := of_other_sort())
            searches = [x for x in searches if x.labels is None or not set(x.labels).issubset(other)]
        touched = as_intervals(chain.from_iterable(x.frames for x in searches))
        complete = touched
        for labels, frames in _by_label(searches, needed):
            missed.update(labels if len(touched.without(frames)) else ())
            complete = complete.intersection(frames)
        left_out = (labelled.left_out or {}).get(sort, {})
        complete = complete.without(as_intervals(chain.from_iterable(left_out[x] for x in left_out.keys() & wanted)))
        fully += [(number, complete) for number in numbers]
        partly += [(number, rest) for rest in [touched.without(complete)] for number in numbers]
    if missed:
        warn(
            f"Some labelled frames were not searched for {some(sorted(missed))}, so they are not served as empty. "
            "Leave those out of `labels`, or search the frames, call `mark_labelled` and build again."
        )
    return Searched(_in_windows(fully, views), _in_windows(partly, views))


def _notes(choice: Choice, views: ViewTable) -> Iterator[tuple[list[int], Labelled, bool]]:
    """Views, what is noted of their frames, and whether imports count: those speak only through their own view."""
    for number in np.flatnonzero(views.is_fully_labelled).tolist():
        assert choice.views is not None
        yield [number], Labelled.of(choice.views[number]), True
    if choice.stored is None or not choice.stored.has_marks:
        return
    for view_id, text in choice.stored.views(choice.rows).items():
        if view_id.endswith(SUFFIX) and has_marks(view := View.model_validate_json(text)):
            video = choice.video_ids.positions_of([view.video_id])[0]
            numbers = np.arange(*np.searchsorted(views.video, [video, video + 1]))
            yield numbers[~views.is_fully_labelled[numbers]].tolist(), Labelled.of(view), False


def _by_label(searches: list[Search], needed: set[str]) -> Iterator[tuple[list[str], Intervals[Ints]]]:
    """The frames that were searched for each label. Labels of the same searches are taken together."""
    lacking = [set() if x.labels is None else needed.difference(x.labels) for x in searches]
    groups: dict[tuple[bool, ...], list[str]] = {}
    for label in set[str]().union(*lacking):
        groups.setdefault(tuple(label not in each for each in lacking), []).append(label)
    for covers, labels in groups.items():
        frames = (search.frames for search, does in zip(searches, covers, strict=True) if does)
        yield labels, as_intervals(chain.from_iterable(frames))


def _in_windows(parts: list[tuple[int, Intervals[Ints]]], views: ViewTable) -> Intervals[ViewKeys]:
    none = np.zeros(0, np.int64)
    view = np.repeat(np.array([number for number, _ in parts], np.int64), [len(frames) for _, frames in parts])
    first, last = (np.concatenate([none, *(getattr(x, end) for _, x in parts)]) for end in ("first", "last"))
    return views.windows.intersection(Intervals.union(view_key(view, first), view_key(view, last)))
