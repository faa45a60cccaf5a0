"""The files that a video's rows came from, and what those mean for a file that comes now.

Each row records `source`: its file's name, `#`, and a digest of that file's rows for the video.
The digest tells rows that are already there, under any name. The name tells which rows `replace` removes.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.interchange.geometry.pixel_centres import HALF_PIXEL
from vidlabel_data.interchange.merging.same_rows import (
    COMPARED_COLUMNS,
    Geometry,
    count_present,
    is_old,
    is_same_digest,
)
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.intervals import Ints
from vidlabel_data.spec.keypoints import read_field
from vidlabel_data.store.validation.rows import group_positions

_Span = tuple[int, int] | None


class Source(NamedTuple):
    name: str
    digest: str

    def __str__(self) -> str:
        return f"{self.name}#{self.digest}"


class _OldFiles:
    """Those that an old version read, whose digests may be others today. Each index is made once, if it is needed."""

    def __init__(self, geometries: dict[Source, Geometry]) -> None:
        self._geometries, self._gone = geometries, set[Source]()

    def __bool__(self) -> bool:
        return len(self._gone) < len(self._geometries)

    def equal_to(self, draft: Geometry) -> set[Source]:
        near = (source for key in draft.near_keys for source in self._by_key.get(key, ())) if self else ()
        return {source for source in near if source not in self._gone and self._geometries[source].equals(draft)}

    def count_at_their_places(self, draft: Geometry) -> int:
        """How many shapes lie where an old version put one, whatever it called them."""
        if not self or not len(known := self._places[0]):
            return 0
        at = np.searchsorted(known, places := draft.places()).clip(max=len(known) - 1)
        return int(((known[at] == places) & (self._places[1][at] > 0)).sum())

    def remove(self, sources: set[Source]) -> None:
        for source in sources & self._geometries.keys():
            known, counts = self._places
            np.subtract.at(counts, np.searchsorted(known, self._places_of(source)), 1)
            self._gone.add(source)

    @cached_property
    def _by_key(self) -> dict[tuple[int, int], list[Source]]:
        found = defaultdict(list)
        for source, geometry in self._geometries.items():
            found[geometry.key].append(source)
        return found

    @cached_property
    def _places(self) -> tuple[Ints, Ints]:
        """Sorted, and how many shapes are at each."""
        return np.unique(np.concatenate(list(map(self._places_of, self._geometries))), return_counts=True)

    def _places_of(self, source: Source) -> Ints:
        return np.concatenate([self._geometries[source].places(shift) for shift in (0, HALF_PIXEL)])


@dataclass
class _Imported:
    """The files of one tool that gave a video rows."""

    ids: dict[Source, pa.Array | None]  # None for a file of this import, whose ids are drawn later
    old: _OldFiles

    def pop_ids(self, sources: set[Source]) -> pa.Array:
        self.old.remove(sources)
        return pa.concat_arrays([self.ids.pop(source) for source in sources])


class Verdict(NamedTuple):
    is_present: bool = False
    replaced: pa.Array | None = None  # the ids of the rows that give way


class EarlierImports:
    """Of one import."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, str, _Span]] = set()  # video, file's name and span
        # By video and tool, for videos that had rows when a file came: a tracker may write a thousand files for one.
        self._imported: dict[tuple[str, str], _Imported] = {}
        self._with_old_rows: tuple[str, str] | None = None  # such an entry holds whole rows, so only the last is kept
        self.other_names: set[str] = set()  # under `replace`: earlier files of the same tool, which stay

    def judge(self, reading: Reading, video_id: str, source: Source, draft: pa.Table, stored: pa.Table) -> Verdict:
        """Whether the draft is there already or replaces rows. It is refused if a namesake gave other rows."""
        seen = (video_id, source.name, span := reading.spans.get(video_id))
        is_repeat, replace = seen in self._seen, reading.options.replace
        self._seen.add(seen)
        if not len(stored):
            self._imported.pop((video_id, reading.format.tool), None)
            return Verdict()
        imported, geometry = self._of(video_id, reading.format.tool, span, stored), Geometry(draft)
        same = {x for x in imported.ids if is_same_digest(x.digest, source.digest)}
        reread = set() if same else imported.old.equal_to(geometry)
        ours = same | reread | {x for x in imported.ids if x.name == source.name}
        if replace:
            self.other_names.update(x.name for x in imported.ids.keys() - ours)
        replaced = None
        if ours and replace and not is_repeat:
            if any(imported.ids[x] is None for x in ours):
                imported.ids |= _imported(stored, reading.format.tool).ids
            replaced = imported.pop_ids(ours)
            stored = stored.select(COMPARED_COLUMNS).filter(pc.invert(pc.is_in(stored["annotation_id"], replaced)))
        elif same or reread:
            if reread:
                reading.doubt(
                    "files that an earlier version imported",
                    f"an earlier version imported its labels for {video_id!r}, and those rows stay. Today's differ by "
                    "up to half a pixel, or in scores, attributes or objects to ignore. To take them, pass --replace.",
                )
            return Verdict(is_present=True)
        elif ours:
            raise reading.error(_conflict(video_id, span, ours, is_repeat))
        if len(draft):
            if doubled := max(count_present(draft, stored), imported.old.count_at_their_places(geometry)):
                reading.doubt(
                    "rows that are there twice",
                    f"{doubled:,} rows equal ones that the video {video_id!r} already has, and are added again. "
                    "To swap an imported file for a newer copy, give the copy its name and pass --replace.",
                )
            imported.ids[source] = None
        return Verdict(replaced=replaced)

    def _of(self, video_id: str, tool: str, span: _Span, stored: pa.Table) -> _Imported:
        key = (video_id, tool)
        if self._with_old_rows and self._with_old_rows != key:
            self._imported.pop(self._with_old_rows, None)
        if span:
            self._imported.pop(key, None)
            inside = (pc.field("start_frame") >= span[0]) & (pc.field("start_frame") <= span[1])
            return _imported(stored.filter(inside), tool)
        if key not in self._imported:
            self._imported[key] = _imported(stored, tool)
        self._with_old_rows = key if self._imported[key].old else None
        return self._imported[key]


def _imported(stored: pa.Table, tool: str) -> _Imported:
    is_ours = pc.and_(stored["view_id"].is_null(), pc.equal(stored["tool"], tool)).fill_null(False)
    if not len(rows := np.flatnonzero(np.asarray(is_ours))):
        return _Imported({}, _OldFiles({}))
    tags = read_field(stored["extra"].filter(is_ours), "source", pa.string()).dictionary_encode(null_encoding="encode")
    ids, by_source, old = stored["annotation_id"].combine_chunks(), {}, {}
    for tag, at in zip(tags.dictionary.to_pylist(), group_positions(tags.indices.to_numpy()), strict=True):
        if tag is not None:
            source = Source(*tag.rpartition("#")[::2])
            by_source[source] = ids.take(rows[at])
            if is_old(source.digest):
                old[source] = Geometry(stored, rows[at])
    return _Imported(by_source, _OldFiles(old))


def _conflict(video_id: str, span: _Span, namesakes: set[Source], is_repeat: bool) -> str:
    where = " on frames {} to {}".format(*span) if span else ""
    or_version = ", or was read by an earlier version" if any(is_old(x.digest) for x in namesakes) else ""
    advice = "" if is_repeat else "Pass --replace to swap them for these. "
    return (
        f"the video {video_id!r} already has other rows{where} from a file named {min(namesakes).name!r}, "
        f"which had other content or options{or_version}. {advice}To keep both, rename the file."
    )
