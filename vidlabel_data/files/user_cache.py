"""The user's cache folder: derived data that may be deleted at any time."""

import hashlib
import os
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "VIDLABEL_DATA_CACHE"


def user_cache_path(topic: str, *key: object) -> Path:
    """Where the entry for `key` belongs. Neither it nor its folder need exist."""
    root = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("vidlabel-data")
    return Path(root, topic, hashlib.sha256(repr(key).encode()).hexdigest()[:32])
