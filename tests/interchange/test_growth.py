"""Importing and exporting do work in proportion to the files, videos and tracks."""

import fnmatch

import numpy as np
import pytest

from tests.growth import assert_linear, calls_within, clips, summed
from tests.interchange.helpers import dataset_of, pick, rows_of, write
from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange import export_labels, import_labels
from vidlabel_data.interchange.footage.video_names import VideoNames, name_parts
from vidlabel_data.interchange.merging import earlier_imports, merger
from vidlabel_data.interchange.merging.track_ids import free_shift
from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.store import Dataset, Transaction


def files_beside_namesakes(folder, n):
    dataset, paths = Dataset.create(folder / "data"), clips(folder, n, "day{:03}/video.mp4")
    dataset.add_videos(paths)
    files = [write(path.with_suffix(".txt"), "1,1,2,2,5,5,1,1,1\n") for path in paths]

    def step():
        assert import_labels(dataset, files, dry_run=True).videos == dataset.video_ids

    return step


def a_list_for_each_video(folder, n):
    dataset = Dataset.create(folder / "data")
    files = [write(path.with_suffix(".csv"), f"{path.name},a\n") for path in clips(folder, n)]
    return lambda: import_labels(dataset, files, dry_run=True)


@pytest.mark.parametrize("scene", [files_beside_namesakes, a_list_for_each_video])
def test_a_file_is_not_compared_with_every_video(scene, tmp_path):
    assert_linear(scene, calls_within("video_names"), 5, tmp_path)


@pytest.mark.parametrize(
    ("name", "closest"),
    [
        ("v.mp4", ["a", "b", "c"]),
        ("else/top/v.mp4", ["a", "b"]),
        (r"D:\two\TOP\v.avi", ["b"]),
        ("side/v", ["c"]),
        ("copies/v", ["a"]),
        ("w.mp4", []),
    ],
)
def test_namesakes_are_told_apart_by_their_nearest_folders(name, closest):
    def video(video_id, *uris):
        facts = {"frame_count": 1, "fps": {"num": 1, "den": 1}, "width": 2, "height": 2}
        return VideoMetadata(video_id=video_id, sources=[{"uri": uri} for uri in uris], **facts)

    names = VideoNames([video("c", "/one/side/v.mp4"), video("a", "/one/top/v.mp4")])
    assert names.closest("v", ("top",)) == ["a"]
    names.add(video("b", "/two/top/v.mp4"))
    names.add(video("a", "/one/top/v.mp4", "/copies/v.mp4"))
    assert names.closest(name_parts(name)[0], name_parts(name)[1:]) == closest


def track_files(folder, n, left=2):
    return [write(folder / f"animal{i}.txt", f"1,{i},{left + 6 * i},2,5,5,1,1,1\n") for i in range(n)]


@pytest.mark.parametrize("replace", [False, True])
def test_many_files_of_one_video_parse_its_rows_once(replace, tmp_path, monkeypatch):
    dataset = dataset_of(tmp_path, "v")
    if replace:
        import_labels(dataset, track_files(tmp_path, 4), video="v")
    files = track_files(tmp_path, 4, left=100)
    assert (
        summed(monkeypatch, earlier_imports, "read_field")(
            lambda: import_labels(dataset, files, video="v", replace=replace)
        )
        == 1
    )
    assert [row["x0"] for row in rows_of(dataset)] == [100, 106, 112, 118]


@pytest.mark.parametrize("replace", [False, True])
def test_a_copy_among_the_files_of_one_import_counts_once(replace, tmp_path):
    dataset, files = dataset_of(tmp_path, "v"), track_files(tmp_path, 3)
    import_labels(dataset, [*files, write(tmp_path / "copy.txt", files[2].read_text())], video="v", replace=replace)
    sources = [row["source"].partition("#")[0] for row in rows_of(dataset)]
    assert sources == ["animal0.txt", "animal1.txt", "copy.txt" if replace else "animal2.txt"]


def test_a_view_of_many_files_is_written_once(tmp_path, monkeypatch):
    dataset, files = dataset_of(tmp_path, "v"), []
    for frame in (0, 1, 2, 7):
        images = [{"id": 1, "file_name": "x.png", "frame_num": frame}]
        boxes = [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4]}]
        coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "a"}]}
        files.append(write(tmp_path / f"{frame}.json", coco))
    assert summed(monkeypatch, Transaction, "add_view")(lambda: import_labels(dataset, files, video="v")) == 1
    assert dataset.views()["v.labelled"].windows == [(0, 2), (7, 7)]


def test_more_videos_than_are_merged_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(merger, "_VIDEOS_AT_ONCE", 2)
    dataset, paths = Dataset.create(tmp_path / "data"), clips(tmp_path, 5)
    for label, replaced in (("old", 0), ("new", 5)):
        listed = write(tmp_path / "list.csv", "".join(f"{path},{label}{i}\n" for i, path in enumerate(paths)))
        assert import_labels(dataset, listed, replace=True).replaced == replaced
    assert [(x["video_id"], x["label"]) for x in rows_of(dataset)] == [(f"clip{i:03}", f"new{i}") for i in range(5)]


def test_tracks_move_to_the_first_gap_that_holds_them():
    assert free_shift(np.array([0, 1]), np.array([0, 2, 4, 7])) == 5


def test_named_tracks_are_not_sought_among_all_names(tmp_path):
    def scene(folder, n):
        dataset = dataset_of(folder, "v")
        dataset.add_labels(["a"])
        row = {"label": "a", "start_frame": 0, "box": (1, 1, 5, 5), "origin": "human"}
        names = [{"track_id": i, "extra": {"vidlabel_data": {"name": f"fish{i}"}}} for i in range(n)]
        dataset.add_annotations([row | name for name in names], "v")

        def step():
            revision = export_labels(dataset, folder / "out", images=False).path
            assert import_labels(dataset_of(folder / "other", "v"), revision, dry_run=True).rows_added == n

        return step

    assert_linear(scene, calls_within("pose_"), 40, tmp_path, most=4.2)


def test_a_glob_for_each_video_is_not_tried_on_all(tmp_path, monkeypatch):
    dataset = dataset_of(tmp_path, *(ids := [f"v{number}" for number in range(8)]))

    def export():
        with pytest.raises(LabelFileError, match="no boxes"):
            export_labels(dataset, tmp_path / "out.json", videos=[f"{x}*" for x in ids])

    assert summed(monkeypatch, fnmatch, "fnmatchcase")(export) == 8


def test_a_long_file_goes_in_parts_to_the_same_rows_in_frame_order(tmp_path, monkeypatch):
    lines = [f"{frame},{track},{frame + track},5,20,20,1,1,0.{frame}" for track in (1, 2, 3) for frame in range(1, 61)]
    path = write(tmp_path / "v.txt", "\n".join(lines))
    whole = dataset_of(tmp_path / "whole", "v")
    import_labels(whole, path)
    for name, count in {
        "reading._OBJECTS_AT_ONCE": 60,
        "merging.merger._ROWS_AT_ONCE": 25,
        "merging.same_rows._ROWS_AT_ONCE": 25,
    }.items():
        monkeypatch.setattr(f"vidlabel_data.interchange.{name}", count)
    monkeypatch.setattr("vidlabel_data.store.held_rows._LONG_CHUNK", 5)
    monkeypatch.setattr("vidlabel_data.store.parquet.ROW_GROUP_SIZE", 40)
    parts = dataset_of(tmp_path / "parts", "v")
    assert import_labels(parts, path).rows_added == 180
    keys = ("start_frame", "track_id", "box", "extra")
    assert pick(rows_of(parts), *keys) == pick(rows_of(whole), *keys)
    order = pick(parts.annotations().to_pylist(), "start_frame", "annotation_id")
    assert order == sorted(order)
