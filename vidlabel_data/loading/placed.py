"""Joins a selection to the sampling functions, which know only integers."""

import numpy as np

from vidlabel_data.sampling.placing import Markers, NoSamplesError, Placer
from vidlabel_data.sampling.samples import Footage, Samples
from vidlabel_data.sampling.spacing import Rate, Spacing, Stride
from vidlabel_data.selection.choice import no_samples
from vidlabel_data.selection.intervals import frame_key
from vidlabel_data.selection.options import Clip
from vidlabel_data.selection.placement import IMAGE
from vidlabel_data.selection.selection import Selection


def place_samples(selection: Selection, clip: Clip | None) -> Samples:
    clip, streams = clip or Clip(length=1), selection.streams
    timelines = [video.timeline for video in selection.videos]
    spacing: Spacing = Stride(clip.stride)
    if clip.fps is not None:
        spacing = Rate(clip.fps, [timeline.times_s for timeline in timelines], selection.stream_video)
    footage = Footage(
        stream_video=selection.stream_video,
        frame_bytes=3 * selection.sources.placement[streams.source, IMAGE].prod(axis=1),
        run_starts=np.concatenate([frame_key(code, x.run_starts) for code, x in enumerate(timelines)]),
    )
    placer = Placer(selection.options, clip, spacing, streams.windows, streams.annotated, _markers(selection))
    try:
        return placer.samples(footage)
    except NoSamplesError as reason:
        raise no_samples(f"{reason}{selection.why_no_rows()}") from None


def _markers(selection: Selection) -> Markers:
    windows = selection.streams.windows
    if selection.options.anchor != "marker":
        windows = windows.take(np.zeros(0, np.int64))
    _, first, last, classes = selection.marker_spans(windows.first, windows.last)
    order = np.lexsort((classes, last, first))
    return Markers(first[order], last[order], classes[order])
