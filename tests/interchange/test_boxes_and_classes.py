"""MOTChallenge, CVAT, COCO, and one class per video."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as mask_tools

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from tests.videos import write_video
from vidlabel_data.errors import LabelFileError, VidlabelWarning
from vidlabel_data.interchange import import_labels
from vidlabel_data.interchange.geometry.masks import RunLengths, encoded_mask
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.masks import decode_mask, encode_mask


def test_mot_ground_truth_has_flags_classes_and_a_size(tmp_path):
    dataset = dataset_of(tmp_path, "seq")
    write(tmp_path / "seq/gt/gt.txt", "1,1,5,5,9,9,1,3,0.5\n1,2,5,5,9,9,0,7,1\n2,3,5,5,0,9,1,1,1\n")
    summary = import_labels(dataset, tmp_path / "seq")
    found = sorted(pick(rows_of(dataset), "label", "visibility", "confidence", "ignore"))
    assert found == [("car", 0.5, None, None), ("static_person", None, None, True)]
    assert summary.left_out == {"box without area": 1}
    write(tmp_path / "seq/seqinfo.ini", "[Sequence]\nimWidth=1920\nimHeight=1080\n")
    with pytest.raises(LabelFileError, match="1920x1080, but the video 'seq' is 640x480"):
        import_labels(dataset, tmp_path / "seq")


def test_mot_detections_have_no_track_and_keep_raw_scores(tmp_path):
    dataset = dataset_of(tmp_path, "seq")
    import_labels(dataset, write(tmp_path / "seq/det/det.txt", "1,-1,5,5,9,9,2.5\n2,-1,5,5,9,9,-0.5\n"))
    assert pick(rows_of(dataset), "track_id", "confidence", "score") == [(None, None, 2.5), (None, None, -0.5)]


def cvat(tmp_path, boxes, meta="", prologue=""):
    shapes = "".join(f'<box xtl="{x}" ytl="100" xbr="{x + 20}" ybr="110" {rest}/>' for x, rest in boxes)
    body = f'<meta><task>{meta}</task><source>a.mp4</source></meta><track id="5" label="car">{shapes}</track>'
    return write(tmp_path / "annotations.xml", f"{prologue}<annotations>{body}</annotations>")


def test_cvat_interpolates_on_the_tasks_frames_and_skips_outside(tmp_path):
    dataset = dataset_of(tmp_path, "a")
    boxes = [(0, 'frame="10"'), (60, 'frame="16" outside="1"'), (90, 'frame="20" keyframe="1"')]
    meta = "<start_frame>10</start_frame><stop_frame>23</stop_frame><frame_filter>step=2</frame_filter>"
    summary = import_labels(dataset, cvat(tmp_path, boxes, meta))
    assert pick(rows_of(dataset), "start_frame", "x0") == [(10, 0), (12, 20), (14, 40), (20, 90), (22, 90)]
    assert dataset.views()["a.labelled"].windows == [(frame, frame) for frame in range(10, 24, 2)]
    assert (summary.negative_frames, summary.left_out.total()) == (2, 1)


def test_cvat_rotated_boxes_get_their_bounds(tmp_path):
    dataset = dataset_of(tmp_path, "a")
    import_labels(dataset, cvat(tmp_path, [(100, 'frame="0" rotation="90"')]))
    assert pick(rows_of(dataset), "track_id", "box") == [(5, [105, 95, 115, 115])]


def test_xml_entities_are_not_expanded(tmp_path):
    path = cvat(tmp_path, [], "<name>&e;</name>", '<!DOCTYPE annotations [<!ENTITY e "a">]>')
    with pytest.raises(LabelFileError, match="entities"):
        import_labels(dataset_of(tmp_path, "a"), path)


def coco(tmp_path, annotations, **image):
    images = [{"id": n, "file_name": f"img{n}.png", "width": 8, "height": 6, **image} for n in (1, 2)]
    category = {"id": 9, "name": "cat", "keypoints": ["left_eye", "right_eye"], "skeleton": [[1, 2]]}
    listed = [{"image_id": 1, "category_id": 9, **item} for item in annotations]
    document = {"images": images, "annotations": listed, "categories": [category]}
    return write(tmp_path / "annotations" / "instances_val.json", document)


def save_images(folder):
    folder.mkdir()
    for number in (1, 2):
        Image.new("RGB", (8, 6), (number, 0, 0)).save(folder / f"img{number}.png")


@pytest.mark.parametrize(
    "segmentation", [[[2, 1, 5, 1, 5, 3, 2, 3]], {"size": [6, 8], "counts": [13, 2, 4, 2, 4, 2, 21]}]
)
def test_coco_images_become_videos_with_boxes_masks_and_keypoints(tmp_path, segmentation):
    dataset = dataset_of(tmp_path)
    cat = {"bbox": [2, 1, 3.5, 2], "segmentation": segmentation, "keypoints": [3, 2, 1, 7, 7, 0]}
    path = coco(tmp_path, [cat])
    with pytest.raises(LabelFileError, match=r"'img1\.png'.*--root"):
        import_labels(dataset, path)
    save_images(tmp_path / "val")
    summary = import_labels(dataset, path)
    box, mask = rows_of(dataset)
    assert (box["box"], box["keypoints"]) == ([2, 1, 5.5, 3], [[3, 2, 1], [0, 0, 0]])
    assert box["track_id"] == mask["track_id"] is not None
    np.testing.assert_array_equal(decode_mask(mask["mask"]), np.pad(np.ones((2, 3)), ((1, 3), (2, 3))))
    assert Skeleton.of(dataset.vocab.labels[0]) == Skeleton(("left_eye", "right_eye"), ((0, 1),), ((0, 1),))
    assert (dataset.video_ids, dataset.views(), summary.left_out) == (["img1", "img2"], {}, {})
    assert summary.negative_frames == 1 and 'load with frames="all"' in str(summary)
    assert import_labels(dataset, path).rows_added == 0


@pytest.mark.parametrize("x", [np.nan, np.inf])
def test_a_coco_mask_gives_the_box_where_that_is_no_number(tmp_path, x):
    dataset = dataset_of(tmp_path, "a", size=(8, 6), frames=9)
    cat = {"bbox": [x, 1, 3, 2], "segmentation": [[2, 1, 5, 1, 5, 3, 2, 3]], "score": 0.5}
    import_labels(dataset, coco(tmp_path, [cat]), video="a")
    assert pick(rows_of(dataset), "kind", "box", "confidence")[0] == ("box", [2, 1, 5, 3], 0.5)


def test_coco_frames_of_a_video_are_numbered_by_their_names(tmp_path):
    dataset = dataset_of(tmp_path, "a", size=(8, 6), frames=9)
    import_labels(dataset, coco(tmp_path, [{"bbox": [1, 1, 2, 2], "track_id": 4}]), video="a", frame_offset=-1)
    assert pick(rows_of(dataset), "start_frame", "track_id") == [(0, 4)]
    assert dataset.views()["a.labelled"].windows == [(0, 1)]


@pytest.mark.parametrize(
    ("annotation", "image", "cause"),
    [
        ({"category_id": 3}, {}, "the category 3"),
        ({"keypoints": [1, 1, 2]}, {}, "3 keypoint values"),
        ({"bbox": [1, 1, 2]}, {}, "is not .x, y, width, height"),
        ({"segmentation": {"size": [3, 3], "counts": [9]}}, {}, "3x3, not 8x6"),
        ({"segmentation": {"size": [6, 8], "counts": [1, 2]}}, {}, "covers 3 pixels"),
        ({"segmentation": {"size": [6, 8], "counts": "12"}}, {}, "covers 3 pixels"),
        ({}, {"width": 16}, "16x6, but the video 'img1' is 8x6"),
    ],
)
def test_coco_refusals(tmp_path, annotation, image, cause):
    save_images(tmp_path / "images")
    with pytest.raises(LabelFileError, match=cause):
        import_labels(dataset := dataset_of(tmp_path), coco(tmp_path, [annotation], **image))
    assert dataset.video_ids == []


@pytest.fixture
def clips(tmp_path):
    for frames, name in enumerate(["run/clip.mp4", "run/my other.MP4", "sit/clip.mp4"], start=2):
        write_video(tmp_path / "clips" / name, frames=frames, format="mp4")
    return tmp_path / "clips"


CLASSES = [("my_other", "run", 0, 2), ("run_clip", "run", 0, 1), ("sit_clip", "sit", 0, 3)]


def classes_of(dataset):
    return pick(rows_of(dataset), "video_id", "label", "start_frame", "end_frame")


def test_a_folder_per_class_can_grow(tmp_path, clips):
    dataset, reports = dataset_of(tmp_path), []
    for name in ("run/notes.txt", "run/._clip.mp4"):
        write(clips / name, "")
    summary = import_labels(dataset, clips, progress=lambda *report: reports.append(report))
    assert (classes_of(dataset), summary.left_out.total(), (3, 3) in reports) == (CLASSES, 1, True)
    write_video(clips / "sit" / "new.mp4", frames=9)
    summary = import_labels(dataset, clips)
    assert (summary.videos_added, summary.rows_added) == (["new"], 1)
    (clips / "sit" / "new.mp4").rename(clips / "run" / "new.mp4")
    import_labels(dataset, clips, replace=True)
    assert classes_of(dataset) == sorted([*CLASSES, ("new", "run", 0, 8)])


@pytest.mark.parametrize(
    "text",
    [
        "run/clip.mp4,run\nrun/my other.MP4,run\nsit/clip.mp4,sit\nsit/clip.mp4,sit",
        "run/clip.mp4 run\nrun/my other.MP4 run\nsit/clip.mp4 sit",
        "My clips\nLabel;Note;Path\nrun;;run\\clip.mp4\nrun;x;run\\my other.MP4\n;;\nsit;;sit\\clip.mp4",
    ],
)
def test_a_list_of_paths_and_labels(tmp_path, clips, text):
    import_labels(dataset := dataset_of(tmp_path), write(tmp_path / "list.csv", text), root=clips)
    assert classes_of(dataset) == CLASSES


@given(arrays(np.uint8, (40, 30), elements=st.integers(0, 1)))
def test_compressed_run_lengths_decode_to_what_pycocotools_encoded(pixels):
    runs = RunLengths(**mask_tools.encode(np.asfortranarray(pixels)))
    assert encoded_mask(runs, (30, 40)) == (encode_mask(pixels) if pixels.any() else None)


def test_a_missing_file_is_not_taken_for_its_namesake(tmp_path, clips):
    import_labels(dataset := dataset_of(tmp_path), clips)
    with pytest.raises(LabelFileError, match="cannot be found"):
        import_labels(dataset, write(tmp_path / "list.csv", "sit/my other.MP4,sit"))
    assert import_labels(dataset, write(tmp_path / "list.csv", "run/my other.MP4,fast")).videos == ["my_other"]


def test_overhangs_in_many_videos_give_a_few_warnings(tmp_path):
    names = list("abcdef")
    videos, images = (
        [{"id": n, "name": n} for n in names],
        [{"id": n, "file_name": n, "video_id": n, "frame_id": 1} for n in names],
    )
    boxes = [{"image_id": n, "category_id": 1, "bbox": [-1, 0, 9, 9]} for n in names]
    document = {"videos": videos, "images": images, "annotations": boxes, "categories": [{"id": 1, "name": "x"}]}
    with pytest.warns(VidlabelWarning) as caught:
        assert import_labels(dataset_of(tmp_path, *names), write(tmp_path / "x.json", document)).rows_added == 6
    assert len(caught) <= 4


def coco_of(tmp_path, *images):
    listed = [{"id": n, **image} for n, image in enumerate(images)]
    boxes = [{"image_id": image["id"], "category_id": 1, "bbox": [1, 1, 2, 2]} for image in listed]
    return write(tmp_path / "c.json", {"images": listed, "annotations": boxes, "categories": [{"id": 1, "name": "c"}]})


@pytest.mark.parametrize(
    "names", [("cam1/01.jpg", "cam2/01.jpg"), ("a_01.jpg", "b_02.jpg"), ("a_jpg.rf.5e4.jpg", "a_jpg.rf.c1a7.jpg")]
)
def test_coco_images_of_several_recordings_do_not_become_frames_of_one(tmp_path, names):
    dataset = dataset_of(tmp_path, "a")
    with pytest.raises(LabelFileError, match="not one numbered series"):
        import_labels(dataset, coco_of(tmp_path, *({"file_name": name} for name in names)), video="a")
    numbered = ({"file_name": name, "frame_num": 10 + n} for n, name in enumerate(names))
    import_labels(dataset, coco_of(tmp_path, *numbered), video="a")
    assert pick(rows_of(dataset), "start_frame") == [(10,), (11,)]


@pytest.mark.parametrize("header", ["frame,id,x1,y1,x2,y2", "id,frame,x,y,w,h", "frame,id,cx,cy,w,h"])
def test_a_table_of_other_columns_is_not_taken_for_mot(tmp_path, header):
    dataset, path = dataset_of(tmp_path, "a"), write(tmp_path / "a.csv", f"{header}\n1,1,5,5,9,9\n")
    with pytest.raises(LabelFileError, match="--format mot"):
        import_labels(dataset, path)
    assert import_labels(dataset, path, format="mot").rows_added == 1


@pytest.mark.parametrize("header", ["Frame,ID,x,y,w,h", "# frame,track_id,bb_left,bb_top,bb_width,bb_height", "Run 1"])
def test_mot_may_have_a_header(tmp_path, header):
    import_labels(dataset := dataset_of(tmp_path, "a"), write(tmp_path / "a.csv", f"{header}\n1,1,5,5,9,9\n"))
    assert pick(rows_of(dataset), "box") == [([5, 5, 14, 14],)]
