"""The row keys `start_s` and `end_s`, turned into frames by the video's own timestamps."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.errors import DatasetError
from vidlabel_data.intervals import Floats
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.store.folder import Folder
from vidlabel_data.store.locator import VideoLocator

TIME_KEYS = {"start_s": "start_frame", "end_s": "end_frame"}
_SLACK_S = 1e-3  # containers and people round times to milliseconds


def with_frames(
    rows: pa.Table, folder: Folder, video: VideoMetadata, locator: VideoLocator
) -> tuple[pa.Table, list[str]]:
    """One video's rows with frames in the place of times, and warnings.

    A row takes the frames that are shown from `start_s` until `end_s`: at 25 a second, 1.0 to 2.0 is 25 to 49.
    """
    start, end = (rows[key].to_numpy() for key in TIME_KEYS)
    problem = f"The rows were not added: one of video {video.video_id!r}"
    for key, column in TIME_KEYS.items():
        if len(both := rows[key].filter(rows[column].is_valid()).drop_null()):
            raise DatasetError(f"{problem} has {key} ({both[0]}) and also {column}. Give one of them.")
    times = _frame_times(folder, video, locator)
    step = times[-1] - times[-2] if len(times) > 1 else video.fps.den / max(video.fps.num, 1)
    duration, slack = times[-1] + step, min(_SLACK_S, np.diff(times).min(initial=step) / 4)
    if (is_outside := (start < -slack) | (start >= duration - slack)).any():
        raise DatasetError(
            f"{problem} has start_s {start[is_outside][0]:g}, but the video lasts {duration:g} s. "
            "Times are seconds from its first frame."
        )
    if (is_reversed := (end < start) | (end < 0)).any():
        raise DatasetError(f"{problem} has end_s {end[is_reversed][0]:g}, which is before its start.")

    first = np.searchsorted(times, start + slack, side="right") - 1
    last = np.maximum(np.searchsorted(times, end - slack) - 1, np.where(np.isnan(start), 0, first))
    for (key, column), frames, seconds in zip(TIME_KEYS.items(), (first, last), (start, end), strict=True):
        found = pc.coalesce(rows[column], pa.array(frames.astype(np.int32), mask=np.isnan(seconds)))
        rows = rows.set_column(rows.column_names.index(column), column, found).drop_columns(key)
    late = int((end > duration + step).sum())
    return rows, [f"video {video.video_id!r} lasts {duration:g} s, so {late:,} rows were cut at its end."] * bool(late)


def _frame_times(folder: Folder, video: VideoMetadata, locator: VideoLocator) -> Floats:
    """The file is needed only if its index cannot be trusted."""
    from vidlabel_data.video.resolve import indexed_timeline, resolve_timeline  # loads FFmpeg

    index, name = folder.frame_index(video.video_id), video.sources[0].uri if video.sources else ""
    timeline = index and indexed_timeline(name, video, index)
    return (timeline or resolve_timeline(locator.locate(video), video, index)).times_s
