import hashlib
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.store.datasets import box, edit_json
from vidlabel_data.errors import DatasetError, VidlabelWarning
from vidlabel_data.spec.documents import Label, Vocabulary
from vidlabel_data.spec.table import ANNOTATION_SCHEMA
from vidlabel_data.store import Compiled, compiled


@pytest.fixture
def ds(ds):
    ds.add_annotations([box(frame) for frame in range(20)], "b")
    ds.add_annotations([box(3, status="rejected"), box(1, end_frame=28, box=None, origin="model")], "a")
    ds.add_annotations([box(9, box=(1, 1, 5, 5), status="approved")], view_id="lane", coords="view")
    return ds


def test_a_release_has_the_formats_layout(ds):
    release = ds.build(row_group_size=8)
    assert release.release_id == "r" + hashlib.sha256(Path(release.table_location).read_bytes()).hexdigest()[:12]
    file = pq.ParquetFile(release.table_location)
    assert file.schema_arrow.equals(ANNOTATION_SCHEMA, check_metadata=True)
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    assert [group.num_rows for group in groups] == [8, 8, 6]
    for column in map(groups[0].column, range(21)):
        assert (column.compression, column.has_offset_index) == ("ZSTD", True)
        assert column.has_dictionary_page == (column.path_in_schema != "mask")
    order = [(row["video_id"], row["start_frame"]) for row in file.read().to_pylist()]
    assert order == [("a", 1), ("a", 9), *(("b", frame) for frame in range(20))]
    assert (release.info.n_rows, release.info.n_videos, release.class_names) == (22, 2, ["car", "bus"])
    assert ds.release().info == ds.build(row_group_size=8).info == release.info


@pytest.mark.parametrize(
    ("filters", "rows"),
    [
        ({"statuses": ["approved"]}, 1),
        ({"origins": ["model"]}, 1),
        ({"kinds": ["box"]}, 21),
        ({"video_ids": ["a"]}, 2),
        ({"view_ids": ["lane"]}, 1),
        ({"view_ids": [None]}, 21),
    ],
)
def test_filters_apply_and_are_recorded(ds, filters, rows):
    info = ds.build(**filters).info
    assert info.n_rows == rows
    assert filters.items() <= info.extra.items()


def test_misspelt_filters_are_refused(ds):
    for filters in ({"view_ids": ["lanes"]}, {"video_ids": "aa"}, {"kinds": ["boxes"]}, {"origins": ["humans"]}):
        with pytest.raises(DatasetError, match="Did you mean"):
            ds.build(**filters)


def test_rejected_rows_never_become_latest(ds):
    ordinary = ds.build()
    assert ds.build(statuses=["rejected"]).info.n_rows == 1
    assert ds.release("latest").release_id == ordinary.release_id


def test_an_empty_release_is_legal_but_warns(ds):
    with pytest.warns(VidlabelWarning, match="no rows"):
        release = ds.build(kinds=["mask"])
    assert pq.read_metadata(release.table_location).num_row_groups == 1
    assert len(release.clip("a", 0, 99)) == 0


def test_errors_block_a_build(ds):
    edit_json(ds.location("videos/b/metadata.json"), width=10)
    edit_json(ds.location("vocab.json"), labels=[{"name": "bus"}])
    with pytest.raises(DatasetError, match=r"(?s)no release was built.*unknown_label"):
        ds.build()
    assert sorted(path.name for path in Path(ds.root).glob("[!.]*")) == [
        "manifest.json",
        "videos",
        "views",
        "vocab.json",
    ]


def test_reuse_says_what_the_release_lacks(ds):
    first = ds.build()
    ds.add_labels(["van"])
    with pytest.warns(VidlabelWarning, match="'van'"):
        again = ds.build()
    assert (again.info, again.class_names) == (first.info, ["car", "bus"])


def test_an_unfinished_release_is_no_release_and_is_completed(ds):
    release = ds.build()
    Path(release.location, "release.json").unlink()
    assert ds.release_ids == []
    assert ds.build().release_id == release.release_id


def test_clip_reads_only_the_row_groups_that_can_match(ds, monkeypatch):
    release, read, original = ds.build(row_group_size=2), [], pq.ParquetFile.read_row_groups

    def spy(file, groups, **options):
        read.append(groups)
        return original(file, groups, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", spy)
    assert release.clip("b", 5, 6)["start_frame"].to_pylist() == [5, 6]
    assert release.clip("a", 28, 29)["start_frame"].to_pylist() == [1]
    assert len(release.clip("b", 25, 29)) == 0
    assert read == [[3, 4], [0], []]
    assert release.clip("a", 0, 29, view_id="lane")["start_frame"].to_pylist() == [9]


@pytest.mark.parametrize("remembered", [False, True])
@pytest.mark.parametrize("name", ["annotations.parquet", "vocab.json"])
def test_an_altered_or_missing_file_is_named(ds, name, remembered, monkeypatch):
    if remembered:
        monkeypatch.setattr(compiled, "_ALWAYS_HASHED_BYTES", 0)
    path = Path(ds.build().location, name)
    path.write_bytes(path.read_bytes().replace(b"car", b"cat"))
    with pytest.raises(DatasetError, match=f"{name} has been altered"):
        ds.release()
    path.unlink()
    with pytest.raises(DatasetError, match=f"{name} is missing"):
        ds.release()


def test_the_id_vouches_for_the_table_whatever_release_json_says(ds):
    other, release = ds.build(video_ids=["a"]), ds.build()
    shutil.copytree(other.location, release.location, dirs_exist_ok=True)
    with pytest.raises(DatasetError, match=f"holds the release '{other.release_id}'"):
        ds.release()
    edit_json(Path(release.location, "release.json"), release_id=release.release_id)
    with pytest.raises(DatasetError, match=f"it is the table of '{other.release_id}'"):
        ds.release()


def test_names_cannot_lead_outside(ds):
    release = ds.build()
    for change in ({"files": {"../../vocab.json": "sha256:00"}}, {"files": {}, "extra": {"video_ids": ["../a"]}}):
        edit_json(Path(release.location, "release.json"), **change)
        with pytest.raises(DatasetError, match=r"not a plain file name|not a list of ids"):
            _ = ds.release().video_ids
    Path(ds.location("compiled/LATEST")).write_text("../../elsewhere\n")
    with pytest.raises(DatasetError, match="not a release id"):
        ds.release()
    with pytest.raises(DatasetError, match="has no release"):
        ds.release(f"../compiled/{release.release_id}")


def test_unknown_releases(ds):
    with pytest.raises(DatasetError, match="vidlabel-data build"):
        ds.release()
    release_id = ds.build().release_id
    with pytest.raises(DatasetError, match=f"Did you mean '{release_id}'"):
        ds.release(release_id[:-1])
    with pytest.raises(DatasetError, match="It is a dataset"):
        Compiled(ds.root)


def test_an_old_release_falls_back_and_warns(ds):
    release = ds.build(kinds=["marker"])
    for name in ("vocab.json", "videos.parquet"):
        Path(release.location, name).unlink()
    edit_json(Path(release.location, "release.json"), files={"annotations.parquet": release.table_hash}, extra={})
    ds.add_labels(["van"])
    with pytest.warns(VidlabelWarning, match="live labels"):
        old = Compiled(release.location)
    assert (old.class_names, old.video_ids) == (["car", "bus", "van"], ["a"])
    assert ds.release(vocab=Vocabulary(labels=[Label(name="car")])).class_names == ["car"]


def test_a_build_whose_filters_remove_every_row_leaves_latest_alone(ds):
    full = ds.build()
    with pytest.warns(VidlabelWarning, match="does not become `latest`"):
        assert ds.build(kinds=["mask"]).info.n_rows == 0
    assert ds.release("latest").release_id == full.release_id
    ds.delete_annotations(video_id=["a", "b"])
    with pytest.warns(VidlabelWarning, match="the dataset has none"):
        assert ds.build().release_id == ds.release("latest").release_id != full.release_id
