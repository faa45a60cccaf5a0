"""A frame cache that the first release filled is still served.

An entry's key holds PyAV's version, so these tests make the installed PyAV report the one that wrote it.
"""

import hashlib
import json
import shutil

import av
import pytest

import vidlabel_data as vd
from tests.released.stored_files import DATASET, STORED, in_brief, open_samples, recorded

CACHE = STORED / "decoded"
SMALL = {"output_size": (8, 6), "step": 5}
CASES = {
    "frames": SMALL | {"videos": ["bob_2"]},
    "short runs": SMALL | {"videos": ["dan_1"], "frames": "all"},
    "runs just long enough": SMALL | {"videos": ["cat_2"], "frames": "all"},
    "view": SMALL | {"views": ["zoom"], "fit": "crop", "length": 2, "step": 30},
    "follow": SMALL | {"videos": ["bob_2"], "follow": {"scale": 2}, "step": 20},
}
# Pictures of these kinds of video can depend on packets that the first release skipped, so its entries are not trusted.
MADE_AGAIN = {"short runs", "runs just long enough", "view"}


def epoch(name, folder):
    """The pixels of an epoch, and what it cost."""
    loader = vd.make_loader(open_samples(**CASES[name], cache=folder), batch_size=4)
    pixels = [batch.get("video", batch.get("image")).flatten().tolist() for batch in loader]
    return in_brief(pixels), loader.report()["measured"]


def entries(folder):
    return {path.relative_to(folder): path.stat().st_size for path in folder.rglob("*.frames")}


def record():
    shutil.rmtree(CACHE, ignore_errors=True)
    pixels = {name: epoch(name, CACHE)[0] for name in CASES}
    shutil.rmtree(CACHE / "frames-v1" / "locks")
    (CACHE / "frames-v1" / "used.lock").unlink(missing_ok=True)
    return pixels | {"PyAV": av.__version__}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(av, "__version__", recorded("cache")["PyAV"])
    return shutil.copytree(CACHE, tmp_path / "cache")


@pytest.mark.parametrize("name", CASES)
def test_released_entries_are_served_without_decoding(name, folder):
    pixels, measured = epoch(name, folder)
    assert pixels == recorded("cache")[name]
    if name in MADE_AGAIN:
        new = entries(folder).items() - entries(CACHE).items()
        assert new and {(x.name, size) for x, size in new} <= {(x.name, size) for x, size in entries(CACHE).items()}
        measured = epoch(name, folder)[1]
    else:
        assert entries(folder) == entries(CACHE)
    assert measured["frames_decoded"] == 0 and measured["frames_from_cache"] == measured["frames_used"] > 0


def test_another_version_of_the_decoder_does_not_take_them(folder, monkeypatch):
    monkeypatch.setattr(av, "__version__", av.__version__ + ".1")
    assert epoch("frames", folder)[1]["frames_decoded"] > 0


def test_an_unverified_video_keeps_its_key(tmp_path):
    """That key holds the file's path and times, so no entry of it can be stored. This is the released formula."""
    path = (DATASET / "footage" / "bob_2.mp4").resolve()
    status = path.stat()
    video = f"{path} {status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns} 90"
    key = [video, [[0, 0, 48, 32, 0, 0, 8, 5, 8, 6], None], [1, "av", av.__version__]]
    open_samples(**CASES["frames"], cache=tmp_path, verify=False)[0]
    assert {entry.parent.name for entry in entries(tmp_path)} == {
        hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]
    }
