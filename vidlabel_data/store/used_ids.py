"""Which videos may hold an annotation id, for a transaction that is given ids again and again."""

import numpy as np

from vidlabel_data.store.validation.rows import Integers


class UsedIds:
    """Ids are only ever added, so a video that it names may have lost the row since.

    They lie in sorted runs, each under half as long as the one before: adding n ids takes n log n in all.
    """

    def __init__(self) -> None:
        self._videos: list[str] = []
        self._runs: list[tuple[Integers, Integers]] = []  # ids, and for each a position in `_videos`

    def add(self, video_id: str, ids: Integers) -> None:
        if not len(ids):
            return
        owners = np.full(len(ids), len(self._videos), np.int64)
        self._videos.append(video_id)
        while self._runs and len(self._runs[-1][0]) <= 2 * len(ids):
            earlier_ids, earlier_owners = self._runs.pop()
            ids, owners = np.concatenate([earlier_ids, ids]), np.concatenate([earlier_owners, owners])
        order = np.argsort(ids, kind="stable")
        self._runs.append((ids[order], owners[order]))

    def holders(self, ids: Integers) -> set[str]:
        found: set[int] = set()
        for run, owners in self._runs:
            starts, ends = run.searchsorted(ids, "left"), run.searchsorted(ids, "right")
            for start, end in zip(starts[starts < ends], ends[starts < ends], strict=True):
                found.update(owners[start:end].tolist())
        return {self._videos[at] for at in found}
