"""Learning what a dataset records about video files: many at once, and each only once."""

from vidlabel_data.store.ingest.ingester import VIDEO_SUFFIXES, Ingested, Ingester
from vidlabel_data.store.ingest.threads import Progress, in_parallel
from vidlabel_data.store.video_ids import PathLike

__all__ = ["VIDEO_SUFFIXES", "Ingested", "Ingester", "PathLike", "Progress", "in_parallel"]
