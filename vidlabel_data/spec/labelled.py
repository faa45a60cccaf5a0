"""True negatives. No row can say "nothing is here", so a view lists the frames that were searched, and for what.

It is an ordinary view, `<video>.labelled`, with a `Labelled` under this package's key of its `extra`.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from vidlabel_data.errors import DatasetError
from vidlabel_data.intervals import Intervals, Ints
from vidlabel_data.spec.base import Offset, explain
from vidlabel_data.spec.table import EXTRA_KEY
from vidlabel_data.spec.view import View

SUFFIX = ".labelled"
Ranges = list[tuple[Offset, Offset]]
Sort = Literal["objects", "markers"]


class Search(NamedTuple):
    labels: list[str] | None  # None where the first release's import did not say
    frames: Ranges


class Mark(BaseModel):
    labels: list[str]
    frames: Ranges
    sort: Sort | None = None  # where only one was looked for: a review of boxes says nothing of behaviours
    file: str | None = None  # the imported one that says so, and that may take it back
    is_review: bool = False  # a person has judged a model's rows there


class Labelled(BaseModel):
    model_config = ConfigDict(extra="allow")

    labelled_by: dict[str, Ranges] = {}  # by imported file. These speak of objects only
    searched_for: dict[str, list[str]] = {}  # by imported file: the vocabulary of that day
    marked: list[Mark] = []  # by `mark_labelled` and `import --corrects`
    # Only in a release's copy: by label, the frames with a row that the release does not hold.
    left_out: dict[Sort, dict[str, Ranges]] | None = None

    @classmethod
    def of(cls, view: View) -> Self:
        if not view.is_fully_labelled:
            return cls()
        try:
            return cls.model_validate(view.extra[EXTRA_KEY])
        except ValidationError as error:
            raise DatasetError(
                f"The view {view.view_id!r} does not say which frames are labelled: {explain(error, cls)} "
                "Delete it, then import or mark them again."
            ) from None

    def searches(self, sort: Sort, *, imported: bool = True) -> Iterator[Search]:
        yield from (Search(mark.labels, mark.frames) for mark in self.marked if mark.sort in (None, sort))
        if imported and sort == "objects":
            yield from (Search(self.searched_for.get(name), frames) for name, frames in self.labelled_by.items())

    def mark(
        self,
        labels: Iterable[str],
        frames: Ranges,
        sort: Sort | None = None,
        file: str | None = None,
        is_review: bool = False,
    ) -> None:
        """Marks that differ only in their frames become one."""
        marks = {(tuple(x.labels), x.sort or "", x.file or "", x.is_review): x for x in self.marked}
        names = sorted(set(labels))
        earlier = marks[key].frames if (key := (tuple(names), sort or "", file or "", is_review)) in marks else []
        marks[key] = Mark(
            labels=names, frames=as_ranges([*earlier, *frames]), sort=sort, file=file, is_review=is_review
        )
        self.marked = [marks[each] for each in sorted(marks)]

    def on(self, view: View) -> View:
        """The view with these notes in the place of its own."""
        notes = {"labelled_by": {}, **self.model_dump(mode="json", exclude_defaults=True)}
        return view.model_copy(update={"extra": view.extra | {EXTRA_KEY: notes}})

    def as_view(self, video_id: str) -> View | None:
        """None if no frame is left."""
        ranges = as_ranges(chain(*(mark.frames for mark in self.marked), *self.labelled_by.values()))
        return self.on(View(view_id=video_id + SUFFIX, video_id=video_id, frame_ranges=ranges)) if ranges else None


def has_marks(view: View) -> bool:
    return view.view_id == view.video_id + SUFFIX and view.is_fully_labelled and "marked" in view.extra[EXTRA_KEY]


def as_intervals(ranges: Iterable[tuple[int, int]]) -> Intervals[Ints]:
    firsts, lasts = np.fromiter(chain.from_iterable(ranges), np.int64).reshape(-1, 2).T
    return Intervals.union(firsts, lasts)


def ranges_of(frames: Intervals[Ints]) -> Ranges:
    return list(zip(frames.first.tolist(), frames.last.tolist(), strict=True))


def as_ranges(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """The same frames as the fewest ranges, in order."""
    return ranges_of(as_intervals(ranges))
