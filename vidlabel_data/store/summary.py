"""What a dataset holds, as plain JSON-able values."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from vidlabel_data.errors import VideoError
from vidlabel_data.files.locations import exists
from vidlabel_data.files.urls import shown
from vidlabel_data.spec.documents import ReleaseInfo, VideoMetadata
from vidlabel_data.spec.table import EXTRA_KEY
from vidlabel_data.store.compiled import RELEASE, latest_release_id, release_ids
from vidlabel_data.store.folder import FRAME_INDEX, Folder, video_file
from vidlabel_data.store.ingest import Progress
from vidlabel_data.store.locator import VideoLocator
from vidlabel_data.video import resolve_timeline

LONG_RUN = 1000  # frames; four times what common encoders leave between keyframes


def summarize(
    folder: Folder,
    roots: Sequence[str] = (),
    allow_urls: Sequence[str] | bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """The dataset's videos, labels, views and releases. A video that is missing is reported, not raised."""
    locator = VideoLocator(folder.root, roots, allow_urls)
    counts: dict[str, Counter[str]] = {name: Counter() for name in ("label", "kind", "status", "view_id")}
    videos, video_ids = [], folder.video_ids
    for video_id in video_ids:
        rows = folder.rows(video_id)
        for name, counter in counts.items() if len(rows) else ():
            counter.update({x["values"]: x["counts"] for x in rows[name].value_counts().to_pylist()})
        videos.append(_video(folder, folder.metadata(video_id), locator) | {"rows": len(rows)})
        if progress:
            progress(len(videos), len(video_ids))
    releases = (folder.read(f"compiled/{x}/{RELEASE}", ReleaseInfo) for x in release_ids(folder))
    return {
        "root": shown(folder.root),
        "spec_version": folder.manifest.spec_version,
        "rows": counts["kind"].total(),
        "kinds": dict(counts["kind"]),
        "statuses": dict(counts["status"]),
        "labels": {name: counts["label"][name] for name in folder.vocab.names},
        "videos": videos,
        "views": [
            view.model_dump(mode="json") | {"rows": counts["view_id"][view_id]}
            for view_id, view in folder.views().items()
        ],
        "releases": sorted((x.model_dump(mode="json") for x in releases if x), key=lambda x: x["created_at"]),
        "latest": latest_release_id(folder),
    }


def _video(folder: Folder, metadata: VideoMetadata, locator: VideoLocator) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "video_id": metadata.video_id,
        "size": list(metadata.display_size),
        "frames": metadata.frame_count,
        "fps": float(metadata.fps),
        "codec": metadata.codec,
        "indexed": exists(folder.location(video_file(metadata.video_id, FRAME_INDEX))),
        "location": None,
        "longest_run": None,
        "slow_reason": None,
        "problem": None,
    }
    try:
        facts["location"] = shown(location := locator.locate(metadata))
        timeline = resolve_timeline(location, metadata, folder.frame_index(metadata.video_id))
    except VideoError as error:
        with suppress(KeyError, TypeError):
            facts["slow_reason"] = metadata.extra[EXTRA_KEY]["slow_reason"]  # as found when it was added
        return facts | {"problem": str(error)}
    longest = int(np.diff([*timeline.run_starts, len(timeline)]).max())
    reasons = [timeline.slow_reason] if timeline.slow_reason else []
    if longest > LONG_RUN:
        reasons.append(f"up to {longest:,} frames lie between the points where decoding can start")
    return facts | {
        "frames": len(timeline),
        "longest_run": longest,
        "slow_reason": "; ".join(reasons) or None,
    }
