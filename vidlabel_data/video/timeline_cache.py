"""Timelines that cost a pass over their file, kept in the user's cache folder."""

import io
import json
import platform
import zipfile
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.locations import stamped
from vidlabel_data.files.user_cache import user_cache_path
from vidlabel_data.video.pyav import library_versions
from vidlabel_data.video.timeline import ChecksumIndex, Timeline

_VERSION = 4


def entry_path(location: str) -> Path:
    # Checksums of pictures hold for one build of the decoders.
    decoders = (library_versions["libavcodec"], platform.machine())
    return user_cache_path("timelines", _VERSION, decoders, location, stamped(location).stamp)


def save(path: Path, timeline: Timeline) -> None:
    facts = [
        timeline.slow_reason,
        timeline.stored_size,
        timeline.rotation,
        str(timeline.timebase),
        timeline.first_pts,
        timeline.checked,
        timeline.has_hidden_state,
    ]
    arrays: dict[str, Any] = {"times_s": timeline.times_s, "run_starts": timeline.run_starts}
    if timeline.checksums:
        arrays |= vars(timeline.checksums)
    buffer = io.BytesIO()
    np.savez(buffer, facts=json.dumps(facts), **arrays)
    with suppress(OSError):  # a read-only cache only costs time
        write_atomically(path, buffer.getvalue(), durable=False)


def load(path: Path) -> Timeline | None:
    """None if there is no entry, or a damaged one: the archive has checksums."""
    try:
        with np.load(io.BytesIO(path.read_bytes())) as saved:
            slow_reason, (width, height), rotation, timebase, first_pts, checked, is_hidden = json.loads(
                str(saved["facts"])
            )
            return Timeline(
                saved["times_s"],
                saved["run_starts"],
                slow_reason=slow_reason,
                stored_size=(width, height),
                rotation=rotation,
                timebase=Fraction(timebase),
                first_pts=first_pts,
                checksums=ChecksumIndex(saved["frames"], saved["entries"], saved["setups"])
                if "frames" in saved
                else None,
                checked=checked,
                has_hidden_state=is_hidden,
            )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
