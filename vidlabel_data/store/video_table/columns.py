"""The table's columns, and one video's row."""

from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from vidlabel_data.files.urls import file_name
from vidlabel_data.spec.documents import FrameIndex, VideoMetadata, VideoSource
from vidlabel_data.spec.table import ANNOTATION_SCHEMA, BOX_COLUMNS
from vidlabel_data.spec.view import View

VIDEOS = "videos.parquet"
VERSION = "1"
VERSION_KEY, ROWS_KEY, FACTS_KEY = (f"vidlabel_data.{name}".encode() for name in ("version", "rows", "facts"))
IGNORED_KEY = b"vidlabel_data.ignored"  # "none" spares a reader the search of every row's `extra`
MARKS_KEY = b"vidlabel_data.marks"  # without it, no view need be read for the frames of `mark_labelled`

SCHEMA = pa.schema(
    {
        "video_id": pa.string(),
        "content_hash": pa.string(),
        "width": pa.int32(),  # as displayed
        "height": pa.int32(),
        "rotation": pa.int16(),
        "frames": pa.int64(),  # null, like the columns up to `has_hidden_state`, if only the file can tell
        "keyframes": pa.list_(pa.int64()),
        "timebase_num": pa.int64(),
        "timebase_den": pa.int64(),
        "first_pts": pa.int64(),
        "step": pa.int64(),  # ticks from each frame to the next, or else null and `steps` lists them
        "steps": pa.list_(pa.int64()),
        "checked": pa.string(),
        "has_hidden_state": pa.bool_(),
        "has_namesake": pa.bool_(),  # whether another video of the release has a file of the same name
        "facts": pa.uint64(),  # a digest of the metadata, apart from its paths, and of the timeline
        "metadata": pa.string(),
        "view_ids": pa.list_(pa.string()),
        "views": pa.list_(pa.string()),
    }
)
# Only where the build's filters removed rows whose absence could be taken for a negative.
_LEFT_OUT_ROW = ["kind", "label", "start_frame", "end_frame", "track_id", *BOX_COLUMNS]
LEFT_OUT = pa.field("left_out", pa.list_(pa.struct({x: ANNOTATION_SCHEMA.field(x).type for x in _LEFT_OUT_ROW})))


def portable(video: VideoMetadata) -> VideoMetadata:
    """The metadata with file names in the place of paths, and without the time of its making."""
    names = [VideoSource(uri=file_name(source.uri)) for source in video.sources]
    return video.model_copy(update={"sources": names, "ingested_at": None})


def row_of(video: VideoMetadata, index: FrameIndex | None) -> dict[str, Any]:
    """All but `has_namesake` and the views. The video's file need not be at hand."""
    video, (width, height) = portable(video), video.display_size
    timing = _timing(video, index)
    facts = video.model_dump_json(exclude={"sources"}, exclude_none=True) + repr(list(timing.values()))
    return timing | {
        "video_id": video.video_id,
        "content_hash": video.content_hash,
        "width": width,
        "height": height,
        "rotation": video.rotation,
        "facts": xxh3_64_intdigest(facts.encode()),
        "metadata": video.model_dump_json(exclude_none=True),
    }


def view_text(view: View) -> str:
    return view.model_dump_json(exclude_none=True)


def _timing(video: VideoMetadata, index: FrameIndex | None) -> dict[str, Any]:
    from vidlabel_data.video.resolve import indexed_timeline  # loads FFmpeg, which other work does not need

    if index is None or max(index.timebase.num, index.timebase.den) >= 2**31:
        return {}
    # How far another tool's index is trusted depends on the kind of file, which may be any of the sources.
    timelines = [indexed_timeline(name, video, index) for name in {x.uri for x in video.sources}]
    if not timelines or None in timelines or (timeline := timelines[0]) is None:
        return {}
    steps = np.diff(index.pts).tolist() or [1]
    is_steady = min(steps) == max(steps)
    return {
        "frames": len(timeline),
        "keyframes": index.keyframes,
        "timebase_num": timeline.timebase.numerator,
        "timebase_den": timeline.timebase.denominator,
        "first_pts": timeline.first_pts,
        "step": steps[0] if is_steady else None,
        "steps": None if is_steady else steps,
        "checked": timeline.checked,
        "has_hidden_state": timeline.has_hidden_state,
    }
