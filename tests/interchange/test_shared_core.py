"""What all readers rely on: rows that keep their own values, sizes that are checked, and work that does not repeat."""

import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.growth import summed
from tests.interchange.helpers import dataset_of, pick, rows_of, write
from vidlabel_data.errors import LabelFileError, VidlabelWarning
from vidlabel_data.interchange import import_labels
from vidlabel_data.interchange.format import LabelFile
from vidlabel_data.interchange.formats.editors.label_studio import media
from vidlabel_data.interchange.merging.same_rows import Geometry
from vidlabel_data.interchange.registry import format_of
from vidlabel_data.spec.masks import decode_mask_crop
from vidlabel_data.store.folder import Folder


def coco(path, annotations, categories=({"id": 1, "name": "a"},), **image):
    images = [{"id": 1, "file_name": "x.png", "frame_num": 0} | image]
    listed = [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 40, 40]} | x for x in annotations]
    return write(path, {"images": images, "annotations": listed, "categories": list(categories)})


def cvat(path, body, last=99):
    meta = f"<meta><task><start_frame>0</start_frame><stop_frame>{last}</stop_frame></task></meta>"
    return write(path, f"<annotations><version>1.1</version>{meta}{body}</annotations>")


def test_an_object_without_keypoints_takes_none_of_a_shorter_skeleton(tmp_path):
    categories = [{"id": 1, "name": "a", "keypoints": list("pqr")}, {"id": 2, "name": "b", "keypoints": ["s"]}]
    path = coco(tmp_path / "v.json", [{}, {"category_id": 2, "keypoints": [5, 6, 2]}], categories)
    import_labels(dataset := dataset_of(tmp_path, "v"), path, video="v")
    assert pick(rows_of(dataset), "label", "keypoints") == [("a", [[0, 0, 0]] * 3), ("b", [[5, 6, 2]])]


def test_a_mask_that_a_scale_shrinks_to_nothing_is_counted(tmp_path):
    speck = {"segmentation": [[0, 0, 1, 0, 1, 1, 0, 1]]}
    path = coco(tmp_path / "v.json", [speck], width=2560, height=1920)
    summary = import_labels(dataset := dataset_of(tmp_path, "v"), path, video="v", scale=0.25)
    assert pick(rows_of(dataset), "kind") == [("box",)] and summary.left_out.total() == 1


def test_people_with_negative_ids_keep_their_own_actions(tmp_path):
    path = write(tmp_path / "ava.csv", "v,1,0.1,0.1,0.2,0.2,1,-2\nv,1,0.5,0.5,0.6,0.6,2,-2\n")
    import_labels(dataset := dataset_of(tmp_path, "v"), path)
    assert pick(rows_of(dataset), "track_id", "label") == [(0, "person"), (0, "1"), (1, "person"), (1, "2")]


def test_a_polygon_may_reach_far_past_a_corner(tmp_path):
    shape = '<polygon frame="0" points="-500,-500;2,-500;2,2;-500,2" outside="0"/>'
    path = cvat(tmp_path / "v.xml", f'<track id="0" label="a">{shape}</track>', last=0)
    import_labels(dataset := dataset_of(tmp_path, "v", frames=1), path)
    header, pixels = decode_mask_crop(rows_of(dataset, kind="mask")[0]["mask"])
    assert header.box == (0, 0, 2, 2) and pixels.all()


@pytest.mark.parametrize("counts", ["nc: 1000000", "nc: 1000\nkpt_shape: [100000, 3]"])
def test_a_few_bytes_of_yaml_cannot_ask_for_millions_of_names(tmp_path, counts):
    write(tmp_path / "images/a.png", "")
    write(tmp_path / "labels/a.txt", "")
    with pytest.raises(LabelFileError, match="over the limit of 100,000 names"):
        import_labels(dataset_of(tmp_path), write(tmp_path / "data.yaml", f"train: images\n{counts}\n"))


def test_interpolated_points_are_counted_before_they_are_made(tmp_path, monkeypatch):
    monkeypatch.setattr("vidlabel_data.limits.total_memory", lambda: 2**26)
    points = ";".join(f"{x},{x % 2}" for x in range(600))
    shapes = "".join(f'<polygon frame="{frame}" points="{points}" keyframe="1"/>' for frame in (0, 9999))
    path = cvat(tmp_path / "v.xml", f'<track id="0" label="a">{shapes}</track>', last=9999)
    with pytest.raises(LabelFileError, match="interpolated shapes would take"):
        import_labels(dataset_of(tmp_path, "v", frames=10_000), path)


def test_a_member_that_is_no_array_counts_towards_an_archives_size(tmp_path, monkeypatch):
    monkeypatch.setattr("vidlabel_data.limits.total_memory", lambda: 2**26)
    np.savez(path := tmp_path / "v_id0.npz", **{"X#wcentroid": [1.0], "Y#wcentroid": [1.0]})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("cm_per_pixel", bytes(2**26 + 1))
    with pytest.raises(LabelFileError, match="its arrays would take"):
        import_labels(dataset_of(tmp_path, "v"), path)


def test_a_flat_folder_is_recognised_without_opening_each_file(tmp_path, monkeypatch):
    for frame in range(1, 401):
        write(tmp_path / f"labels/v_{frame}.txt", "0 .5 .5 .1 .1\n")
    assert format_of(LabelFile(tmp_path / "labels")).name == "ultralytics_labels"
    assert summed(monkeypatch, Path, "open")(lambda: format_of(LabelFile(tmp_path / "labels"))) < 10


@pytest.mark.parametrize(("owner", "name", "calls"), [(Folder, "rows", 1), (Geometry, "equals", 5)])
def test_unchanged_files_of_an_old_video_are_not_compared_in_pairs(tmp_path, monkeypatch, owner, name, calls):
    dataset = dataset_of(tmp_path, "v")
    files = [write(tmp_path / f"{at}.txt", f"1,{at},{6 * at},2,5,5,1,-1,-1\n") for at in range(5)]
    with monkeypatch.context() as old:
        old.setattr("vidlabel_data.interchange.merging.merger.digest_of", lambda rows: f"{rows['x0'][0].as_py():10}")
        import_labels(dataset, files, video="v")

    def again():
        with warnings.catch_warnings(action="ignore"):
            assert import_labels(dataset, files, video="v").left_out == {"already imported": 5}

    assert summed(monkeypatch, owner, name)(again) == calls


@pytest.mark.parametrize("key", ["image_id", "category_id"])
def test_an_id_is_quoted_in_a_message(tmp_path, key):
    with pytest.raises(LabelFileError) as caught:
        import_labels(dataset_of(tmp_path, "v"), coco(tmp_path / "v.json", [{key: "\x1b[2J\nok"}]), video="v")
    assert str(caught.value).isprintable()


def test_a_file_for_each_task_lists_the_media_once(tmp_path, monkeypatch):
    choice = {"type": "choices", "from_name": "c", "to_name": "video", "value": {"choices": ["a"]}}
    tasks = [{"result": [choice], "task": {"data": {"video": f"{at}.mp4"}}} for at in range(3)]
    files = [write(tmp_path / f"tasks/{at}.json", task) for at, task in enumerate(tasks)]
    dataset, root = dataset_of(tmp_path, "0", "1", "2"), tmp_path / "tasks"
    assert summed(monkeypatch, media._Folder, "_listed")(lambda: import_labels(dataset, files, root=root)) == 1
    assert pick(rows_of(dataset), "video_id", "label") == [("0", "a"), ("1", "a"), ("2", "a")]


def test_kinetics_and_activitynet_agree_on_a_time_that_is_a_millisecond_early(tmp_path):
    kinetics = write(tmp_path / "k.csv", "label,youtube_id,time_start,time_end\na,abcdefghijk,1,2\n")
    segments = {"abcdefghijk": {"annotations": [{"segment": [1, 2], "label": "a"}]}}
    for path in (kinetics, write(tmp_path / "a.json", {"database": segments})):
        import_labels(dataset := dataset_of(tmp_path / path.stem, "abcdefghijk"), path, time_offset=-0.001)
        assert pick(rows_of(dataset), "start_frame", "end_frame") == [(25, 49)]


def test_a_damaged_folder_of_a_named_video_is_skipped(tmp_path):
    damaged = write(tmp_path / "frames/w/1.png", "no picture").parent
    segments = {name: {"annotations": [{"segment": [1, 2], "label": "a"}]} for name in "vw"}
    path = write(tmp_path / "a.json", {"database": segments})
    with pytest.warns(VidlabelWarning, match="left out"):
        summary = import_labels(dataset_of(tmp_path, "v"), path, fps=25, skip_unreadable=True)
    assert (summary.rows_added, summary.skipped_videos) == (1, {str(damaged): "damaged"})
