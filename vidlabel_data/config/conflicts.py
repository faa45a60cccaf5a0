"""The options that do not go together. Each table maps a refusal's words to whether it applies."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from vidlabel_data.errors import ConfigError

if TYPE_CHECKING:
    from vidlabel_data.config.options import Clip, DatasetOptions


def conflicts_among(options: "DatasetOptions") -> str:
    """The reasons to refuse these options, as one text; empty if there is none."""
    kinds = (_of_sizes, _of_places, _of_reading, _without_their_rows, _against_groups, _of_fractions)
    return _those_that_hold({message: holds for kind in kinds for message, holds in kind(options).items()})


def refuse_conflicts_with_clip(options: "DatasetOptions", clip: "Clip", where: str = "") -> None:
    """A single frame is a clip of length 1. `where` begins the message."""
    conflicts = {
        "spread needs a stretch to spread over: set anchor to 'video' or 'marker'": clip.spread
        and options.anchor not in ("video", "marker"),
        "together by 'time' moves clips along their window, but with spread each covers all of it": clip.spread
        and options.together
        and options.together.by == "time",
        "at needs anchor 'frame'": clip.at is not None and options.anchor != "frame",
        "jitter 'each' needs clips with spread; else use jitter: true": options.jitter == "each" and not clip.spread,
        "ends does not go with spread, whose clips leave no room to move": options.ends and clip.spread,
        "ends needs clips of one span, so give one stride": options.ends and isinstance(clip.stride, tuple),
        "short 'stretch' would move the key frame of anchor 'frame': use 'pad' or 'drop'": clip.short == "stretch"
        and options.anchor == "frame",
    }
    if found := _those_that_hold(conflicts):
        raise ConfigError(f"{where}{found}.")


def _of_sizes(options: "DatasetOptions") -> dict[str, object]:
    size, follow, is_fitted = options.output_size, options.follow, options.fit != "letterbox"
    return {
        "give output_size or short_side, not both": size and options.short_side,
        "follow needs output_size, since its crops differ in size": follow and not size,
        "fit has no effect with follow, whose crops have the shape of output_size": follow and is_fitted,
        "follow needs boxes or masks, but kinds leaves only markers": follow and options.kinds == ["marker"],
    }


def _of_places(options: "DatasetOptions") -> dict[str, object]:
    is_counted, at_markers = options.anchor in ("video", "marker"), options.anchor == "marker"
    return {
        "step applies only to anchor 'grid' or 'frame'; use count": options.step and is_counted,
        "ends needs anchor 'video' or 'marker'": options.ends and not is_counted,
        "ends fixes where clips lie, so it does not go with jitter": options.ends and options.jitter,
        "count needs anchor 'video' or 'marker'": options.count != 1 and not is_counted,
        "background needs anchor 'marker'": options.background and not at_markers,
        "anchor 'marker' needs markers, but classes is 'objects'": at_markers and options.classes == "objects",
    }


def _of_reading(options: "DatasetOptions") -> dict[str, object]:
    pixels, backend, cache = options.pixels, options.backend, options.cache
    is_compact = options.cache_format == "compact"
    return {
        "cache_format 'compact' needs a folder as `cache`": is_compact and cache is None,
        "pixels 'none' decodes nothing, so it has no use for a cache": pixels == "none" and cache,
        f"pixels {pixels!r} needs backend 'av', not {backend!r}": pixels != "rgb" and backend != "av",
        "pixels 'gray16' keeps the file's values, and cache_format 'compact' is lossy: use 'raw'": is_compact
        and pixels == "gray16",
    }


def _of_fractions(options: "DatasetOptions") -> dict[str, object]:
    return {
        "group_by needs fraction": options.group_by and not options.fraction,
        "fraction is (from, to), with from below to": options.fraction and options.fraction[0] >= options.fraction[1],
    }


def _against_groups(options: "DatasetOptions") -> dict[str, object]:
    by = options.together and options.together.by
    return {
        "together by 'crop' needs output_size and fit 'crop'": by == "crop"
        and not (options.output_size and options.fit == "crop"),
        "together by 'time' without within places its members itself, so ends has no effect": options.ends
        and options.together
        and (by, options.together.within) == ("time", None),
        "together by 'camera' cannot follow: nothing says which tracks are the same": by == "camera" and options.follow,
        "fraction would part the videos of together by 'camera': give their pattern as group_by too": by == "camera"
        and options.fraction
        and not (options.group_by or options.views),
    }


def _without_their_rows(options: "DatasetOptions") -> dict[str, object]:
    """Keys of a sample that other options would leave with nothing to hold."""
    extra = {name.partition(".")[0] for name in options.extra}
    has_markers = options.classes != "objects" and "marker" in (options.kinds or ["marker"])
    of_markers = {"segments": options.segments, "track_labels": options.track_labels, "extra frame.*": "frame" in extra}
    of_objects = {"track_labels": options.track_labels, "ignored": options.ignored, "extra object.*": "object" in extra}
    return {
        "extra marker.* needs anchor 'marker'": "marker" in extra and options.anchor != "marker",
        "extra segment.* needs segments: true": "segment" in extra and not options.segments,
        **{
            f"{name} needs markers, but classes or kinds leaves only objects": is_set and not has_markers
            for name, is_set in of_markers.items()
        },
        **{
            f"{name} needs boxes or masks, but kinds leaves only markers": is_set and options.kinds == ["marker"]
            for name, is_set in of_objects.items()
        },
    }


def _those_that_hold(conflicts: Mapping[str, object]) -> str:
    return "; ".join(message for message, holds in conflicts.items() if holds)
