"""The annotation table: 21 columns, whose order, types and nullability other readers rely on."""

from typing import get_args

import pyarrow as pa

from vidlabel_data.spec.base import SPEC_VERSION
from vidlabel_data.spec.documents import Kind, Status

ANNOTATION_SCHEMA = pa.schema(
    [
        pa.field("annotation_id", pa.int64(), nullable=False),
        pa.field("video_id", pa.string(), nullable=False),
        pa.field("start_frame", pa.int32(), nullable=False),
        pa.field("end_frame", pa.int32(), nullable=False),
        pa.field("kind", pa.string(), nullable=False),
        pa.field("label", pa.string(), nullable=False),
        pa.field("track_id", pa.int32()),
        pa.field("x0", pa.float32()),
        pa.field("y0", pa.float32()),
        pa.field("x1", pa.float32()),
        pa.field("y1", pa.float32()),
        pa.field("mask", pa.large_binary()),
        pa.field("mask_codec", pa.string()),
        pa.field("view_id", pa.string()),
        pa.field("origin", pa.string(), nullable=False),
        pa.field("tool", pa.string()),
        pa.field("tool_version", pa.string()),
        pa.field("author", pa.string()),
        pa.field("confidence", pa.float32()),
        pa.field("status", pa.string(), nullable=False),
        pa.field("extra", pa.string()),
    ],
    metadata={"vidlabel.spec_version": SPEC_VERSION},
)
ANNOTATION_COLUMNS: tuple[str, ...] = tuple(ANNOTATION_SCHEMA.names)
BOX_COLUMNS = ("x0", "y0", "x1", "y1")
ORIGINS = ("human", "model", "imported", "other")
ORIGIN_PATTERN = rf"^({'|'.join(ORIGINS)}|x-[a-z0-9][a-z0-9._-]{{0,62}})$"
EXTRA_KEY = "vidlabel_data"  # the one key of any `extra` under which this package keeps its own data
KINDS: tuple[str, ...] = get_args(Kind)
STATUSES: tuple[str, ...] = get_args(Status)
ROW_GROUP_SIZE = 20_000
