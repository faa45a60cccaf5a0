import hashlib
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.selection.many import drop_table, edit_metadata
from tests.store.datasets import box, files_in
from vidlabel_data.cli import main
from vidlabel_data.errors import DatasetError, VidlabelWarning
from vidlabel_data.spec.table import ANNOTATION_SCHEMA
from vidlabel_data.spec.view import View
from vidlabel_data.store.video_table import writing
from vidlabel_data.store.video_table.edits import Edits, edits_since


@pytest.fixture
def ds(ds):
    ds.add_annotations([box(frame) for frame in range(5)], "a")
    return ds


def test_the_table_lies_beside_the_rows_and_is_plain_parquet(ds):
    release = ds.build()
    a, b = pq.read_table(Path(release.location, "videos.parquet")).to_pylist()
    assert [(x["video_id"], x["frames"], x["keyframes"]) for x in (a, b)] == [
        ("a", 30, [0, 12, 24]),
        ("b", 20, [0, 12]),
    ]
    assert [a["first_pts"] + frame * a["step"] for frame in range(30)] == ds.frame_index("a").pts
    assert (list(map(View.model_validate_json, a["views"])), b["views"]) == ([ds.find_view("lane")], [])
    assert "/" not in a["metadata"]
    assert list(release.info.files) == ["annotations.parquet", "vocab.json", "videos.parquet"]


CHANGES = {
    "a video": lambda ds, videos: ds.add_video(videos[0], "c"),
    "rotation": lambda ds, videos: edit_metadata(ds, "b", rotation=180),
    "an attribute": lambda ds, videos: edit_metadata(ds, "b", extra=ds.metadata("b").extra | {"site": 1}),
    "the index": lambda ds, videos: Path(ds.location("videos/b/frame_index.json")).unlink(),
    "labelled frames": lambda ds, videos: ds.add_view(
        View(view_id="b.labelled", video_id="b", extra={"vidlabel_data": {"labelled_by": "someone"}})
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_other_videos_or_facts_make_another_release(ds, two_videos, change):
    first = ds.build(row_group_size=2)
    before = {path: path.read_bytes() for path in Path(first.location).iterdir()}
    CHANGES[change](ds, two_videos)
    second = ds.build(row_group_size=2)
    assert first.release_id != second.release_id == ds.release().release_id == ds.build(row_group_size=2).release_id
    assert second.release_id == "r" + hashlib.sha256(Path(second.table_location).read_bytes()).hexdigest()[:12]
    file = pq.ParquetFile(second.table_location)
    assert file.read().equals(pq.read_table(first.table_location)) and file.num_row_groups == 3
    assert file.schema_arrow.equals(ANNOTATION_SCHEMA) and file.metadata.metadata[b"vidlabel.spec_version"]
    assert before == {path: path.read_bytes() for path in before}
    shutil.rmtree(first.location)  # the plain id is free again
    assert ds.build(row_group_size=2).release_id == first.release_id


def test_paths_and_ordinary_views_make_no_other_release(ds):
    first = ds.build()
    edit_metadata(ds, "a", sources=[{"uri": "/elsewhere/renamed.mp4"}], ingested_at=None)
    ds.delete_view("lane")
    assert ds.build().videos.hash == first.videos.hash


def test_the_command_adds_a_table_and_rewrites_nothing(ds):
    built = ds.build().videos.hash
    drop_table(ds)
    before = files_in(ds)
    assert ds.release().videos is None
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["add-video-table", ds.root])
    assert before.items() < files_in(ds).items() and ds.release().videos.hash == built
    edit_metadata(ds, "b", rotation=180)
    assert ds.add_video_table().videos.hash == built  # a lock may refer to it


def test_a_build_completes_a_release_without_a_table_only_for_the_same_videos(ds):
    first = ds.build().release_id
    drop_table(ds)
    assert ds.build(video_ids=["a"]).release_id != first and ds.release(first).videos is None
    assert ds.build().release_id == first and ds.release(first).videos.ids.to_pylist() == ["a", "b"]


def test_an_altered_table_is_refused_and_an_added_one_that_does_not_fit_is_replaced(ds):
    other, path = ds.build(video_ids=["a"]), Path(ds.build().location, "videos.parquet")
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    with pytest.raises(DatasetError, match=r"videos\.parquet has been altered"):
        ds.release()
    path.unlink()
    with pytest.raises(DatasetError, match=r"videos\.parquet is missing"):
        ds.release()
    path.write_bytes(whole)
    drop_table(ds)
    for unfit in (whole[:-1], Path(other.location, "videos.parquet").read_bytes()):
        path.write_bytes(unfit)
        with pytest.warns(VidlabelWarning, match="It is ignored"):
            assert ds.release().videos is None and ds.add_video_table().videos
        assert path.read_bytes() == whole


def test_only_edits_of_what_a_table_may_hold_are_logged(ds, two_videos):
    release_id = ds.build().release_id
    ds.add_video(two_videos[0], "c")
    ds.add_annotations([box()], "b")
    ds.add_view(View(view_id="new", video_id="a"))
    assert edits_since(ds, release_id) == Edits()
    with Path(ds.location("compiled/EDITS")).open("a") as log:
        log.write("vi")  # a writer was killed
    Path(ds.location("videos/b/frame_index.json")).unlink()
    ds.index_videos(["b"])
    ds.delete_view("lane")
    assert edits_since(ds, release_id) == ({"b"}, {"lane"})
    assert edits_since(ds, ds.build().release_id) == Edits()


def test_a_video_that_is_added_again_from_another_place_is_not_logged(ds, two_videos, tmp_path):
    release_id, moved = ds.build().release_id, shutil.copy(two_videos[0], tmp_path / "moved.mp4")
    assert str(moved) in [source.uri for source in ds.add_video(moved, "a").sources]
    assert edits_since(ds, release_id) == Edits()


def test_many_other_views_make_another_release(ds, monkeypatch):
    monkeypatch.setattr(writing, "_MOST_OTHER_VIEWS", 1)
    ids = [ds.build().release_id]
    for number in range(6):
        ds.add_view(View(view_id=f"new-{number}", video_id="a"))
        ids.append(ds.build().release_id)
    assert [ids.index(x) for x in ids] == [0, 0, 2, 2, 4, 5, 6]
    assert "new-5" in ds.release().videos.views(np.arange(2)) and ds.build().release_id == ids[-1]
