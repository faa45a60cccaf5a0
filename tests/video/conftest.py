from functools import cache

import pytest

from tests.video.kinds import KINDS
from vidlabel_data.video import trust


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """`made(kind)` is the path of that kind's file, written at first use."""
    folder = tmp_path_factory.mktemp("kinds")
    return cache(lambda kind: KINDS[kind](folder / kind))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDLABEL_DATA_CACHE", str(tmp_path / "cache"))
    trust._indexed.cache_clear()
    return tmp_path / "cache"
