"""Searches that take linear work give what trying every pair gives."""

import fnmatch

import numpy as np
import pytest

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker
from tests.memory import peak_bytes
from vidlabel_data.config import names
from vidlabel_data.files.hashing import hash_file
from vidlabel_data.frame_keys import crop_key
from vidlabel_data.selection.negatives import doubts
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.store import VideoLocator, locator


def test_many_globs_match_what_each_does_alone():
    known = [f"{site}_s{subject}_t{take}" for site in ("ab", "b", "ba") for subject in range(30) for take in range(3)]
    kinds = ["b_s{}*", "*_s{}_*", "?b*s{}_t[!1]", "[]ab]*s{}_t[0-1]", "[!]a]_s{}_t?", "b_s{}_t0"]
    for kind in kinds:
        globs = [kind.format(subject) for subject in range(5, 25)]
        expected = {name for name in known for glob in globs if fnmatch.fnmatchcase(name, glob)}
        assert names.matching(globs, known, "videos", "video") == expected != set()
    assert names.matching([*globs, *(f"b_s{x}*" for x in range(20)), "*"], known, "videos", "video") == set(known)
    with pytest.raises(vd.ConfigError, match=r"'\*_s30_\*' matches no video"):
        names.matching([f"*_s{x}_*" for x in range(31)], known, "videos", "video")
    candidates = names._candidates([f"*_s{x}_*" for x in range(30)], known)
    assert sum(map(len, candidates)) == len(known)


def test_each_moved_namesake_is_hashed_a_few_times(tmp_path, monkeypatch):
    paths = [tmp_path / f"subject{number}/raw/top/video.mp4" for number in range(40)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        path.write_text(str(number))
    hashed = []
    monkeypatch.setattr(locator, "remembered_hash", lambda file: hashed.append(file) or hash_file(file))
    finder = VideoLocator(str(tmp_path / "dataset"), [str(tmp_path)])
    facts = {"frame_count": 1, "fps": {"num": 1, "den": 1}, "width": 1, "height": 1}
    for path in paths:
        known = {"content_hash": hash_file(str(path)), "sources": [{"uri": "/gone/raw/top/video.mp4"}]}
        assert finder.locate(VideoMetadata(video_id="v", **known, **facts)) == str(path)
    assert len(hashed) <= 4 * len(paths)


WELLS = 96


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    """Each well has a track with a marker in every frame. One box and one marker belong to the whole picture."""
    regions = [{"x": well % 12 * 8, "y": well // 12 * 8, "width": 8, "height": 8} for well in range(WELLS)]
    views = [{"view_id": f"w{well:02}", "video_id": "a", "region": x} for well, x in enumerate(regions)]
    rows = [box(3, (1, 1, 5, 5), track_id=0), marker(2, 4, "rest")]
    for view, region in zip(views, regions, strict=True):
        own, corners = {"view_id": view["view_id"], "track_id": 0}, np.add([region["x"], region["y"]] * 2, [2, 2, 6, 6])
        rows += [x for n in range(20) for x in (box(n, corners.tolist(), **own), marker(n, n, **own))]
    return make_dataset(tmp_path_factory.mktemp("plate"), {"a": rows}, views=views, frames=20)


@pytest.mark.parametrize("follow", [False, True])
def test_a_view_gets_its_own_rows_and_those_that_it_inherits(plate, monkeypatch, follow):
    monkeypatch.setattr(doubts, "_PAIRS_AT_ONCE", 100)
    options = {"follow": True, "output_size": (8, 8)} if follow else {}
    selection = vd.FrameDataset(plate, release="latest", views=["w*"], inherit=True, **options).selection
    crops = selection.crops
    keys = crop_key(np.arange(len(crops)), 3)
    objects, markers = (np.bincount(x[0]).tolist() for x in (crops.objects_at(keys), crops.markers_over(keys, keys)))
    # Only the first well shows the box of the whole picture. Followed, that is a crop of its own, with no own marker.
    assert objects == ([1] * (WELLS + 1) if follow else [2] + [1] * (WELLS - 1))
    assert markers == [1] * follow + [2] * WELLS


@pytest.mark.parametrize("options", [{}, {"follow": True, "output_size": (8, 8)}])
def test_memory_grows_with_the_rows_and_not_with_views_times_rows(plate, options):
    def select():
        samples = vd.FrameDataset(plate, release="latest", views=["w*"], anchor="marker", **options)
        assert len(samples.sample_classes) == 20 * WELLS

    # Hashing the release takes a block of 4 MiB. Pairing each view with each row takes over 8.
    assert peak_bytes(select) < 5 << 20
