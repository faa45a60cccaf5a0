"""From the option `together` to members."""

from dataclasses import replace

import numpy as np

from vidlabel_data.frame_keys import crop_key, crop_of, frame_of
from vidlabel_data.intervals import Intervals
from vidlabel_data.sampling.brief_markers import Aim
from vidlabel_data.sampling.groups.cameras import Cameras
from vidlabel_data.sampling.groups.in_time import InTime
from vidlabel_data.sampling.groups.members import Members, SideBySide
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.sampling.starts import FrameSet
from vidlabel_data.selection.selection import Selection


def windows_with_samples(selection: Selection) -> FrameSet:
    """Those of the crops that come first in their groups."""
    windows, together = selection.crops.windows, selection.options.together
    if selection.rigs is not None:
        return windows.take(np.isin(crop_of(windows.first), selection.rigs[:, 0]))
    if together and together.by == "crop":
        return windows.take(crop_of(windows.first) % together.size == 0)
    return windows


def with_members(selection: Selection, samples: Samples, pool: FrameSet, aim: Aim | None) -> Samples:
    """`pool` has the starts that the options admit, and `aim` finds the samples' brief markers."""
    if (together := selection.options.together) is None:
        return samples
    shared, crops = (together.size, together.same_augment), selection.crops
    if (rigs := selection.rigs) is not None:
        rig_of_crop = np.argsort(rigs.ravel()) // rigs.shape[1]
        cameras = Cameras(
            rigs.shape[1],
            together.same_augment,
            rigs=rigs,
            rig_of_crop=rig_of_crop,
            windows=crops.windows,
            crop_video=crops.video,
            videos=selection.videos,
        )
        return replace(samples, members=cameras)
    if together.by == "time":
        ranges = _markers_and_gaps(selection, samples)
        members = InTime(*shared, within=together.within, pool=pool, ranges=ranges, aim=aim)
        return replace(samples, members=members, pitch=1, overlap=0 if members.is_scattered else samples.overlap)
    return replace(samples, members=(SideBySide if together.by == "crop" else Members)(*shared))


def _markers_and_gaps(selection: Selection, samples: Samples) -> FrameSet | None:
    """Members have the `label` of their sample's marker, so they stay at it. Background stays clear of all."""
    if (row := samples.marker_row) is None:
        return None
    markers, windows = selection.labels.markers, samples.windows
    window = windows.take(windows.index_of(samples.start))
    begin = crop_key(crop_of(samples.start), frame_of(markers.key[row]))
    first, last = np.maximum(begin, window.first), np.minimum(begin + markers.length[row] - 1, window.last)
    if (is_background := row < 0).any():
        spans = selection.marker_spans(windows.first, windows.last)
        gaps = windows.without(Intervals.union(spans.first, spans.last)).without(selection.crops.unfit_for_background())
        gap = gaps.take(gaps.index_of(samples.start[is_background]))
        first[is_background], last[is_background] = gap.first, gap.last
    return Intervals(first, last)  # type: ignore[arg-type]
