"""Checking many videos' few rows in one go. The rules take as long for one row as for a thousand."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TypeVar, cast

import numpy as np
import pyarrow as pa

from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.store.validation.rows import Integers, Rows
from vidlabel_data.store.validation.rules import RULES

T = TypeVar("T")
_FEW_ROWS = 1000  # of one video
_VIDEOS_AT_ONCE, _ROWS_AT_ONCE = 256, 20_000


class _Pool(Rows):
    """Rows of several videos, none with a mask or a view. Only the rules for those ask for `metadata`."""

    def __init__(self, videos: Sequence[tuple[VideoMetadata, pa.Table]], labels: Collection[str] | None) -> None:
        table = pa.concat_tables(table for _, table in videos).combine_chunks()
        super().__init__(table, cast(VideoMetadata, None), labels, {})
        self.video = np.repeat(np.arange(len(videos)), [len(table) for _, table in videos])
        longest = np.iinfo(np.int64).max
        facts = np.array([(min(x.frame_count, longest), *x.display_size) for x, _ in videos], np.int64)
        self._frame_count, self._width, self._height = facts[self.video].T

    @property
    def frame_count(self) -> Integers:
        return cast(Integers, self._frame_count)

    @property
    def display_size(self) -> tuple[Integers, Integers]:
        return self._width, self._height

    @property
    def track_spaces(self) -> Integers:
        return self.video


def in_pools(videos: Iterable[T], row_count: Callable[[T], int]) -> Iterator[list[T]]:
    """The videos in order, in lists that are small enough to hold."""
    pool: list[T] = []
    rows = 0
    for video in videos:
        pool.append(video)
        rows += row_count(video)
        if len(pool) == _VIDEOS_AT_ONCE or rows >= _ROWS_AT_ONCE:
            yield pool
            pool, rows = [], 0
    if pool:
        yield pool


def faultless(videos: Iterable[tuple[VideoMetadata, pa.Table]], labels: Collection[str] | None) -> set[str]:
    """The ids of videos whose rows surely break no rule. Others need `check_rows`. The tables have one schema."""
    pooled = [(metadata, table) for metadata, table in videos if _can_pool(table)]
    if len(pooled) < 2:
        return set()
    rows = _Pool(pooled, labels)
    broken = np.logical_or.reduce([rule.check(rows) for rule in RULES])
    suspects = set(rows.video[broken].tolist())
    return {metadata.video_id for at, (metadata, _) in enumerate(pooled) if at not in suspects}


def _can_pool(table: pa.Table) -> bool:
    return 0 < len(table) <= _FEW_ROWS and table["mask"].null_count == table["view_id"].null_count == len(table)
