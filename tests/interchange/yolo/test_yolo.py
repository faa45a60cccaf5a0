"""YOLO datasets, and Ultralytics' labels of a video."""

import numpy as np
import pytest
from PIL import Image

import vidlabel_data as vd
from tests.interchange.helpers import dataset_of, pick, rows_of, write
from vidlabel_data.interchange.format import LabelFile
from vidlabel_data.interchange.options import ImportOptions
from vidlabel_data.interchange.registry import format_of
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.masks import decode_mask

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")
BOX, CORNERS = "0.25 0.5 0.25 0.5", [10, 10, 30, 30]  # in 80x40
SQUARE, TRIANGLE = "0.125 0.25 0.375 0.25 0.375 0.75 0.125 0.75", "0.5 0.5 1 0.5 1 1"
YAML = "train: images/train\nnames: [cat, dog]\n"


@pytest.fixture
def data(tmp_path):
    return vd.Dataset.create(tmp_path / "data")


@pytest.fixture
def unpack(tmp_path):
    """Writes texts by name. A name without one is a picture."""

    def unpack(*pictures, **texts):
        for at, name in enumerate(pictures):
            (path := tmp_path / "y" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (80, 40), (40 * at, 0, 0)).save(path)
        for name, text in texts.items():
            write(tmp_path / "y" / name, text)
        return tmp_path / "y"

    return unpack


def one_picture(unpack, lines, yaml=YAML):
    return unpack("images/train/a.png", **{"labels/train/a.txt": lines, "data.yaml": yaml})


def test_boxes_splits_and_true_negatives(data, unpack, tmp_path):
    yaml = f"{YAML}val: images/val\ntest: images/test\ndownload: open({str(tmp_path / 'ran')!r}, 'w')"
    pictures = [f"images/{name}.png" for name in ("train/a", "train/empty", "train/none", "val/b", "test/c")]
    texts = {"labels/train/a.txt": f"1 {BOX}\n1 {BOX}\n", "labels/train/empty.txt": "", "labels/val/b.txt": f"0 {BOX}"}
    with pytest.warns(vd.VidlabelWarning, match="no picture of the split 'test'"):
        summary = vd.import_labels(data, unpack(*pictures, **texts, **{"data.yaml": yaml}))
    assert pick(rows_of(data), "video_id", "label", "box") == [("a", "dog", CORNERS), ("b", "cat", CORNERS)]
    assert (summary.negative_frames, summary.left_out.total(), (tmp_path / "ran").exists()) == (2, 2, False)
    data.build()
    train = vd.FrameDataset(data.root, release="latest", frames="all", videos_with={"split": "train"}, pixels="none")
    assert [(x["video_id"], x["labels"].tolist()) for x in train] == [("a", [1]), ("empty", []), ("none", [])]


@pytest.mark.parametrize(
    ("picture", "label", "texts", "given"),
    [
        ("train/images/a", "train/labels/a", {"data.yaml": "train: ../train/images\nnames: [x, dog]"}, "data.yaml"),
        ("images/train/a", "labels/train/a", {"d.yaml": "path: C:\\sets\\y\n" + YAML}, ""),
        ("in/images/a", "in/labels/a", {"data.yaml": "path: in\ntrain: [images]\nnames: {0: x, 1: dog}"}, ""),
        ("train/images/a", "train/labels/a", {"data.yaml": "train: /c/y/train/images\nnames: [x, dog]"}, ""),
        ("images/a", "labels/a", {"data.yaml": "train: l.txt\nnames: [x, dog]", "l.txt": "./images/a.png\n"}, ""),
        ("obj/a", "obj/a", {"obj.names": "x\ndog", "train.txt": "data/obj/a.png"}, "obj.names"),
        ("images/train/a", "labels/train/a", {"classes.txt": "x\ndog"}, "labels"),
        ("Images/a", "Annotations/train/a", {"obj.names": "x\ndog"}, ""),
    ],
)
def test_layouts(data, unpack, picture, label, texts, given):
    vd.import_labels(data, unpack(f"{picture}.png", **texts, **{f"{label}.txt": f"1 {BOX}"}) / given)
    assert pick(rows_of(data), "label", "box") == [("dog", CORNERS)]
    assert (data.vocab.names.index("dog"), data.metadata("a").extra["split"]) == (1, "train")


def test_pictures_in_both_splits_are_imported_once(data, unpack):
    with pytest.warns(vd.VidlabelWarning, match="'train', 'val'"):
        summary = vd.import_labels(data, one_picture(unpack, f"0 {BOX}", YAML + "val: images/train"))
    assert (summary.rows_added, data.metadata("a").extra["split"]) == (1, ["train", "val"])


def test_polygons_are_masks_with_their_boxes(data, unpack):
    vd.import_labels(data, one_picture(unpack, f"0 {SQUARE}\n1 {TRIANGLE}\n1 {BOX}"))
    rows = rows_of(data)
    assert pick(rows, "kind", "track_id") == [("box", None), ("box", 1), ("mask", 1), ("box", 2), ("mask", 2)]
    y, x = np.mgrid[:40, :80] + 0.5
    assert np.array_equal(decode_mask(rows[2]["mask"]), (abs(x - 20) < 10) & (abs(y - 20) < 10))
    assert np.array_equal(decode_mask(rows[4]["mask"]), (y > 20) & (y - 20 < (x - 40) / 2))
    assert rows[3]["box"] == [40, 20, 80, 40]


@pytest.mark.parametrize(
    ("numbers", "points", "expected"),
    [
        (3, "0.25 0.5 2 0 0 0 0.125 0.25 1", [[20, 20, 2], [0, 0, 0], [10, 10, 1]]),
        (2, "0.25 0.5 -1 -1 0.125 0.25", [[20, 20, 2], [0, 0, 0], [10, 10, 2]]),
    ],
)
def test_poses(data, unpack, numbers, points, expected):
    yaml = f"{YAML}kpt_shape: [3, {numbers}]\nflip_idx: [2, 1, 0]\nkpt_names:\n  1: [p, q, r]"
    vd.import_labels(data, one_picture(unpack, f"1 {BOX} {points}", yaml))
    assert pick(rows_of(data), "box", "keypoints") == [(CORNERS, expected)]
    skeleton = Skeleton.of(data.vocab.labels[1])
    assert (skeleton.names, skeleton.flip_order) == (("p", "q", "r"), [2, 1, 0])


@pytest.mark.parametrize(
    ("lines", "yaml", "said"),
    [
        (f"2 {BOX}", YAML, "class 2, but"),
        ("0 20 20 10 10", YAML, "not fractions"),
        (f"0 {BOX}\ncat {BOX}", YAML, "line 2"),
        (f"0 {BOX} 0.5 0.5 2", YAML + "kpt_shape: [2, 3]", "poses of 2 keypoints"),
        (f"0 {BOX} 0\n1 {BOX} 1", YAML, r"a\.txt has a line of 6 numbers"),  # tracks, which are no scores
        (f"0 {BOX}", YAML + "nc: 3", "nc is 3"),
        (f"0 {BOX}", "train: other\nnc: 1", "no pictures at 'other'"),
    ],
)
def test_refusals(data, unpack, lines, yaml, said):
    with pytest.raises(vd.LabelFileError, match=said):
        vd.import_labels(data, one_picture(unpack, lines, yaml))


def test_a_picture_with_bad_labels_is_skipped_and_is_no_negative(data, unpack):
    texts = {"labels/a.txt": f"0 {BOX}", "labels/b.txt": "0 20 20 10 10"}
    with pytest.warns(vd.VidlabelWarning, match="not fractions"):
        vd.import_labels(data, unpack("images/a.png", "images/b.png", **texts), skip_unreadable=True)
    assert data.video_ids == ["a"]


def test_without_a_description_polygons_and_poses_of_one_length_are_not_guessed(data, unpack):
    with pytest.raises(vd.LabelFileError, match=r"polygons, or they are poses.*--classes"):
        vd.import_labels(data, unpack("images/a.png", **{"labels/a.txt": f"0 {TRIANGLE} 0.25 1"}))


def test_one_splits_folder_takes_the_description_above_it(data, unpack):
    texts = {"valid/labels/a.txt": f"1 {BOX}", "data.yaml": "val: valid/images\nnames: [cat, dog]"}
    vd.import_labels(data, unpack("valid/images/a.png", **texts) / "valid")
    assert (pick(rows_of(data), "label"), data.vocab.names) == ([("dog",)], ["cat", "dog"])


def test_rotated_boxes_need_no_description(data, unpack):
    vd.import_labels(data, unpack("images/a.png", **{"labels/a.txt": "0 0.25 0 0.5 0.5 0.25 1 0 0.5"}))
    assert pick(rows_of(data), "kind", "box")[0] == ("box", [0, 0, 40, 40])


def test_a_split_may_list_its_pictures_and_a_file_may_have_comments(data, unpack):
    texts = {"labels/a.txt": f"# class x y w h\n1 {BOX}", "labels/b.txt": f"0 {BOX}"}
    texts["data.yaml"] = "train: [images/a.png]\nnames: [cat, dog]"
    vd.import_labels(data, unpack("images/a.png", "images/b.png", **texts))
    assert pick(rows_of(data), "video_id", "label", "box") == [("a", "dog", CORNERS)]


def test_numbered_frames_of_a_video(tmp_path, unpack):
    texts = {"obj.names": "cat", "obj_train_data/frame_000000.txt": "", "obj_train_data/frame_000003.txt": f"0 {BOX}"}
    vd.import_labels(data := dataset_of(tmp_path, "v", size=(80, 40)), unpack(**texts), video="v")
    assert pick(rows_of(data), "start_frame", "box") == [(3, CORNERS)]
    assert data.find_view("v.labelled").windows == [(0, 0), (3, 3)]


@pytest.fixture
def predicted(tmp_path):
    """Imports the files of a run on a video of six frames, and returns the rows."""
    data = dataset_of(tmp_path, "my_clip", size=(80, 40), frames=6)

    def load(files, **options):
        for number, text in files.items():
            write(tmp_path / f"predict/labels/my_clip_{number}.txt", text)
        vd.import_labels(data, tmp_path / "predict", **options)
        assert data.find_view("my_clip.labelled") is None
        return rows_of(data)

    return load


@pytest.mark.parametrize(
    ("ends", "options", "expected"),
    [
        (["", ""], {}, [(None, None), (None, None)]),
        (["0.5", "1"], {}, [(0.5, None), (1, None)]),
        (["1", "2"], {}, [(None, 1), (None, 2)]),
        (["", "1"], {}, [(None, None), (None, 1)]),
        (["0.5", "0.25 1"], {}, [(0.5, None), (0.25, 1)]),
        (["1", "1"], {"last_column": "track"}, [(None, 1), (None, 1)]),
        (["1", "1"], {"last_column": "score"}, [(1, None), (1, None)]),
    ],
)
def test_scores_and_tracks(predicted, ends, options, expected):
    rows = predicted({1: f"3 {BOX} {ends[0]}", 6: f"3 {BOX} {ends[1]}"}, **options)
    assert pick(rows, "confidence", "track_id") == expected
    assert pick(rows, "start_frame", "label", "origin", "box") == [(x, "class_3", "model", CORNERS) for x in (0, 5)]


def test_a_column_of_ones_is_not_guessed(predicted):
    with pytest.raises(vd.LabelFileError, match=r"two ways.*--last-column"):
        predicted({5: f"0 {BOX} 1", 6: f"0 {BOX} 1"})


def run_on(tmp_path, name, *numbers):
    for number in numbers:
        write(tmp_path / f"predict2/labels/{name}_{number}.txt", f"0 {BOX}")
    return dataset_of(tmp_path, name, frames=4), tmp_path / "predict2"


@pytest.mark.parametrize(("name", "numbers"), [("0", (0, 3)), ("rtsp___door", (0, 3)), ("0", (1, 4))])
def test_a_streams_files_count_from_0_and_a_videos_from_1(tmp_path, name, numbers):
    data, run = run_on(tmp_path, name, *numbers)
    vd.import_labels(data, run)
    assert pick(rows_of(data), "start_frame", "origin") == [(0, "model"), (3, "model")]


@pytest.mark.parametrize(("answer", "frames"), [({"frame_offset": 1}, [(2,), (3,)]), ({"vid_stride": 1}, [(1,), (2,)])])
def test_a_camera_whose_first_frame_is_empty_is_not_guessed(tmp_path, answer, frames):
    data, run = run_on(tmp_path, "0", 2, 3)
    with pytest.raises(vd.LabelFileError, match=r"is a camera.*--frame-offset 1.*--vid-stride 1"):
        vd.import_labels(data, run)
    vd.import_labels(data, run, **answer)
    assert pick(rows_of(data), "start_frame") == frames


def test_all_frames_in_one_file_are_refused_with_the_cause(tmp_path, data):
    write(tmp_path / "track/labels/image0.txt", f"0 {BOX} 1\n0 {BOX} 1")
    with pytest.raises(vd.LabelFileError, match="one frame at a time"):
        vd.import_labels(data, tmp_path / "track")


def test_a_stride_is_asked_for_if_the_numbers_leave_room_for_one(predicted):
    with pytest.raises(vd.LabelFileError, match=r"vid_stride=3.*--vid-stride"):
        predicted({1: f"0 {BOX}", 2: f"0 {BOX}"})
    assert pick(predicted({}, vid_stride=3), "start_frame") == [(2,), (5,)]


@pytest.mark.parametrize(("ends", "expected"), [(("", ""), (None, 1)), (("0.5 7", "0.5 8"), (0.5, 7))])
def test_predicted_polygons(predicted, ends, expected):
    rows = predicted({6: f"0 {SQUARE} {ends[0]}\n0 {TRIANGLE} {ends[1]}"})
    assert pick(rows, "kind", "box")[:3] == [("box", CORNERS), ("mask", CORNERS), ("box", [40, 20, 80, 40])]
    assert pick(rows, "confidence", "track_id")[0] == expected


def test_poses_with_another_models_description_warn(predicted, tmp_path):
    with pytest.warns(vd.VidlabelWarning, match="equally many corners"):
        predicted(
            dict.fromkeys(range(1, 7), f"0 {BOX}" + " 0.25 0.5 0.75" * 4), classes=write(tmp_path / "a.yaml", YAML)
        )


def test_predicted_poses_keep_their_scores(predicted, tmp_path):
    yaml = write(tmp_path / "model.yaml", "names: [fly]\nkpt_shape: [2, 3]")
    rows = predicted({6: f"0 {BOX} 0.25 0.5 0.75 0 0 0.1 0.5 4"}, classes=yaml)
    assert pick(rows, "keypoints", "scores", "confidence", "track_id") == [
        ([[20, 20, 2], [0, 0, 0]], [0.75, 0], 0.5, 4)
    ]


def test_real_folders_find_their_format(shared):
    folders = {"yolo/boxes": "yolo", "yolo/coco8-pose": "yolo", "yolo/hexseg": "yolo"}
    folders["ultralytics/predict_labels"] = "ultralytics_labels"
    found = {x: format_of(LabelFile(shared / "samples/labels" / x, ImportOptions())).name for x in folders}
    assert found == folders
