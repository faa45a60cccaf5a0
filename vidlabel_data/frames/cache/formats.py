"""The cache that a selection's `cache_format` names."""

from pathlib import Path

from vidlabel_data.frames.cache.cache import FrameCache
from vidlabel_data.frames.cache.compact import CompactCache
from vidlabel_data.frames.costs import Costs
from vidlabel_data.frames.drawing import Videos
from vidlabel_data.sampling.samples import Samples
from vidlabel_data.selection.selection import Selection


def open_cache(folder: Path, selection: Selection, samples: Samples, costs: Costs) -> FrameCache | CompactCache:
    videos = Videos(selection, costs)
    if selection.options.cache_format == "compact":
        return CompactCache(folder, selection, samples, videos, costs)
    return FrameCache(folder, selection, samples, videos)


def cache_bytes(selection: Selection, samples: Samples) -> int:
    """The room that a cache of the dataset needs, whether or not it has one."""
    return open_cache(Path(), selection, samples, Costs()).bytes_needed()
