"""rename-label, remove-video and diff: what they change, and that no release or lock notices."""

import json
import shutil
import warnings
from pathlib import Path

import pytest

import vidlabel_data as vd
from tests.released.stored_files import DATASET, STORED, assert_holds, recorded
from tests.released.test_config import SPLITS, beginning
from tests.store.datasets import box, files_in
from tests.store.test_nothing_is_lost import killed_copies
from vidlabel_data.cli import main
from vidlabel_data.spec.documents import Label
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.labelled import Labelled
from vidlabel_data.spec.view import View


def served(dataset, release, **options):
    samples = vd.FrameDataset(dataset.root, release=release, **options)
    return [
        (x["video_id"], int(x["frame_index"]), [samples.class_names[n] for n in x["labels"]], int(x["image"].sum()))
        for x in map(samples.__getitem__, range(len(samples)))
    ]


def labels_of(dataset):
    return sorted(dataset.annotations()["label"].to_pylist())


@pytest.fixture
def full(ds):
    ds.add_annotations([box(1), box(2, label="bus")], "a")
    ds.add_annotations([box(3), box(4, label="bus")], "b")
    ds.add_view(View(view_id="cars", video_id="a", allowed_labels=["car"]))
    ds.mark_labelled("a", range(5))
    return ds


def test_a_renamed_label_keeps_its_index_its_rows_and_its_negatives(full):
    ids = full.annotations()["annotation_id"]
    full.add_labels([Label(name="taxi", parent="car")])
    done = full.rename_label("car", "auto")
    assert (done.rows, done.views, done.is_merge) == (2, ["a.labelled", "cars"], False)
    assert [(x.name, x.parent) for x in full.vocab.labels] == [("auto", None), ("bus", None), ("taxi", "auto")]
    assert full.annotations()["annotation_id"] == ids
    assert full.validate() == []
    found = served(full, full.build().release_id, views=["a.labelled"], labels=["auto"])
    assert [(frame, names) for _, frame, names, _ in found] == [(0, []), (1, ["auto"]), (2, []), (3, []), (4, [])]


@pytest.mark.parametrize(("keep", "frames"), [(False, [0, 1, 2, 3, 4, 12]), (True, [0, 1, 2, 3, 4, 10, 11, 12, 13])])
def test_after_a_merge_a_true_negative_was_searched_for_both(full, keep, frames):
    full.mark_labelled("a", [(10, 12)], "car")
    full.mark_labelled("a", [(12, 13)], "bus")
    with warnings.catch_warnings(record=True, action="always") as said:
        done = full.rename_label("car", "bus", keep_negatives=keep)
    assert ["--keep-negatives" in str(x.message) for x in said] == [True] * (not keep)
    assert (done.renumbered, full.vocab.names, labels_of(full)) == (["bus"], ["bus"], ["bus"] * 4)
    with warnings.catch_warnings(action="ignore"):
        assert [x[1] for x in served(full, full.build().release_id, views=["a.labelled"])] == frames


def test_a_search_for_objects_alone_stays_one(ds):
    labelled = Labelled()
    labelled.mark(["car"], [(0, 4)], "objects", "file.csv")
    ds.add_view(labelled.as_view("a"))
    ds.rename_label("car", "auto")
    [mark] = Labelled.of(ds.find_view("a.labelled")).marked
    assert (mark.labels, mark.sort, mark.file) == (["auto"], "objects", "file.csv")


def test_a_merge_into_a_descendant_makes_no_cycle(ds):
    ds.add_labels([Label(name="van", parent="car"), Label(name="minivan", parent="van")])
    ds.rename_label("car", "minivan")
    assert [(x.name, x.parent) for x in ds.vocab.labels] == [("bus", None), ("van", "minivan"), ("minivan", None)]


def test_a_merge_passes_a_skeleton_on_but_does_not_mix_two(ds):
    ds.add_labels([Skeleton.named(["head", "tail"]).on("fly"), Skeleton.named(["tail", "head"]).on("bee")])
    with pytest.raises(vd.DatasetError, match="cannot be one label"):
        ds.rename_label("fly", "bee")
    ds.rename_label("fly", "car")
    assert Skeleton.of(ds.vocab.labels[0]).names == ("head", "tail")


def test_refusals_and_dry_runs_write_nothing(full):
    full.build()
    before = files_in(full)
    for call, said in [
        (lambda: full.rename_label("cra", "van"), "Unknown label 'cra'.*car"),
        (lambda: full.rename_label("car", "car"), "already"),
        (lambda: full.rename_label("car", " "), "cannot be named"),
        (lambda: full.remove_video(["a", "../b"]), "has no video"),
        (lambda: full.remove_video([]), "which videos"),
    ]:
        with pytest.raises(vd.DatasetError, match=said):
            call()
    assert full.rename_label("car", "van", dry_run=True).rows == full.remove_video("a", dry_run=True).rows == 2
    assert files_in(full) == before


def test_a_removed_video_leaves_only_its_file(full, two_videos):
    done = full.remove_video("a")
    assert (done.rows, done.views) == (2, ["a.labelled", "cars", "lane"])
    assert (full.video_ids, full.views(), full.validate()) == (["b"], {}, [])
    assert two_videos[0].exists()
    assert not Path(full.root, "compiled").exists()


@pytest.mark.parametrize("options", [{}, {"views": ["*"]}, {"views": ["cars"]}, {"fraction": (0, 1)}], ids=str)
def test_a_release_loads_as_it_did(full, two_videos, options):
    release = full.build().release_id
    before = served(full, release, **options)
    full.rename_label("car", "auto")
    assert served(full, release, **options) == before
    full.remove_video("a")
    assert served(full, release, **options) == before
    full.add_video(two_videos[1], "a")  # other footage under the old id
    full.add_view(View(view_id="new", video_id="a"))
    full.rename_label("bus", "auto")
    assert served(full, release, **options) == before
    full.remove_video("a")
    assert served(full, release, **options) == before


def test_a_release_can_be_pinned_after_its_video_was_removed(full, tmp_path):
    (tmp_path / "run.yaml").write_text(f"dataset: dataset\nrelease: {full.build().release_id}\nviews: [cars]\n")
    full.remove_video("a")
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["pin", str(tmp_path / "run.yaml")])
    with warnings.catch_warnings(action="error"):
        assert vd.load_config(tmp_path / "run.yaml").dataset()[1]["boxes"].tolist() == [[4, 6, 20, 30]]


def test_the_first_releases_lock_runs_as_it_did(tmp_path):
    shutil.copytree(DATASET, tmp_path / "dataset")
    for name in ("run.yaml", "run.lock"):
        shutil.copy(STORED / name, tmp_path)
    dataset = vd.Dataset.open(tmp_path / "dataset")
    unpinned = served(dataset, "latest", views=["*"])
    dataset.rename_label("car", "auto")
    dataset.remove_video(dataset.video_ids)
    assert all(dataset.release(x).videos for x in dataset.release_ids)
    assert served(dataset, "latest", views=["*"]) == unpinned
    for split in SPLITS:
        with pytest.warns(vd.VidlabelWarning, match=r"\('the vocabulary'\); using the lock"):
            assert_holds(beginning(tmp_path, split), recorded("config")[split])


def test_a_release_without_a_vocabulary_gets_that_of_its_day(full):
    release = full.build()
    Path(release.location, "vocab.json").unlink()
    info = json.loads(Path(release.location, "release.json").read_text())
    del info["files"]["vocab.json"]
    Path(release.location, "release.json").write_text(json.dumps(info))
    full.rename_label("car", "auto")
    assert full.release().class_names == ["car", "bus"]


@pytest.mark.parametrize(
    ("work", "after"),
    [
        (lambda ds: ds.rename_label("car", "auto"), (("a", "b"), ("auto", "auto", "bus", "bus"))),
        (lambda ds: ds.remove_video("a"), (("b",), ("bus", "car"))),
    ],
    ids=["rename", "remove"],
)
def test_killed_upkeep_is_whole_or_absent(full, tmp_path, work, after):
    release = full.build().release_id
    before, outcomes = served(full, release, views=["cars"]), set()
    for copy in killed_copies(full, tmp_path, work):
        assert served(copy, release, views=["cars"]) == before
        copy.add_labels(["van"])  # the next write completes or discards it
        assert copy.validate() == []
        outcomes.add((tuple(copy.video_ids), tuple(labels_of(copy))))
    assert outcomes == {(("a", "b"), ("bus", "bus", "car", "car")), after}


def test_diff(full, capsys):
    first = full.build().release_id
    assert not full.diff(first, first)
    full.remove_video("b")
    full.set_status("approved", video_id="a", label="bus")
    full.add_labels(["van"])
    full.add_annotations([box(7, label="van")], "a")
    full.rename_label("car", "van", keep_negatives=True)
    full.set_video_extra("a", {"site": "north"})
    second = full.build().release_id
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["diff", full.root, first, second, "--json"])
    assert json.loads(capsys.readouterr().out) == {
        "first": first,
        "second": second,
        "rows_added": {"van": 1},
        "origins_added": {"human unreviewed": 1},
        "rows_removed": {"car": 1, "bus": 1},
        "rows_changed": 2,
        "columns_changed": {"label": 1, "status": 1},
        "videos_with_other_rows": ["a", "b"],
        "labels_added": ["van"],
        "labels_removed": ["car"],
        "labels_changed": [],
        "labels_moved": {"bus": [1, 0]},
        "videos_added": [],
        "videos_removed": ["b"],
        "videos_changed": ["a"],
        "views_changed": ["a.labelled", "cars"],
    }
    assert "rows changed: 2 (1 label, 1 status)" in str(full.diff(first))


def test_diff_takes_the_last_two_releases_and_tells_predictions_apart(ds):
    ds.add_annotations([box(0)], "a")
    ds.build()
    with pytest.raises(vd.DatasetError, match="No release was built before"):
        ds.diff()
    for frame in (1, 2, 3):
        before = ds.release().release_id
        ds.add_annotations([box(frame, origin="model")] * frame + [box(frame, status="approved")], "a")
        ds.build()
        assert ds.diff().first == before
    assert "rows added: 4 (4 car)\n  3 model unreviewed, 1 human approved\n" in str(ds.diff())


def test_diff_sees_a_moved_keypoint_and_an_empty_release(ds):
    empty = ds.build().release_id
    ds.add_annotations([box(annotation_id=5, keypoints=[[1, 2, 2]])], "a")
    first = ds.build().release_id
    ds.delete_annotations(annotation_id=5)
    ds.add_annotations([box(annotation_id=5, keypoints=[[1, 3, 2]], track_id=0)], "a")
    assert ds.diff(first, ds.build().release_id).columns_changed == {"extra": 1, "track_id": 1}
    assert ds.diff(empty, first).rows_added == {"car": 1}
