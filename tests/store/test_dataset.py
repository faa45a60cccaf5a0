import hashlib
import shutil
from pathlib import Path

import pytest

from tests.store.datasets import box, edit_json, files_in
from tests.videos import write_video
from vidlabel_data.errors import DatasetError, VideoError, VidlabelError, VidlabelWarning
from vidlabel_data.spec.documents import Label
from vidlabel_data.spec.view import Region, View
from vidlabel_data.store import Dataset


def test_add_video_records_the_file(ds, tmp_path):
    path = write_video(tmp_path / "Café 1.mp4", frames=25, rotation=90)
    metadata = ds.add_video(path)
    assert metadata == ds.metadata("Cafe_1")
    assert (metadata.frame_count, metadata.display_size, float(metadata.fps)) == (25, (64, 96), 25)
    assert metadata.content_hash == "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()
    assert [source.uri for source in metadata.sources] == [str(path.resolve())]
    index = ds.frame_index("Cafe_1")
    assert (index.content_hash, len(index.pts), index.keyframes) == (metadata.content_hash, 25, [0, 12, 24])
    assert ds.manifest.videos == ["Cafe_1", "a", "b"]


def test_the_same_file_again_only_adds_its_new_place(ds, two_videos, tmp_path):
    before = files_in(ds)
    ds.add_videos(two_videos)
    assert files_in(ds) == before
    moved = shutil.copy(two_videos[0], tmp_path)
    assert [source.uri for source in ds.add_video(moved).sources] == [str(two_videos[0]), moved]


@pytest.mark.parametrize("video_id", ["a", "A", "..", "x/y", "", "x" * 300])
def test_an_id_that_is_taken_or_unusable_is_refused(ds, two_videos, video_id):
    with pytest.raises(DatasetError, match=r"another file|cannot be a video id"):
        ds.add_video(two_videos[1], video_id)


def test_namesakes_are_told_apart_by_their_folders(ds, tmp_path):
    paths = [write_video(tmp_path / f"cam{n}" / "clip.mp4", frames=2, first=n) for n in (1, 2)]
    reports = []
    for _ in range(2):
        added = ds.add_videos(paths, progress=lambda *counts: reports.append(counts))
        assert [video.video_id for video in added] == ["cam1_clip", "cam2_clip"]
    assert reports == [(1, 2), (2, 2)] * 2
    assert ds.add_videos(paths[1:])[0].video_id == "cam2_clip"


def test_an_unreadable_video_stops_all_unless_skipped(ds, tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    paths = [write_video(tmp_path / "good.mp4", frames=2), tmp_path / "bad.mp4", tmp_path / "absent.mp4"]
    with pytest.raises(VideoError, match=r"(?s)2 of 3.*bad\.mp4.*absent\.mp4"):
        ds.add_videos(paths)
    assert ds.video_ids == ["a", "b"]
    with pytest.warns(VidlabelWarning, match="Skipped"):
        ds.add_videos(paths, skip_unreadable=True)
    assert ds.video_ids == ["a", "b", "good"]


def test_a_new_video_does_not_adopt_an_unlisted_ones_rows(ds, two_videos):
    ds.add_annotations([box()], "b")
    edit_json(ds.location("manifest.json"), videos=["a"])
    with pytest.raises(DatasetError, match="does not list"):
        ds.add_video(two_videos[0], "b")


def test_a_broken_index_is_ignored_and_made_anew(ds):
    sound = ds.frame_index("a")
    edit_json(ds.location("videos/a/frame_index.json"), pts=[3, 2])
    with pytest.warns(VidlabelWarning, match="strictly rising"):
        assert ds.frame_index("a") is None
    assert ds.index_videos() == {"a": sound}
    assert ds.index_videos() == {}


def test_index_does_not_strand_rows_past_the_true_end(ds):
    edit_json(ds.location("videos/b/metadata.json"), frame_count=50)
    ds.add_annotations([box(40)], "b")
    with pytest.raises(DatasetError, match="really has 20 frames"):
        ds.index_videos()


def test_labels_keep_their_class_indices(ds):
    assert ds.add_labels(["van", "car", Label(name="taxi", parent="car")]) == ["van", "taxi"]
    assert ds.add_labels("tram") == ["tram"]
    ds.set_label(Label(name="car", description="four wheels"))
    assert ds.vocab.names == ["car", "bus", "van", "taxi", "tram"]
    assert ds.vocab.labels[0].description == "four wheels"
    with pytest.raises(DatasetError, match="'truck' is not"):
        ds.add_labels([Label(name="lorry", parent="truck")])
    with pytest.raises(DatasetError, match="JSON cannot store"):
        ds.add_labels([Label(name="odd", extra={"x": object()})])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"video_id": "aa"}, "Did you mean 'a'"),
        ({"region": Region(x=90, y=0, width=7, height=7)}, "x=97.*96x64"),
        ({"frame_range": (0, 30)}, "last frame of 'a' is 29"),
        ({"allowed_labels": ["van"]}, "'van'"),
        ({"view_id": "lane"}, "another view has that id"),
        ({"view_id": "LANE"}, "only in case"),
    ],
)
def test_a_view_must_fit(ds, fields, message):
    with pytest.raises(DatasetError, match=message):
        ds.add_view(View(**{"view_id": "new", "video_id": "a"} | fields))


def test_a_view_is_replaced_only_if_its_rows_still_fit(ds):
    ds.add_annotations([box(9, box=(1, 1, 5, 5))], view_id="lane", coords="view")
    with pytest.raises(DatasetError, match="frame_outside_view"):
        ds.add_view(View(view_id="lane", video_id="a", frame_range=(0, 8)), replace=True)
    wider = ds.add_view(View(view_id="lane", video_id="a", frame_range=(0, 9)), replace=True)
    assert ds.views() == {"lane": wider}


def make_changes(change, video):
    change.add_video(video, "c")
    change.add_labels(["van"])
    change.add_view(View(view_id="start", video_id="c", frame_range=(0, 5)))
    change.add_annotations([box(label="van", view_id="start"), box(video_id="a")])
    assert (change.video_ids, list(change.views())) == (["a", "b", "c"], ["lane", "start"])
    assert len(change.frame_index("c").pts) == change.metadata("c").frame_count == 30
    assert change.annotations()["label"].to_pylist() == ["car", "van"]


def test_a_transaction_is_all_or_nothing(ds, two_videos):
    before = files_in(ds)
    with ds.transaction(dry_run=True) as change:
        make_changes(change, two_videos[0])
    with pytest.raises(KeyError), ds.transaction() as change:
        make_changes(change, two_videos[0])
        raise KeyError
    assert files_in(ds) == before
    with ds.transaction() as change:
        make_changes(change, two_videos[0])
        assert ds.video_ids == ["a", "b"]
    assert (len(ds.annotations()), ds.validate()) == (2, [])
    with pytest.raises(DatasetError, match="has ended"):
        change.add_labels(["late"])


def test_writing_around_ones_own_transaction_does_not_hang(ds):
    with ds.transaction(), pytest.raises(VidlabelError, match="write through `change`"):
        ds.add_labels(["van"])


@pytest.mark.parametrize("version", ["0.4.0", "0.5.0", "0.9.1"])
def test_other_minor_versions_work_and_keep_their_stamp(ds, two_videos, version):
    edit_json(ds.location("manifest.json"), spec_version=version)
    ds.add_video(two_videos[0], "c")
    ds.add_annotations([box()], "c")
    assert (ds.build().info.n_rows, ds.manifest.spec_version) == (1, version)


def test_another_major_version_is_refused_by_name(ds):
    edit_json(ds.location("manifest.json"), spec_version="1.0.0")
    other = Dataset.open(ds.root)
    for use in (other.release, other.build, other.views, lambda: other.metadata("a"), lambda: other.add_labels("x")):
        with pytest.raises(DatasetError, match=r"spec version '1\.0\.0'"):
            use()
    assert [issue.code for issue in other.validate()] == ["spec_major"]


def test_create_and_open(ds, tmp_path):
    with pytest.raises(DatasetError, match=r"already has a manifest\.json"):
        Dataset.create(ds.root)
    with pytest.raises(DatasetError, match="is not a dataset"):
        Dataset.open(tmp_path / "absent").add_labels(["car"])
    assert not (tmp_path / "absent").exists()


def test_documents_resaved_on_windows_read_the_same(ds):
    release = ds.add_annotations([box()], "a") and ds.build()
    before = (ds.manifest, ds.vocab, ds.views(), ds.metadata("a"), ds.frame_index("a"), release.vocab)
    for path in [*Path(ds.root).rglob("*.json"), Path(ds.location("compiled/LATEST"))]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert (ds.manifest, ds.vocab, ds.views(), ds.metadata("a"), ds.frame_index("a"), ds.release().vocab) == before


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_data_loader_is_pointed_to_frame_dataset(ds, shuffle):
    from torch.utils.data import DataLoader

    with pytest.raises(VidlabelError, match="FrameDataset"):
        next(iter(DataLoader(ds, shuffle=shuffle)))
