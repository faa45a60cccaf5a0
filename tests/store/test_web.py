"""Datasets and videos on a web server: outages, signed URLs, and other files under the same URL."""

import json
import shutil
import traceback

import pytest

from tests.store.datasets import edit_json
from tests.videos import frame_number
from tests.web import web  # noqa: F401
from vidlabel_data.config.text import ConfigText
from vidlabel_data.errors import StorageError, VideoError, VidlabelError, VidlabelWarning
from vidlabel_data.files.hashing import hash_file, remembered_hash
from vidlabel_data.files.locations import open_binary
from vidlabel_data.files.patterns import expand
from vidlabel_data.files.stamps import FileChangedError
from vidlabel_data.selection.locked import choose_for
from vidlabel_data.selection.pinning import pin
from vidlabel_data.selection.video_table import VideoTable
from vidlabel_data.store import Dataset, VideoLocator, verify_video
from vidlabel_data.video import VideoReader

# ruff: noqa: F811

SECRET = "c2lnbmF0dXJl"


def built(web, *sources):
    dataset = Dataset.create(web.root / "data")
    dataset.add_labels(["car"])
    for video in dataset.add_videos(sources):
        dataset.add_annotations([{"label": "car", "start_frame": 7, "origin": "human"}], video.video_id)
    dataset.build()
    return dataset


def config(web, dataset="data", more=""):
    (web.root / "run.yaml").write_text(f"dataset: {dataset}\nrelease: latest\nallow_urls: true\n{more}")
    return ConfigText(web.root / "run.yaml")


def seventh_frame(config):
    """The number shown there, with the steps that a loader takes to it."""
    config = ConfigText(config.path)
    split = config.split("all")
    video = VideoTable(choose_for(config, "all", split), split.options)[0]
    verify_video(video.location, video.metadata, stamp=video.stamp)
    with VideoReader(video.location, timeline=video.timeline, metadata=video.metadata, stamp=video.stamp) as reader:
        return frame_number(reader.read([7])[0])


@pytest.mark.parametrize("status", [403, 503])
@pytest.mark.parametrize("name", ["u.mp4", "manifest.json", "LATEST", "release.json", "annotations.parquet"])
def test_a_refusal_or_an_outage_is_never_called_missing(web, name, status):
    built(web, web.put_video("u.mp4"))
    run = config(web, f"{web.url}/data")
    web.fault = lambda method, path: path.endswith(name) and status
    with pytest.raises(StorageError, match=f"{name}.*{status}"):
        seventh_frame(run)
    answers = [503] * 3
    web.fault = lambda method, path: answers and path.endswith(name) and answers.pop()
    assert (seventh_frame(run), answers) == (7, [])


@pytest.mark.parametrize("method", ["GET", None])
def test_an_outage_is_not_skipped_as_an_unreadable_file(web, method):
    urls, dataset = [web.put_video("u.mp4"), web.put_video("v.mp4", 100)], Dataset.create(web.root / "data")
    web.fault = lambda asked, path: path == "/v.mp4" and method in (asked, None) and 503
    with pytest.raises(StorageError):
        dataset.add_videos(expand(urls, {".mp4"}), skip_unreadable=True)
    web.fault = lambda method, path: path == "/v.mp4" and 404
    with pytest.warns(VidlabelWarning, match=r"v\.mp4.*no such file"):
        assert [x.video_id for x in dataset.add_videos(urls, skip_unreadable=True)] == ["u"]


def test_a_local_copy_stands_in_for_a_store_that_is_asked_only_once(web):
    dataset = built(web, *(web.put_video(f"served/{n}.mp4", 100 * n) for n in range(3)))
    copies = shutil.copytree(web.root / "served", web.root / "copies")
    shutil.copy(copies / "0.mp4", copies / "2.mp4")
    web.fault, locator = lambda method, path: 403, VideoLocator(dataset.root, [copies], True)
    web.requests.clear()
    assert [locator.locate(dataset.metadata(n)) for n in "01"] == [str(copies / f"{n}.mp4") for n in "01"]
    assert {path for _, path, _ in web.requests} == {"/served/0.mp4"}
    with pytest.raises(StorageError, match="403"):
        locator.locate(dataset.metadata("2"))


def test_a_server_without_ranges_is_named(web):
    url, web.has_ranges = web.put_video("u.mp4", size=400_000), False
    with pytest.raises(StorageError, match="does not answer range requests"):
        VideoReader(url).read([0])


def test_one_signature_serves_a_whole_dataset(web):
    dataset = built(web, web.root / web.put_video("data/u.mp4").removeprefix(f"{web.url}/"))
    edit_json(dataset.location("videos/u/metadata.json"), sources=[{"uri": "u.mp4"}])
    assert seventh_frame(config(web, f"{web.url}/data/?sig={SECRET}/")) == 7
    assert {query for _, _, query in web.requests} == {f"sig={SECRET}/"}


@pytest.mark.parametrize("form", ["http://{address}?token=a.b.{secret}", "http://me:{secret}@{address}"])
def test_credentials_stay_out_of_ids_locks_and_messages(web, form):
    def signed(name):
        return form.format(address=f"{web.url.removeprefix('http://')}/{name}", secret=SECRET)

    def failure(work):
        with pytest.raises(VidlabelError) as caught:
            work()
        return "".join(traceback.format_exception(caught.value))

    web.put_video("u.mp4")
    dataset, run = built(web, signed("u.mp4")), config(web)
    pin(run)
    reader, remote = VideoReader(signed("u.mp4")), Dataset.open(signed("data"))
    texts = [run.lock_path.read_text(), repr(reader), repr(remote), repr(remote.release())]
    works = [
        lambda: reader.read([12]),
        lambda: dataset.resolve_video_path("u"),
        lambda: dataset.add_video(signed("data/manifest.json")),
        lambda: dataset.add_video(signed("gone.mp4")),
        lambda: remote.metadata("v"),
        lambda: Dataset.open(signed("nothing")).release(),
        remote.build,
    ]
    texts += map(failure, works)
    web.fault = lambda method, path: 403
    texts += map(failure, [lambda: VideoReader(signed("u.mp4")).read([0]), remote.release])
    assert dataset.video_ids == ["u"] and [text for text in texts if SECRET in text] == []


@pytest.mark.parametrize("tag", ["ETag", "Last-Modified"])
def test_a_range_of_a_newer_upload_is_refused_and_the_new_file_gets_its_own_hash(web, tag):
    web.tags, url = [tag], web.put_video("u.mp4")
    before = remembered_hash(url)
    with open_binary(url) as file:
        web.put_video("u.mp4", first=500, time=2e9)
        with pytest.raises(FileChangedError):
            file.read(10)
    assert before != remembered_hash(url) == hash_file(str(web.root / "u.mp4"))


def test_a_hash_is_not_remembered_by_size_alone(web):
    web.tags, url = [], web.put_video("u.mp4")
    assert remembered_hash(url) != remembered_hash(web.put_video("u.mp4", first=500))


@pytest.mark.parametrize("is_pinned", [False, True])
def test_a_replaced_video_is_refused_and_a_touched_one_is_not(web, is_pinned):
    dataset, run = built(web, web.put_video("u.mp4")), config(web)
    if is_pinned:  # then the lock is enough, as for a dataset that another tool wrote
        edit_json(dataset.location("videos/u/metadata.json"), extra={})
        pin(run)
    web.put_video("u.mp4", first=500, size=50_000, time=2e9)
    web.requests.clear()
    with pytest.raises(VideoError, match="it has 50000 bytes, but 40000"):
        seventh_frame(run)
    assert web.downloads() == 0
    web.put_video("u.mp4", first=500, time=2e9)
    with pytest.raises(VideoError, match="its hash is"):
        seventh_frame(run)
    web.tags = ["Last-Modified"]
    web.put_video("u.mp4", time=3e9)
    assert seventh_frame(run) == 7


def test_a_lock_fits_a_mirror_on_another_server_or_on_disk(web):
    dataset = built(web, web.put_video("first/u.mp4"))
    pin(run := config(web))
    assert "127.0.0.1" not in run.lock_path.read_text() and json.loads(run.lock_path.read_text())["lock_version"] == 2
    web.tags, mirror = ["Last-Modified"], web.put_video("second/u.mp4", time=2e9)
    for uri, downloads in ((mirror, 1), (str(web.root / "second/u.mp4"), 0)):
        edit_json(dataset.location("videos/u/metadata.json"), sources=[{"uri": uri}])
        web.requests.clear()
        assert (seventh_frame(run), web.downloads()) == (7, downloads)


def test_an_upload_of_a_local_video_is_held_to_its_size(web):
    url = web.put_video("u.mp4")
    metadata = built(web, web.root / "u.mp4").metadata("u")
    verify_video(url, metadata)
    with pytest.raises(VideoError, match="50000 bytes"):
        verify_video(web.put_video("u.mp4", size=50_000), metadata)
    assert web.downloads() == 0


def test_indexing_does_not_adopt_another_remote_file(web):
    dataset = built(web, web.root / web.put_video("u.mp4").rpartition("/")[2])
    edit_json(dataset.location("videos/u/metadata.json"), sources=[{"uri": web.put_video("u.mp4", first=500)}])
    with pytest.raises(VideoError, match="its hash is"):
        dataset.index_videos(["u"], roots=[web.url])


def test_pin_warns_of_a_swapped_video_and_of_a_silent_store_but_needs_no_file(web):
    url = web.put_video("u.mp4")
    dataset, run = built(web, web.root / "u.mp4"), config(web)
    web.put_video("u.mp4", first=500)
    with pytest.warns(VidlabelWarning, match="stop at the videos 'u'.*its hash is"):
        pin(run)
    (web.root / "u.mp4").unlink()
    assert pin(run).splits["all"].videos == 1
    edit_json(dataset.location("videos/u/metadata.json"), sources=[{"uri": url}])
    web.fault = lambda method, path: 503
    with pytest.warns(VidlabelWarning, match="not checked.*503"):
        pin(run)
