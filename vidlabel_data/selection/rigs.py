"""Videos or views that show one scene, found by their ids."""

import numpy as np

from vidlabel_data.errors import ConfigError, brief, some
from vidlabel_data.frame_keys import view_of
from vidlabel_data.intervals import Ints
from vidlabel_data.selection.patterns import matches
from vidlabel_data.selection.video_table import VideoTable
from vidlabel_data.selection.views import ViewTable


def find_rigs(pattern: str, views: ViewTable, videos: VideoTable) -> Ints:
    """(rigs, cameras): the numbers of their views, in the order of the ids."""
    ids, kind = (list(videos.ids), "video") if views.ids is None else (list(views.ids), "view")
    found, rigs = matches(pattern, ids, "together.pattern", kind, "scene"), dict[str, list[int]]()
    for view in sorted(range(len(ids)), key=ids.__getitem__):
        rigs.setdefault(found[view], []).append(view)

    def named(rig: list[int]) -> str:
        return some([ids[view] for view in rig])

    where = f"together.pattern: {brief(pattern, 300)}"
    fewest, most = min(rigs.values(), key=len), max(rigs.values(), key=len)
    if len(most) == 1:
        raise ConfigError(f"{where} gives each {kind} another match. Capture only what the cameras' ids share.")
    if len(fewest) < len(most):
        raise ConfigError(
            f"{where} gives groups of unequal size: {len(most)} {kind}s ({named(most)}) and {len(fewest)} "
            f"({named(fewest)}). Add the missing cameras, or leave that group out."
        )
    table = np.array(list(rigs.values()), np.int64)
    windows = np.bincount(view_of(views.windows.first), minlength=len(views))[table]
    if (is_uneven := (windows != windows[:, :1]).any(axis=1)).any():
        at = is_uneven.argmax()
        raise ConfigError(
            f"together by 'camera' pairs the time windows of {named(table[at].tolist())}, but they have "
            f"{', '.join(map(str, windows[at]))} within their videos. Give them equally many."
        )
    return table
