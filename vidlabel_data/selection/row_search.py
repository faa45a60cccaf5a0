"""Finding rows by frame among those of one owner, so that no view or track is paired with all the others' rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.frame_keys import frame_of, pair
from vidlabel_data.intervals import Ints, expand
from vidlabel_data.selection.rows import Rows

Owner = Sequence[NDArray[Any]]  # columns that name it together, such as video, view and track. None is below -1


class RowSearch:
    def __init__(self, rows: Rows, members: Ints, owner: Owner) -> None:
        """`members` are the rows to search, and `owner` has an entry for each."""
        self._rows, self._codes, number = rows, [], np.zeros(len(members), np.int64)
        for column in owner:
            codes, number = np.unique(pair(number, column.astype(np.int64) + 1), return_inverse=True)
            self._codes.append(codes)
        keys = pair(number, frame_of(rows.key[members]))
        order = np.argsort(keys, kind="stable")
        members, keys = members[order], keys[order]
        # Rows of like length are searched together, so that a long one does not widen the search among short ones.
        magnitude = np.log2(np.maximum(rows.length[members], 1), dtype=np.float64).astype(int) // 4
        groups = [magnitude == value for value in np.unique(magnitude)]
        self._groups = [(members[x], keys[x], int(rows.length[members[x]].max())) for x in groups]

    def over(self, owner: Owner, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """Pairs of a query's position and a row of its owner that touches the frames `first` to `last`."""
        queries, rows = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        if not self._groups:
            return queries[0], rows[0]
        number, is_known = np.zeros(len(first), np.int64), np.ones(len(first), bool)
        for codes, column in zip(self._codes, owner, strict=True):
            wanted = pair(number, column.astype(np.int64) + 1)
            number = np.minimum(np.searchsorted(codes, wanted), len(codes) - 1)
            is_known &= codes[number] == wanted
        low, high = pair(number, first), pair(number, last)
        for members, keys, longest in self._groups:
            begin = np.searchsorted(keys, low - longest + 1)
            query, member = expand(begin, (np.searchsorted(keys, high, side="right") - begin) * is_known)
            keep = keys[member] + self._rows.length[members[member]] > low[query]
            queries.append(query[keep])
            rows.append(members[member[keep]])
        return np.concatenate(queries), np.concatenate(rows)
