"""How a dataset reads its release's table, as a remote file sees it."""

import threading
from collections import defaultdict

import numpy as np
import pytest

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker, mask
from tests.web import web  # noqa: F401
from vidlabel_data.files.remote import RemoteFile

# ruff: noqa: F811

USES = {
    "rows": lambda frames: frames(),
    "classes": lambda frames: frames(classes="objects"),
    "extra": lambda frames: frames(extra=["object.name"]),
    "masks": lambda frames: frames(masks=True),
    "track names": lambda frames: frames().track_names,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_it_is_read_forwards_by_the_thread_that_asks(web, tmp_path, monkeypatch, use):
    monkeypatch.setenv("VIDLABEL_DATA_CACHE", str(tmp_path / "cache"))  # so that no masks are there yet
    rows = [box(0, track_id=0, extra={"name": "ann"}), mask(1, np.ones((64, 96), bool)), marker(0, 1)]
    release = make_dataset(web.root, {"a": rows}, frames=2).build().release_id
    threads, starts, readinto = set(), defaultdict(list), RemoteFile.readinto

    def noted(file, buffer):
        if file.name.endswith("annotations.parquet"):
            threads.add(threading.get_ident())
            starts[file].append(file.tell())
        return readinto(file, buffer)

    monkeypatch.setattr(RemoteFile, "readinto", noted)
    use(lambda **options: vd.FrameDataset(f"{web.url}/dataset", release=release, **options))
    assert threads == {threading.get_ident()}  # one of Arrow's can hang or crash the process
    for _footer, *columns in starts.values():
        assert columns == sorted(columns)  # a jump back costs a request
