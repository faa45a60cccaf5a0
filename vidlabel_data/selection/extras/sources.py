"""Reading the keys of `extra` from a release's markers, objects and videos."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.errors import ConfigError, DatasetError, suggest
from vidlabel_data.intervals import Ints
from vidlabel_data.selection.choice import Choice
from vidlabel_data.selection.extras.column import MISSING, ColumnMaker, ExtraColumn
from vidlabel_data.selection.labels import Labels
from vidlabel_data.selection.rows import Rows
from vidlabel_data.spec.table import EXTRA_KEY, ROW_GROUP_SIZE
from vidlabel_data.store.parquet import open_parquet

Source = Literal["marker", "object", "video"]
_SOURCES: dict[str, Source] = {"object": "object", "video": "video"}  # by prefix; the others are markers'
_SEEN_FOR_A_HINT = 10_000


def read_extras(choice: Choice, names: Sequence[str], labels: Labels, looked_at: Ints) -> dict[str, ExtraColumn]:
    """By name, such as `video.site`: a column beside the chosen videos, `labels.markers` or `labels.objects`.

    Without a lock, the videos that were `looked_at` on opening give their live values.
    """
    counts = {"marker": len(labels.markers), "object": len(labels.objects), "video": len(choice.video_ids)}
    wanted = {name: (_SOURCES.get(name.partition(".")[0], "marker"), name.partition(".")[2]) for name in names}
    columns = {}
    for source in sorted({source for source, _ in wanted.values()}):
        makers = [ColumnMaker(key, counts[source]) for of, key in dict.fromkeys(wanted.values()) if of == source]
        if source == "video":
            edited = {*choice.edited, *choice.video_ids.take(looked_at)}
            for number, extra in _video_attributes(replace(choice, edited=edited)):
                for maker in makers:
                    maker.entry[number] = maker.see(extra, number >= 0)
        else:
            _read_rows(choice, source, labels.markers if source == "marker" else labels.objects, makers)
        for maker in makers:
            if not maker.shapes:
                raise ConfigError(
                    f"extra: no {source} of release {choice.release.release_id} has a value for {maker.key!r} in its "
                    f"`extra`. {suggest(maker.key, _some_keys(choice, source))}"
                )
            columns[source, maker.key] = maker.column()
    return {name: columns[where] for name, where in wanted.items()}


def _video_attributes(choice: Choice) -> Iterator[tuple[int, Any]]:
    """Without this package's notes on each file, which differ between machines."""
    for number, extra in _video_extras(choice):
        yield number, {key: value for key, value in extra.items() if key != EXTRA_KEY}


def _video_extras(choice: Choice) -> Iterator[tuple[int, Any]]:
    """Each video of the release: its number among the chosen ones, or -1, and its `extra`."""
    locked, stored = choice.pinned.videos if choice.pinned else {}, choice.stored
    if stored is None:
        numbers = {video_id: number for number, video_id in enumerate(choice.video_ids)}
        # Under a lock, the live documents of other videos must not decide a key's type.
        for video_id in numbers | dict.fromkeys(locked or choice.release.video_ids):
            yield numbers.get(video_id, -1), (locked.get(video_id) or choice.dataset.metadata(video_id)).extra
        return
    every = np.arange(len(stored.ids))
    number_of_row = np.full(len(every), -1)
    number_of_row[choice.rows] = np.arange(len(choice.rows))
    rows = (row for part in stored.in_parts(["video_id", "metadata"], every) for row in part.to_pylist())
    for number, row in zip(number_of_row.tolist(), rows, strict=True):
        if (video_id := row["video_id"]) in locked:
            yield number, locked[video_id].extra
        elif video_id in choice.edited and not choice.pinned:
            yield number, choice.dataset.metadata(video_id).extra
        else:
            yield number, json.loads(row["metadata"])["extra"]


def _read_rows(choice: Choice, source: Source, rows: Rows, makers: list[ColumnMaker]) -> None:
    """An object of two rows has its box's value, or else its mask's."""
    by_id, by_mask_row = _Places(rows.id), _Places(rows.mask_row.astype(np.int64))
    mentions = "|".join(_mention(maker.key) for maker in makers)
    for numbers, ids, texts in _texts(choice, source, mentions):
        own, of_mask = by_id.of(ids), by_mask_row.of(numbers)
        distinct = texts.dictionary_encode()  # imported rows repeat a few texts
        which, is_used = distinct.indices.to_numpy(), np.zeros(len(distinct.dictionary), bool)
        is_used[which[(own >= 0) | (of_mask >= 0)]] = True
        pairs = zip(_parsed(distinct.dictionary, choice), is_used.tolist(), strict=True)
        entries = np.array([[maker.see(*pair) for maker in makers] for pair in pairs], np.int64)[which]
        for maker, entry in zip(makers, entries.T, strict=True):
            is_free = (of_mask >= 0) & (maker.entry[of_mask] == MISSING)
            maker.entry[of_mask[is_free]] = entry[is_free]
            is_own = (own >= 0) & (entry != MISSING)
            maker.entry[own[is_own]] = entry[is_own]


class _Places:
    def __init__(self, values: Ints) -> None:
        self._order = np.append(np.argsort(values), -1)
        self._sorted = values[self._order[:-1]]

    def of(self, values: Ints) -> Ints:
        """Where each is among the first values; -1 if it is not."""
        at = np.searchsorted(self._sorted, values)
        return np.where(np.searchsorted(self._sorted, values, side="right") > at, self._order[at], -1)


def _mention(key: str) -> str:
    """A pattern that every text with this key matches, however its writer escaped it."""
    words: list[str] = re.findall(r"[A-Za-z0-9_]*", key)
    return max(words, key=len)


def _texts(choice: Choice, source: Source, pattern: str) -> Iterator[tuple[Ints, Ints, pa.Array]]:
    """In parts, the release's markers or objects whose `extra` matches: their row numbers, ids and texts."""
    compare, done = pc.equal if source == "marker" else pc.not_equal, 0
    with open_parquet(choice.release.table_location) as file:
        columns = ["annotation_id", "kind", "extra"]
        for batch in file.iter_batches(ROW_GROUP_SIZE, columns=columns, use_threads=False):
            matches = pc.and_(compare(batch["kind"], "marker"), pc.match_substring_regex(batch["extra"], pattern))
            if len(rows := np.flatnonzero(np.asarray(matches.fill_null(False)))):
                yield done + rows, batch["annotation_id"].to_numpy()[rows], batch["extra"].take(rows)
            done += len(batch)


def _parsed(texts: pa.Array, choice: Choice) -> Iterator[Any]:
    try:
        yield from map(json.loads, texts.to_pylist())
    except (ValueError, RecursionError) as error:
        raise DatasetError(
            f"A row of release {choice.release.release_id} has an `extra` that is not JSON ({error}). "
            "`vidlabel-data validate` lists such rows."
        ) from None


def _some_keys(choice: Choice, source: Source) -> list[str]:
    extras: Iterable[Any] = (extra for _, extra in _video_attributes(choice))
    if source != "video":
        extras = (extra for *_, texts in _texts(choice, source, "") for extra in _parsed(texts.unique(), choice))
    keys = set[str]()
    for extra in islice(extras, _SEEN_FOR_A_HINT):
        if isinstance(extra, dict):
            keys.update(extra, ours if isinstance(ours := extra.get(EXTRA_KEY), dict) else ())
    return sorted(keys - {EXTRA_KEY})
