"""Fitting a file's track ids into a video that may have tracks already."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.intervals import Bools, Ints


def shape_tracks(rows: pa.Table) -> Ints:
    """The track ids in use. A marker only refers to a track, and may do so before that is imported."""
    tracks = rows["track_id"].filter(pc.not_equal(rows["kind"], "marker")).unique().drop_null()
    return np.sort(tracks.to_numpy()).astype(np.int64)


def free_shift(new: Ints, taken: Ints) -> int:
    """What to add to the sorted `new` ids so that none is taken: 0, or what moves them to the first gap.

    A replaced file thus gets its earlier ids back, and markers that refer to them stay right.
    """
    if not np.isin(new, taken).any():
        return 0
    ids, in_use = new.tolist(), set(taken.tolist())
    shifts = (np.setdiff1d(taken + 1, taken) - ids[0]).tolist()
    return next(int(shift) for shift in shifts if in_use.isdisjoint(each + shift for each in ids))


def with_tracks(rows: pa.Table, tracks: pa.ChunkedArray) -> pa.Table:
    return rows.set_column(rows.column_names.index("track_id"), "track_id", tracks)


def shifted(rows: pa.Table, shift: int) -> pa.Table:
    """A marker moves with a track of its own file. Any other refers to a track that the video has, and stays."""
    is_own = pc.is_in(rows["track_id"], pa.array(shape_tracks(rows)))
    return with_tracks(rows, pc.if_else(is_own, pc.add(rows["track_id"], shift), rows["track_id"]))


def repeats_in_frame(rows: pa.Table) -> Bools:
    """The shape rows whose track already has a row of that kind in that frame, which the format forbids."""
    repeats = np.zeros(len(rows), bool)
    frames, tracks = (rows[name].fill_null(0).to_numpy() for name in ("start_frame", "track_id"))
    for kind in ("box", "mask"):
        at = np.flatnonzero(np.asarray(pc.and_(pc.equal(rows["kind"], kind), rows["track_id"].is_valid())))
        at = at[np.lexsort((tracks[at], frames[at]))]
        repeats[at[1:]] = (np.diff(frames[at]) == 0) & (np.diff(tracks[at]) == 0)
    return repeats
