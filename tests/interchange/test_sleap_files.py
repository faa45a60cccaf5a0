"""SLEAP's files, as sleap-io writes them."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.interchange.helpers import dataset_of, pick, rows_of
from vidlabel_data.errors import LabelFileError, VidlabelWarning
from vidlabel_data.interchange import import_labels
from vidlabel_data.interchange.formats.poses import pieces
from vidlabel_data.spec.masks import decode_mask

pytestmark = [pytest.mark.h5py, pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")]
NODES = ["head", "thorax", "tail"]
POSE = np.array([[6.0, 5.0], [14.0, 12.0], [25.0, 9.0]])
BOTH_KINDS = pytest.mark.parametrize("name", ["p.slp", "p.analysis.h5"])


@pytest.fixture
def dataset(tmp_path):
    return dataset_of(tmp_path, "trial", "other", size=(128, 64), frames=9)


def points(dataset):
    return np.array([row["keypoints"] for row in rows_of(dataset)])[..., :2]


def recorded(sio, name="trial.mp4", count=9, size=(128, 64), **more):
    return sio.Video(name, backend_metadata={"shape": (count, size[1], size[0], 3)}, open_backend=False, **more)


def project(sio, video, frames=(2,)):
    skeleton = sio.Skeleton(NODES)
    return sio.Labels([sio.LabeledFrame(video, n, [sio.Instance.from_numpy(POSE, skeleton)]) for n in frames])


def saved(sio, labels, path):
    (sio.save_slp if path.suffix == ".slp" else sio.save_analysis_h5)(labels, str(path))
    return path


@BOTH_KINDS
def test_the_videos_size_and_length_are_checked(tmp_path, dataset, sio, name):
    with pytest.raises(LabelFileError, match="64x32"):
        import_labels(dataset, saved(sio, project(sio, recorded(sio, size=(64, 32))), tmp_path / name))
    with pytest.warns(VidlabelWarning, match="37 frames"):
        import_labels(dataset, saved(sio, project(sio, recorded(sio, count=37)), tmp_path / name))
    assert np.allclose(points(dataset), POSE + 0.5)


@BOTH_KINDS
@pytest.mark.parametrize(
    ("of_points", "scores", "expected"),
    [(0.5, (0.25, 1.01), [0.5, 0.5]), (np.nan, (0.25, 1.01), [0.25, 1]), (np.nan, (0.25, 2.7), [None, None])],
)
def test_confidence_is_the_points_mean_else_a_score_that_is_no_sum(
    tmp_path, dataset, sio, name, of_points, scores, expected
):
    skeleton, video, track = sio.Skeleton(NODES), recorded(sio), sio.Track("a")
    found = [sio.PredictedInstance.from_numpy(POSE, skeleton, np.full(3, of_points), x, track) for x in scores]
    labels = sio.Labels([sio.LabeledFrame(video, n, [instance]) for n, instance in enumerate(found)])
    import_labels(dataset, saved(sio, labels, tmp_path / name))
    assert [row["confidence"] for row in rows_of(dataset)] == expected


@pytest.mark.parametrize(("nodes", "says_so"), [(2, False), (3, False), (2, True)])
def test_an_analysis_file_that_was_not_transposed(tmp_path, dataset, nodes, says_so):
    import h5py

    truth = POSE[:nodes] + np.arange(6)[:, None, None, None] + np.array([[0, 0], [60, 25]])[:, None]
    with h5py.File(tmp_path / "trial.h5", "w") as file:
        file.update(tracks=truth.transpose(0, 2, 3, 1), point_scores=np.full((6, nodes, 2), 0.9))
        file.update({} if says_so else {"track_names": [b"female", b"male"]}, node_names=np.array(NODES[:nodes], "S"))
        file.attrs.update({"transpose": False} if says_so else {})
    import_labels(dataset, tmp_path / "trial.h5")
    assert np.allclose(points(dataset), truth.reshape(12, nodes, 2) + 0.5)


def test_two_crops_of_one_video(tmp_path, dataset, sio):
    import h5py

    labels = project(sio, recorded(sio))
    labels.append(sio.LabeledFrame(recorded(sio), 3, [sio.Instance.from_numpy(POSE, labels.skeleton)]))
    with h5py.File(path := saved(sio, labels, tmp_path / "p.slp"), "a") as file:
        crops = [{"video": 0, "crop": [70, 20, 120, 60]}, {"video": 1, "crop": [-4, 8, 46, 48]}]
        file["video_crops"] = np.bytes_(json.dumps(crops))
    if hasattr(sio.Video, "crop"):
        import_labels(dataset, path)
        assert np.allclose(points(dataset), POSE + np.array([[[70.5, 20.5]], [[-3.5, 8.5]]]))
    else:
        with pytest.raises(LabelFileError, match="Upgrade"):
            import_labels(dataset, path)


def test_labels_of_a_transformed_copy_stay_on_the_copy(tmp_path, dataset, sio):
    copy = recorded(sio, "other.mp4", source_video=recorded(sio))
    assert import_labels(dataset, saved(sio, project(sio, copy), tmp_path / "p.slp")).videos == ["other"]


def test_one_skeleton_stored_twice_is_one_label(tmp_path, dataset, sio):
    labels = project(sio, recorded(sio), frames=(0, 1))
    labels.skeletons = [sio.Skeleton(NODES, name=f"Skeleton-{n}") for n in range(2)]
    for frame, skeleton in zip(labels, labels.skeletons, strict=True):
        frame.instances[0].skeleton = skeleton
    assert import_labels(dataset, saved(sio, labels, tmp_path / "p.slp"), label="fly").labels_added == ["fly"]


def test_boxes_centroids_and_masks(tmp_path, dataset, sio):
    labels, pixels = project(sio, recorded(sio)), np.zeros((32, 64), bool)
    pose, pixels[2:7, 3:13] = labels[0][0], True
    if hasattr(sio.LabeledFrame, "bboxes"):  # older versions can neither write nor read them
        labels[0].bboxes.append(sio.UserBoundingBox(x1=1, y1=2, x2=30, y2=20, instance=pose))
        labels[0].masks.append(sio.UserSegmentationMask.from_numpy(pixels, scale=(0.5, 0.5), instance=pose))
        food = sio.PredictedBoundingBox(x1=60, y1=20, x2=90, y2=50, category="food", score=0.5)
        labels.append(sio.LabeledFrame(labels.video, 4, bboxes=[food]))
        labels.append(sio.LabeledFrame(labels.video, 5, centroids=[sio.UserCentroid(x=40, y=30)]))
        labels.append(sio.LabeledFrame(labels.video, 6, rois=[sio.UserROI.from_bbox(1, 1, 5, 5)]))
    summary = import_labels(dataset, saved(sio, labels, tmp_path / "p.slp"))
    rows = rows_of(dataset)
    assert np.allclose(np.array(rows[0]["keypoints"])[:, :2], POSE + 0.5)
    if hasattr(sio.LabeledFrame, "bboxes"):
        assert pick(rows, "start_frame", "kind", "label", "box", "origin", "confidence") == [
            (2, "box", "animal", [1, 2, 30, 20], "human", None),
            (2, "mask", "animal", [6, 4, 26, 14], "human", None),
            (4, "box", "food", [60, 20, 90, 50], "model", 0.5),
            (5, "box", "animal", [24.5, 14.5, 56.5, 46.5], "human", None),
        ]
        assert rows[0]["track_id"] == rows[1]["track_id"] is not None
        assert np.array_equal(decode_mask(rows[1]["mask"]), pixels.repeat(2, 0).repeat(2, 1))
        assert summary.left_out == {"one of its rois": 1}


@BOTH_KINDS
def test_pieces_give_the_rows_that_sleap_io_reads(tmp_path, dataset, sio, monkeypatch, name):
    skeleton, video, tracks = sio.Skeleton(NODES), recorded(sio), [sio.Track("a"), sio.Track("b")]
    frames = []
    for n in range(9):
        named = tracks if n % 2 or name != "p.slp" else [None, None]
        found = [sio.PredictedInstance.from_numpy(POSE + n + 9 * k, skeleton, track=x) for k, x in enumerate(named)]
        mended = [sio.Instance.from_numpy(POSE + 30, skeleton, track=named[0], from_predicted=found[0])]
        frames.append(sio.LabeledFrame(video, n, found + mended * (n % 3 == 0)))
    path = saved(sio, sio.Labels(frames), tmp_path / name)
    import_labels(dataset, path)
    expected = [(f.frame_idx, *x.numpy()[0] + 0.5) for f in frames for x in f.user_instances + f.unused_predictions]
    assert sorted((row["start_frame"], *row["keypoints"][0][:2]) for row in rows_of(dataset)) == sorted(expected)
    monkeypatch.setattr(pieces, "NUMBERS_AT_ONCE", 40)
    assert import_labels(dataset, path).left_out["already imported"] == 18


def pictures(folder):
    folder.mkdir()
    for number in (9, 10, 11):
        Image.new("RGB", (48, 32), (20 * number, 9, 0)).save(folder / f"{number}.png")
    return [str(folder / f"{number}.png") for number in (10, 11, 9)]  # as text sorts


def test_a_list_of_pictures_gives_stills_or_with_a_rate_one_video(tmp_path, dataset, sio):
    path = saved(sio, project(sio, sio.Video(pictures(tmp_path / "walk")), frames=(0, 1)), tmp_path / "p.slp")
    assert len(import_labels(dataset, path, dry_run=True).videos_added) == 2
    import_labels(dataset, path, fps=10)
    assert pick(rows_of(dataset), "video_id", "start_frame") == [("walk", 1), ("walk", 2)]
    assert import_labels(dataset, path).left_out == {"already imported": 2}


def test_a_package_without_its_video_gives_its_own_pictures(tmp_path, dataset, sio, monkeypatch):
    labels = project(sio, sio.Video(pictures(tmp_path / "walk")), frames=(2,))
    sio.save_slp(labels, str(path := tmp_path / "p.pkg.slp"), embed="user", verbose=False)
    (tmp_path / "walk").rename(tmp_path / "gone")
    sio.set_default_image_plugin("opencv")  # as it chooses where OpenCV is installed, even one that cannot decode
    monkeypatch.setattr("sleap_io.io.video_reading.cv2", None, raising=False)
    (video_id,) = import_labels(dataset, path).videos_added
    assert pick(rows_of(dataset), "video_id", "start_frame") == [(video_id, 0)]
    (kept,) = (tmp_path / "dataset").rglob("*.png")
    assert Image.open(kept).getpixel((0, 0)) == (180, 9, 0)
    assert import_labels(dataset, path).left_out == {"already imported": 1}


def test_a_project_is_read_before_sleap_io_has_loaded_its_modules(tmp_path, dataset, sio, monkeypatch):
    path = saved(sio, project(sio, recorded(sio)), tmp_path / "p.slp")
    monkeypatch.delattr(sio.io, "slp")
    assert import_labels(dataset, path).rows_added == 1
