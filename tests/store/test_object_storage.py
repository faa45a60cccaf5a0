import pytest

from tests.s3 import s3, s3_server  # noqa: F401
from tests.store.datasets import box, edit_json
from vidlabel_data.errors import VidlabelError
from vidlabel_data.store import Dataset, VideoLocator

# ruff: noqa: F811


@pytest.mark.parametrize("protocol", ["url", "http_url"])
def test_a_dataset_reads_the_same_from_a_store(ds, s3, protocol):
    ds.add_annotations([box(frame) for frame in range(9)], "a")
    release = ds.build()
    s3.upload(ds.root, "data")
    remote = Dataset.open(f"{getattr(s3, protocol)}/data")
    assert (remote.vocab, remote.views(), remote.frame_index("a")) == (ds.vocab, ds.views(), ds.frame_index("a"))
    assert remote.annotations() == ds.annotations()
    assert remote.release().clip("a", 2, 4) == release.clip("a", 2, 4)
    if protocol == "url":
        assert (remote.validate(deep=True), remote.release_ids) == ([], [release.release_id])


def test_a_release_uploaded_later_is_seen(ds, s3):
    ds.add_annotations([box()], "a")
    ds.build()
    remote = Dataset.open(s3.upload(ds.root, "data"))
    assert len(remote.release_ids) == 1
    ds.add_annotations([box()], "b")
    newer = ds.build().release_id
    s3.upload(ds.root, "data")
    assert remote.release().release_id == newer


def test_roots_in_a_store_are_searched_without_fetching_videos(ds, s3, two_videos):
    urls = [s3.upload(path, f"footage/day 1/{path.name}") for path in two_videos]
    for video_id in "ab":
        edit_json(ds.location(f"videos/{video_id}/metadata.json"), sources=[{"uri": f"/gone/{video_id}.mp4"}])
    locator = VideoLocator(ds.root, [f"{s3.url}/footage"])
    assert [locator.locate(ds.metadata(video_id)) for video_id in "ab"] == urls
    assert s3.bytes_served(".mp4") == 0
    s3.upload(two_videos[1], "footage/day 0/a.mp4")
    assert ds.resolve_video_path("a", [s3.url]) == urls[0]


def test_a_remote_video_is_registered_like_a_local_one(ds, s3, two_videos):
    url = s3.upload(two_videos[0], "c.mp4")
    assert ds.add_video(url).content_hash == ds.metadata("a").content_hash
    assert ds.frame_index("c") == ds.frame_index("a")
    assert ds.resolve_video_path("c", allow_urls=[s3.url]) == url


def test_writing_to_a_store_is_refused(ds, s3):
    remote = Dataset.open(s3.upload(ds.root, "data"))
    for write in (remote.build, lambda: remote.add_labels(["van"]), lambda: Dataset.create(f"{s3.url}/new")):
        with pytest.raises(VidlabelError, match="URLs are read-only"):
            write()
