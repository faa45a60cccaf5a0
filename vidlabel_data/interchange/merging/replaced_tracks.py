"""A file that replaces another may number its animals otherwise. The markers on their tracks must stay with them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.interchange.merging.track_ids import free_shift, shape_tracks, shifted, with_tracks
from vidlabel_data.interchange.rows import as_extra
from vidlabel_data.spec.keypoints import read_track_names
from vidlabel_data.spec.table import BOX_COLUMNS

_FRAMES_COMPARED = 64
_RANKING = ["distance_mean", "old track", "new track"]
_NEAR = 0.5  # of a box's longer side, between its centre and that of the box that takes its place


def with_marked_tracks_kept(draft: pa.Table, old: pa.Table, kept: pa.Table) -> tuple[pa.Table, list[int]] | None:
    """The draft with each marked animal under its old id, and the ids of those that it no longer has.

    `old` are the rows that it replaces, and `kept` the video's others. None if no marker is on a track of `old`.
    An animal is known by its name, else by where it is.
    """
    markers = kept.filter((pc.field("kind") == "marker") & pc.field("view_id").is_null())
    marked = np.intersect1d(np.asarray(markers["track_id"].drop_null()), shape_tracks(old)).tolist()
    if not marked or not len(tracks := shape_tracks(draft)):
        return None
    draft = shifted(draft, free_shift(tracks, taken := shape_tracks(kept)))
    tracks = shape_tracks(draft)
    old_names = _names(old, old["extra"])
    new_names = _names(draft, as_extra(draft["members"]))
    by_name = {name: track for track, name in new_names.items()}
    is_named_once = len(by_name) == len(new_names) and len(set(old_names.values())) == len(old_names)
    old_of = {by_name[x]: track for track, x in old_names.items() if x in by_name} if is_named_once else {}
    found = set(old_of.values())
    for was, now in _in_the_same_places(old, draft):
        if now not in old_of and was not in found:
            old_of[now] = was
            found.add(was)
    for track in set(marked).intersection(tracks.tolist()) - old_of.keys() - found:
        if old_names.get(track) == new_names.get(track):  # nothing speaks against it
            old_of[track] = track

    ids = {now: was for now, was in old_of.items() if was in marked}
    displaced = [track for track in marked if track not in ids and track in tracks]
    free = max(*marked, int(tracks[-1]), int(taken.max(initial=0))) + 1
    ids |= {track: free + at for at, track in enumerate(displaced)}
    position = pc.index_in(draft["track_id"], pa.array(list(ids), pa.int64()))
    renumbered = pc.coalesce(pa.array(list(ids.values()), pa.int64()).take(position), draft["track_id"])
    return with_tracks(draft, renumbered), sorted(set(marked) - set(ids.values()))


def _names(rows: pa.Table, extra: pa.ChunkedArray) -> dict[int, str]:
    tracks, firsts = np.unique(rows["track_id"].fill_null(-1).to_numpy(), return_index=True)
    names = zip(tracks.tolist(), read_track_names(extra.take(firsts)), strict=True)
    return {track: name for track, name in names if track >= 0 and name}


def _in_the_same_places(old: pa.Table, new: pa.Table) -> list[tuple[int, int]]:
    """Pairs of an old and a new track that agree in most of the frames that they share; the closest first."""

    def places(rows: pa.Table, name: str) -> pa.Table:
        rows = rows.filter((pc.field("kind") != "marker") & pc.field("track_id").is_valid())
        x0, y0, x1, y1 = (rows[column].to_numpy() for column in BOX_COLUMNS)
        columns = {
            "track": rows["track_id"],
            "x": (x0 + x1) / 2,
            "y": (y0 + y1) / 2,
            "side": np.maximum(x1 - x0, y1 - y0),
        }
        return pa.table({"frame": rows["start_frame"].cast(pa.int64())} | {f"{name} {x}": columns[x] for x in columns})

    before, after = places(old, "old"), places(new, "new")
    # Every two objects of a frame are compared, so a sample of each old track's frames must do.
    tracks = before["old track"].to_numpy()
    order = np.argsort(tracks, kind="stable")
    _, begin, count = np.unique(tracks[order], return_index=True, return_counts=True)
    sample = np.unique(begin[:, None] + count[:, None] * np.arange(_FRAMES_COMPARED) // _FRAMES_COMPARED)
    pairs = before.take(order[sample]).join(after, "frame", join_type="inner", use_threads=False)
    apart = np.hypot(*(pairs[f"old {x}"].to_numpy() - pairs[f"new {x}"].to_numpy() for x in "xy"))
    distance = np.minimum(apart / pairs["old side"].to_numpy(), 2 * _NEAR)
    means = pairs.append_column("distance", [distance]).group_by(["old track", "new track"], use_threads=False)
    ranked = sorted(zip(*means.aggregate([("distance", "mean")]).select(_RANKING).to_pydict().values(), strict=True))
    return [(was, now) for mean, was, now in ranked if mean < _NEAR]
