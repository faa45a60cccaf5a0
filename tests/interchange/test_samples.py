"""Real files, against what general readers measured in them."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.interchange.helpers import dataset_of, pick, rows_of
from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange import export_labels, import_labels
from vidlabel_data.spec.keypoints import Skeleton, read_keypoints, track_names

pytestmark = pytest.mark.filterwarnings("ignore::vidlabel_data.errors.VidlabelWarning")


@pytest.fixture
def labels(shared):
    return shared / "samples" / "labels"


def hdf5(*values):
    return pytest.param(*values, marks=pytest.mark.h5py)


def imported(tmp_path, path, size=(2048, 2048), **options):
    dataset = dataset_of(tmp_path, "v", size=size, frames=110_000)
    summary = import_labels(dataset, path, video="v", **options)
    assert [issue for issue in dataset.validate() if issue.level == "error"] == []
    return dataset, summary


@pytest.mark.parametrize(
    ("name", "added", "left_out", "tracks", "first_point"),
    [
        ("deeplabcut/CollectedData_Pranav.csv", 116, 0, 1, (21.521, 265.428)),
        hdf5("deeplabcut/m3v1mp4DLC_resnet50_openfieldAug20shuffle1_30000.h5", 2330, 0, 1, (77.2978, 88.8756)),
        ("deeplabcut/maudlc_testdata_v2.csv", 7, 5, 3, (0, 1)),
        ("deeplabcut/mouse_single.csv", 11, 0, 1, (508.3781, 1.4039)),
        ("deeplabcut/testDLC_csv_table_madlc.csv", 191, 3, 2, (188.547, 379.996)),
        hdf5("deeplabcut/testDLC_h5_table_madlc.h5", 197, 3, 2, (188.547, 379.996)),
        hdf5("sleap_analysis_h5/SLEAP_three-mice_Aeon_mixed-labels.analysis.h5", 1575, 0, 3, (773.1893, 1061.692)),
        hdf5("sleap_analysis_h5/centered_pair_matlab.analysis.h5", 2274, 0, 27, (201, 186)),
        hdf5("sleap_analysis_h5/centered_pair_standard.analysis.h5", 2274, 0, 27, (201, 186)),
        hdf5("sleap_analysis_h5/small_robot.000_small_robot_3_frame.analysis.h5", 3, 0, 1, (322.876, 60.3079)),
        hdf5("sleap_slp/centered_pair_predictions.slp", 2274, 0, 27, (201, 186)),
        hdf5("sleap_slp/clip.2node.slp", 3000, 0, 2, (335.25, 444.75)),
        hdf5("sleap_slp/minimal_instance.pkg.slp", 2, 0, 0, (92.6522, 202.726)),
    ],
)
def test_poses(tmp_path, labels, name, added, left_out, tracks, first_point):
    dataset, summary = imported(tmp_path, labels / name)
    rows = rows_of(dataset)
    assert (summary.rows_added, len(rows), summary.left_out.total()) == (added, added, left_out)
    assert len({row["track_id"] for row in rows} - {None}) == tracks
    firsts = [row["keypoints"][0][:2] for row in rows if row["start_frame"] == 0]
    assert pytest.approx(np.add(first_point, 0.5), abs=2e-4) in firsts


@pytest.mark.parametrize(
    ("name", "size", "added", "left_out", "first"),
    [
        ("mot/MOT17-09-FRCNN", (1920, 1080), 52, 0, (0, [260, 450, 362, 712])),  # 28 are marked "ignore"
        ("mot/TUD-Campus/gt/gt.txt", (640, 480), 359, 0, (0, [399, 182, 520, 411])),
        ("mot/TUD-Campus.tracker.txt", (640, 480), 222, 0, (0, [113.84, 274.5, 171.147, 404.55])),
        ("cvat_video/datumaro_for_video.xml", (25, 20), 2, 5, (10, [3, 4, 10, 5])),
        ("cvat_video/jaad_video_0009.xml", (1920, 1080), 153, 0, (0, [1298, 622, 1333, 705])),
        ("cvat_video/kabr_DJI_tracks.xml", (3840, 2160), 22, 0, (0, [2011, 1883, 2133, 1978])),
        ("cvat_video/traffic.xml", (1280, 720), 1740, 11, (0, [731.44, 259.31, 898.69, 683.76])),
    ],
)
def test_boxes(tmp_path, labels, name, size, added, left_out, first):
    dataset, summary = imported(tmp_path, labels / name, size)
    assert (summary.rows_added, summary.left_out.total()) == (added, left_out)
    assert pick(rows_of(dataset), "start_frame", "box")[0] == (first[0], pytest.approx(first[1]))


@pytest.mark.parametrize(
    ("name", "size", "rows", "scale", "centre"),
    [
        ("hexbug_20250129_5_id0.npz", (3008, 3000), 4999 - 244, 0.02559, (25.6976, 17.4795)),
        ("2021-03-01-ISA17150-chaud_fish437.npz", (4096, 3000), 12079 - 11435, 1, (1041.6774, 976.2258)),
    ],
)
def test_trex_centres_become_pixels(tmp_path, labels, name, size, rows, scale, centre):
    dataset, summary = imported(tmp_path, labels / "trex_npz" / name, size, cm_per_pixel=scale)
    x0, y0, x1, y1 = rows_of(dataset)[0]["box"]
    assert summary.rows_added == rows
    assert ((x0 + x1) / 2, (y0 + y1) / 2) == pytest.approx(np.divide(centre, scale) + 0.5, abs=0.01)


def test_trex_individuals_find_their_video_and_keep_their_ids(tmp_path, labels):
    dataset = dataset_of(tmp_path, "locusts-noqr_20250117_5", size=(4096, 3000), frames=2845)
    summary = import_labels(dataset, sorted(labels.glob("trex_npz/locusts*")))
    rows = rows_of(dataset)
    assert (summary.rows_added, summary.left_out.total()) == (2 * 2845 - 38, 38)
    assert [(row["track_id"], len(row["keypoints"])) for row in rows[:2]] == [(0, 7), (1, 7)]
    x0, y0, x1, y1 = rows[0]["box"]
    assert x0 < 46.2569 / 0.02619 < x1 and y0 < 13.7628 / 0.02619 < y1
    with pytest.raises(LabelFileError, match="records no scale"):
        import_labels(dataset, next(labels.glob("trex_npz/2021*")), video=dataset.video_ids[0])


@pytest.mark.parametrize(
    "name", ["boris9_aggregated_observation2.csv", "test_export_aggregated_events_test_full_1.tsv"]
)
def test_boris_events_go_to_the_right_videos(tmp_path, labels, name):
    dataset = dataset_of(tmp_path, video_test_25fps_180s=4499, video_test_25fps_360s=8999)
    summary = import_labels(dataset, labels / "boris" / name, subjects={"subject1": 4})
    first, second = (rows_of(dataset, video_id=video_id) for video_id in dataset.video_ids)
    assert (summary.rows_added, len(first), len(second)) == (18, 6, 12)
    assert pick(first, "label", "start_frame", "end_frame")[0] == ("s", 45, 203)
    assert second[0]["start_frame"] == int((227.765 - 179.96) * 25)
    assert [row["track_id"] for row in second if row.get("subject") == "subject1"] == [4, 4]


def blank_images(folder, sizes):
    for name, size in sizes:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size).save(folder / name)


@pytest.mark.parametrize(
    ("name", "images", "boxes", "masks", "count", "placed"),
    [
        ("012834_mpii_test", 1, 15, 4, 17, 142),  # four are regions to ignore
        ("test_coco", 4, 14, 14, 17, 181),
        ("test_fly", 2, 2, 0, 32, 64),
    ],
)
def test_coco(tmp_path, labels, name, images, boxes, masks, count, placed):
    path, dataset = labels / "coco_keypoints" / f"{name}.json", dataset_of(tmp_path)
    listed = json.loads(path.read_text())["images"]
    blank_images(tmp_path, [(image["file_name"], (image["width"], image["height"])) for image in listed])
    summary = import_labels(dataset, path, root=tmp_path)
    assert (len(summary.videos_added), summary.added["box"], summary.added["mask"]) == (images, boxes, masks)
    assert (read_keypoints(dataset.annotations()["extra"], count)[..., 2] > 0).sum() == placed
    assert Skeleton.of(dataset.vocab.labels[0]).symmetries
    assert [issue for issue in dataset.validate(deep=True) if issue.level == "error"] == []


def test_pose_annotations_come_back_as_mosaic_exports_them(tmp_path, labels):
    dataset = dataset_of(tmp_path, "mouse003", size=(64, 48))
    summary = import_labels(dataset, labels / "mosaic_pose" / "pose_annotations_golden.json")
    assert (summary.rows_added, summary.left_out.total(), summary.negative_frames) == (3, 1, 1)
    assert track_names(dataset.annotations()) == {"mouse003": {0: "resident", 1: "intruder"}}
    export_labels(dataset, tmp_path / "out.json", images=False)
    ours = json.loads((tmp_path / "out.json").read_text().replace("frames/mouse003/", "frames/a/"))
    assert ours.pop("info") and all(item.pop("vidlabel_id") for item in ours["annotations"])
    assert ours == json.loads((labels / "mosaic_pose" / "coco_export_golden.json").read_text())
