"""No edit does work that grows faster than what it is given."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from tests.growth import assert_linear, calls_within, clips, summed
from tests.interchange.helpers import dataset_of
from tests.store.datasets import box, edit_json
from vidlabel_data.errors import DatasetError
from vidlabel_data.spec.documents import Manifest
from vidlabel_data.spec.view import View
from vidlabel_data.store import Dataset, row_edits
from vidlabel_data.store.validation import dataset as validation


def listed(folder, n):
    dataset = dataset_of(folder, *(ids := [f"v{number:03}" for number in range(n)]))
    dataset.add_labels(["car"])
    return dataset, ids


def in_dry_run(dataset, edit, items):
    def step():
        with dataset.transaction(dry_run=True) as change:
            for item in items:
                edit(change, item)

    return step


class Id(str):
    """Its hashing and comparing are calls, which can be counted."""

    def __hash__(self):
        return super().__hash__()

    def __eq__(self, other):
        return super().__eq__(other)

    def __lt__(self, other):
        return super().__lt__(other)


def videos_one_by_one(folder, n):
    paths = clips(folder, n)
    return in_dry_run(Dataset.create(folder / "data"), lambda change, x: change.add_video(x, Id(x.stem)), paths)


def views_one_by_one(folder, n):
    views = [View(view_id="x", video_id="v000").model_copy(update={"view_id": Id(f"t{i:03}")}) for i in range(n)]
    return in_dry_run(listed(folder, 1)[0], lambda change, view: change.add_view(view), views)


@pytest.mark.parametrize("scene", [videos_one_by_one, views_one_by_one])
def test_an_id_is_not_compared_with_all_the_others(scene, tmp_path):
    assert_linear(scene, calls_within("test_growth"), 10, tmp_path)


@pytest.mark.parametrize(
    "use",
    [
        lambda dataset, video_id: dataset.add_annotations([box()], video_id),
        lambda dataset, video_id: dataset.annotations(video_id=video_id),
        lambda dataset, video_id: dataset.delete_annotations(video_id=video_id),
    ],
    ids=["add", "read", "delete"],
)
def test_a_call_for_each_video_reads_the_manifest_once(use, tmp_path, monkeypatch):
    dataset, ids = listed(tmp_path, 6)
    assert summed(monkeypatch, Manifest, "from_json")(lambda: [use(dataset, x) for x in ids]) <= 1


def test_the_remembered_manifest_follows_other_writers(tmp_path):
    dataset, _ = listed(tmp_path, 2)
    dataset.check_listed("v001")
    edit_json(dataset.location("manifest.json"), videos=["v000", "new"])
    dataset.check_listed("new")
    with pytest.raises(DatasetError, match="has no video 'v001'"):
        dataset.add_annotations([box()], "v001")


def test_given_ids_are_not_sought_in_every_video(tmp_path, monkeypatch):
    def scene(folder, n):
        dataset, ids = listed(folder, n)
        return in_dry_run(dataset, lambda change, i: change.add_annotations([box(annotation_id=i)], ids[i]), range(n))

    assert_linear(scene, summed(monkeypatch, row_edits.RowEdits, "_ids_in"), 6, tmp_path)


def test_given_ids_are_refused_just_while_they_are_in_use(tmp_path):
    dataset, ids = listed(tmp_path, 3)
    dataset.add_annotations([box(annotation_id=100)], ids[2])
    with dataset.transaction() as change:
        for number in range(9):
            change.add_annotations([box(annotation_id=number)], ids[number % 2])
        (drawn,) = change.add_annotations([box()], ids[1])
        for taken in (0, 3, 8, 100, drawn):
            with pytest.raises(DatasetError, match=f"ids {taken} are already in use"):
                change.add_annotations([box(annotation_id=50), box(annotation_id=taken)], ids[0])
        change.delete_annotations(annotation_id=[3, 100])
        change.add_annotations([box(annotation_id=x) for x in (3, 100, 50)], ids[0])
    assert (len(dataset.annotations()), dataset.validate()) == (12, [])


def test_a_long_filter_is_not_hashed_for_each_video(tmp_path, monkeypatch):
    def scene(folder, n):
        dataset, ids = listed(folder, n)
        wanted = [*dataset.add_annotations([box(video_id=x) for x in ids]), *range(40 * n)]

        def approve(change, _):
            assert change.set_status("approved", annotation_id=wanted[1:]) == n - 1

        return in_dry_run(dataset, approve, [None])

    assert_linear(scene, summed(monkeypatch, pc, "is_in", lambda _, values: len(values)), 6, tmp_path)


@pytest.mark.parametrize(
    "edit",
    [
        lambda change, name: change.add_view(View(view_id=name, video_id="v000", name="new"), replace=True),
        lambda change, name: change.delete_view(f"{name}-empty"),
    ],
    ids=["replace", "delete"],
)
def test_changing_many_views_reads_their_videos_rows_once(edit, tmp_path, monkeypatch):
    dataset, names = listed(tmp_path, 1)[0], [f"well{number}" for number in range(4)]
    with dataset.transaction() as change:
        for name in (*names, *(f"{x}-empty" for x in names)):
            change.add_view(View(view_id=name, video_id="v000"))
        change.add_annotations([box(view_id=name) for name in names])
    assert summed(monkeypatch, row_edits.RowEdits, "rows")(in_dry_run(dataset, edit, names)) == 1


def test_a_view_is_kept_by_rows_that_came_in_the_same_transaction(ds):
    with ds.transaction() as change:
        change.add_view(View(view_id="lane", video_id="a"), replace=True)
        change.add_annotations([box(view_id="lane")])
        with pytest.raises(DatasetError, match="1 rows are tagged"):
            change.delete_view("lane")


def test_track_by_track_only_the_rows_of_that_track_are_checked_again(tmp_path, monkeypatch):
    dataset, _ = listed(tmp_path, 1)
    with dataset.transaction() as change:

        def add():
            for track in range(16):
                change.add_annotations([box(frame, track_id=track) for frame in range(70)], "v000")

        assert summed(monkeypatch, row_edits, "check_rows", lambda rows, *_, **__: len(rows.table))(add) == 16 * 70
        assert change.rows("v000")["track_id"].num_chunks <= 4
        assert change.rows("v000")["track_id"].to_pylist() == [track for track in range(16) for _ in range(70)]
        with pytest.raises(DatasetError, match="duplicate_track_in_frame"):
            change.add_annotations([box(69, track_id=3)], "v000")


def test_the_few_rows_of_many_videos_are_checked_together(tmp_path, monkeypatch):
    dataset, ids = listed(tmp_path, 5)
    rows = [box(video_id=x, track_id=0) for x in ids]  # the same track in another video is another track
    assert summed(monkeypatch, row_edits, "check_rows")(lambda: dataset.add_annotations(rows)) == 0
    assert summed(monkeypatch, validation, "check_rows")(dataset.validate) == 0


@pytest.mark.parametrize(
    ("change", "code"),
    [({"frame_count": 5}, "frame_out_of_range"), ({"width": 10}, "box_outside_frame"), ({"frame_count": 0}, None)],
)
def test_videos_that_are_checked_together_keep_their_own_length_and_size(change, code, tmp_path):
    dataset, ids = listed(tmp_path, 3)
    dataset.add_annotations([box(5, video_id=x) for x in ids])
    edit_json(dataset.location("videos/v001/metadata.json"), **change)
    assert [(x.code, x.message[:12]) for x in dataset.validate()] == ([(code, "video 'v001'")] if code else [])


def test_rows_of_many_videos_keep_their_ids_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr("vidlabel_data.store.validation.pooled._VIDEOS_AT_ONCE", 2)
    dataset, ids = listed(tmp_path, 5)
    drawn = dataset.add_annotations([box(frame, video_id=ids[3 * frame % 5]) for frame in range(12)])
    stored = {x["annotation_id"]: (x["start_frame"], x["video_id"]) for x in dataset.annotations().to_pylist()}
    assert [stored[x] for x in drawn] == [(frame, ids[3 * frame % 5]) for frame in range(12)]


def test_short_tables_wait_as_single_buffers(tmp_path):
    dataset, ids = listed(tmp_path, 3)
    with dataset.transaction(dry_run=True) as change:
        change.add_annotations([box(video_id=x) for x in ids])
        assert all(isinstance(held, pa.Buffer) and held.size < 2000 for held in change._tables.values())


def test_a_new_video_moves_into_place_with_one_rename(ds, tmp_path, monkeypatch):
    paths = clips(tmp_path, 5)
    into_dataset = summed(monkeypatch, os, "replace", lambda _, target: Path(target).is_relative_to(ds.root))
    assert into_dataset(lambda: ds.add_videos(paths)) == 5 + 1  # and the manifest


@pytest.mark.parametrize("odd", ["", "..", "a/b", "é", 3])
def test_one_bad_id_among_a_manifests_many_is_named(odd):
    with pytest.raises(DatasetError, match=r"'videos\.1'"):
        Manifest(videos=["a", odd, "b"])
