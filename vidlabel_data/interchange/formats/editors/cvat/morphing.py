"""A polygon between two key shapes, which need not have as many corners, as CVAT shows it."""

from itertools import groupby

import numpy as np

from vidlabel_data.intervals import Floats
from vidlabel_data.limits import check_fits_in_memory


def morphed(start: Floats, end: Floats, share: float) -> Floats:
    """Each corner moves to those of `end` that lie nearest to it along the outline, counted from the first."""
    start, end = np.vstack([start, start[:1]]), np.vstack([end, end[:1]])
    along_start, along_end = _along(start), _along(end)
    if not (along_start[-1] and along_end[-1]):
        return start[:-1]
    check_fits_in_memory(16 * len(start) * len(end), "Pairing its polygons' corners", "Simplify them", ValueError)
    apart = np.abs(along_start[:, None] / along_start[-1] - along_end / along_end[-1])
    partners = [[int(nearest)] for nearest in apart.argmin(axis=1)]
    for unmatched in np.setdiff1d(np.arange(len(end)), partners):
        partners[apart[:, unmatched].argmin()].append(int(unmatched))
    corners: list[Floats] = []
    # A run is several corners that become one, or one that becomes several.
    for _, run in groupby(range(len(start)), lambda at: partners[at][0] if len(partners[at]) == 1 else -1 - at):
        sources = list(run)
        targets = sorted(partners[sources[0]])
        moved = start[sources] + (end[targets] - start[sources]) * share
        length = np.ptp(along_end[targets]) + np.ptp(along_start[sources])
        count = targets[-1] - targets[0] + len(sources)
        corners += _thinned(moved, length / (2 * count))
    return np.array(corners[:-1]).reshape(-1, 2)


def _along(outline: Floats) -> Floats:
    return np.concatenate([[0], np.hypot(*np.diff(outline, axis=0).T).cumsum()])


def _thinned(run: Floats, spacing: float) -> list[Floats]:
    """Without the corners that have come closer together than `spacing`."""
    kept = [run[0]]
    for corner in run[1:-1]:
        if np.linalg.norm(corner - kept[-1]) >= spacing:
            kept.append(corner)
    if len(run) == 1 or (len(kept) == 1 and np.linalg.norm(run[-1] - run[0]) < spacing):
        return [(run[0] + run[-1]) / 2]
    return [*kept, run[-1]]
