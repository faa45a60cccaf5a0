"""Warnings for options that do what they say, and yet not what most people expect."""

from collections.abc import Iterator

import numpy as np

from vidlabel_data.config.options import Clip
from vidlabel_data.errors import some, warn
from vidlabel_data.frame_keys import crop_of
from vidlabel_data.intervals import Ints, group_starts
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection

_LARGE_SHARE = 0.1  # of a video: shorter gaps between annotated frames hardly move its samples


def warn_of_surprises(selection: Selection, samples: Samples, clip: Clip | None) -> None:
    """A run that an earlier release pinned stays as quiet as it was. `check` lists every surprise."""
    if selection.has_old_lock:
        return
    options = selection.options
    # To ask for the annotated frames of whatever videos there are is to expect that some have none.
    takes_any = options.videos is None and options.views is None and options.fraction is None
    for message in surprises(selection, samples, clip, takes_any and clip is None and options.anchor == "grid"):
        warn(message)


def surprises(selection: Selection, samples: Samples, clip: Clip | None, expects_unused: bool = False) -> Iterator[str]:
    options, names = selection.options, selection.videos.ids_of
    if options.short_side and options.fit != "letterbox":
        yield (
            f"fit {options.fit!r} has no effect with short_side, which keeps each picture's shape. "
            "Give output_size in its place, or leave fit out."
        )
    if len(partly := _divided_in_part(selection, samples)):
        yield (
            f"anchor 'video' divides only the annotated footage, which leaves out much of {some(names(partly))}. "
            "To divide whole videos, set frames: all. If this is what you want, set frames: annotated."
            + (" To keep each sample inside a marker, set anchor: marker." if len(selection.labels.markers) else "")
        )
    if not expects_unused and len(unused := without_samples(selection, samples)):
        yield f"These videos give no sample: {some(names(unused))}. {_remedy(selection, clip)}"


def _divided_in_part(selection: Selection, samples: Samples) -> Ints:
    """The videos with a long stretch that no sample can reach for want of rows, unless `frames` asks for just that."""
    options, crops = selection.options, selection.crops
    if options.anchor != "video" or options.ends or samples.spread is not None or "frames" in options.model_fields_set:
        return np.zeros(0, np.int64)
    gaps = samples.windows.without(crops.annotated)
    crop, frames = crop_of(gaps.first), np.bincount(crop_of(samples.windows.first), samples.windows.sizes)
    holds_a_clip = samples.spacing.ahead(gaps.first, samples.length - 1) <= gaps.last
    is_long = holds_a_clip & (gaps.sizes > _LARGE_SHARE * frames[crop])
    return np.unique(crops.video[np.intersect1d(crop[is_long], crop_of(samples.start))])


def without_samples(selection: Selection, samples: Samples) -> Ints:
    """The numbers of the videos that no sample shows."""
    is_used, crops = np.zeros(len(selection.videos), bool), crop_of(samples.start)
    is_used[selection.crops.video[samples.members.crops(crops[group_starts(crops)])]] = True
    return np.flatnonzero(~is_used)


def _remedy(selection: Selection, clip: Clip | None) -> str:
    options, needs, fixes = selection.options, [], []
    if options.follow:
        needs.append("an object to follow")
    if options.anchor == "marker":
        needs.append("a marker of the classes")
    elif options.frames == "annotated" and not options.ends and not options.follow:
        needs.append("an annotated frame")
        fixes.append("set frames: all")
        if options.classes == "all" and len(selection.labels.markers) and len(selection.labels.objects):
            fixes.append("set classes: markers so that markers count in place of boxes")
    if clip is not None and clip.short == "drop":
        needs.append("room for a whole clip")
        fixes.append("set short: pad")
    reason = " and ".join(needs) or "a time window inside the video"
    return f"A sample needs {reason}. Leave them out with exclude{''.join(f', or {fix}' for fix in fixes)}."
