import hashlib
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from vidlabel_data.errors import VideoError
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.store import Dataset, VideoLocator, locator, verify_video


def recorded(*uris, content=b"right"):
    content_hash = content and "sha256:" + hashlib.sha256(content).hexdigest()
    sources = [{"uri": uri} for uri in uris]
    facts = {"frame_count": 1, "fps": {"num": 1, "den": 1}, "width": 2, "height": 2}
    return VideoMetadata(video_id="clip", content_hash=content_hash, sources=sources, **facts)


@pytest.fixture
def put(tmp_path):
    def put(name, content=b"right"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return put


@pytest.fixture
def find(tmp_path):
    return VideoLocator(str(tmp_path / "dataset"), [str(tmp_path / "root")]).locate


def spy_on(monkeypatch, name):
    calls, original = [], getattr(locator, name)
    monkeypatch.setattr(locator, name, lambda location: calls.append(location) or original(location))
    return calls


@pytest.mark.parametrize(
    "uri", [r"C:\data\my [1].mp4", "/gone/my [1].mp4", "file:///C:/data/my%20%5B1%5D.mp4", "file:///x/my [1].mp4"]
)
def test_a_stale_path_of_any_system_is_found_by_name(put, find, uri):
    path = put("root/deep/my [1].mp4")
    assert find(recorded(uri)) == path


def test_recorded_places(put, find):
    path, inside = put("elsewhere/my clip.mp4"), put("dataset/media/b.mp4")
    for uri in (path, f"file://{path}", f"file://localhost{path.replace(' ', '%20')}"):
        assert find(recorded("/gone/x.mp4", uri)) == path
    assert find(recorded(r"media\b.mp4")) == inside


def test_the_hash_decides_among_namesakes(put, find):
    swapped, _, right = put("old/a.mp4", b"other"), put("root/1/a.mp4", b"wrong"), put("root/2/a.mp4")
    assert find(recorded("/gone/a.mp4")) == find(recorded(swapped)) == right
    with pytest.raises(VideoError, match=r"no file of its name does.*1/a\.mp4.*2/a\.mp4"):
        find(recorded("/gone/a.mp4", content=b"lost"))


def test_without_a_hash_it_does_not_guess(put, find):
    _, second = put("root/cam1/a.mp4"), put("root/cam2/a.mp4")
    assert find(recorded("/gone/cam2/a.mp4", content=None)) == second
    with pytest.raises(VideoError, match="could be any of"):
        find(recorded("/gone/a.mp4", content=None))


def test_roots_are_scanned_once_and_lone_files_are_not_hashed(put, find, monkeypatch, tmp_path):
    scans, hashes = spy_on(monkeypatch, "walk_files"), spy_on(monkeypatch, "remembered_hash")
    paths = [put(f"root/{number}.mp4") for number in range(20)]
    (tmp_path / "root/loop").symlink_to(tmp_path / "root")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(find, map(recorded, paths))) == paths
    assert (len(scans), hashes) == (1, [])


def test_many_files_of_one_name_cost_one_hash_each(put, find, monkeypatch):
    hashes = spy_on(monkeypatch, "remembered_hash")
    paths = [put(f"root/{number}/video.mp4", b"%d" % number) for number in range(20)]
    assert [find(recorded(f"/gone/{n}/video.mp4", content=b"%d" % n)) for n in range(20)] == paths == hashes


def test_a_missing_video_says_where_it_was_sought(find):
    with pytest.raises(VideoError, match=r"'clip'.*/gone/a\.mp4.*root \(which does not exist\).*dataset.*`roots`"):
        find(recorded("/gone/a.mp4"))


def test_a_dataset_that_moved_with_its_videos(tmp_path, two_videos):
    dataset = Dataset.create(tmp_path / "old")
    dataset.add_video(shutil.copy(two_videos[0], tmp_path / "old"))
    moved = Dataset.open((tmp_path / "old").rename(tmp_path / "new"))
    assert moved.resolve_video_path("a") == str(tmp_path / "new/a.mp4")


def test_a_url_is_followed_only_if_allowed(tmp_path):
    import fsspec

    url = f"memory://{tmp_path.name}/videos/a.mp4"
    fsspec.filesystem("memory").pipe(url, b"right")
    bucket, local = f"memory://{tmp_path.name}", str(tmp_path)
    for root, allowed in ((local, True), (local, [bucket]), (local, ["memory://"]), (f"{bucket}/data", False)):
        assert pickle.loads(pickle.dumps(VideoLocator(root, [], allowed))).locate(recorded(url)) == url
    refused = [
        (local, False, url),
        (local, [f"{bucket}/vid"], url),
        (f"{bucket}-other/data", False, url),
        (local, [f"{bucket}/open"], f"{bucket}/open/../videos/a.mp4"),
        (local, [f"{bucket}/open"], f"{bucket}/open/x::{url}"),
    ]
    for root, allowed, uri in refused:
        with pytest.raises(VideoError, match=r"was not tried.*allow_urls"):
            VideoLocator(root, [], allowed).locate(recorded(uri))


def test_verify_names_both_hashes_even_if_size_and_time_were_kept(put):
    path, metadata = put("a.mp4"), recorded()
    verify_video(path, metadata)
    status = os.stat(path)  # noqa: PTH116
    while os.stat(path).st_ctime_ns == status.st_ctime_ns:  # noqa: PTH116
        put("a.mp4", b"wrong")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    actual = hashlib.sha256(b"wrong").hexdigest()
    with pytest.raises(VideoError, match=f"a.mp4.*'clip'.*{actual}.*{metadata.content_hash}"):
        verify_video(path, metadata)
