"""COCO as CVAT, Roboflow, PoseTrack and the trackers' converters write it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as mask_tools

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from tests.interchange.objects.made import HEIGHT, WIDTH, labelled_in, patch, save_pictures, splits_of
from tests.memory import peak_bytes
from vidlabel_data.errors import LabelFileError, VidlabelWarning
from vidlabel_data.interchange import import_labels
from vidlabel_data.interchange.geometry.masks import RunLengths, encoded_mask
from vidlabel_data.spec.masks import decode_mask

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.errors.VidlabelWarning")
FISH = {"id": 1, "name": "fish"}
CLIP = [{"id": 1, "file_name": "clip"}]


def image(n, name=None, **more):
    return {"id": n, "file_name": name or f"frame_{n:06}.png", "width": WIDTH, "height": HEIGHT} | more


def box(n=1, **more):
    return {"image_id": n, "category_id": 1, "bbox": [4, 5, 6, 2]} | more


def runs(pixels):
    return {"size": [HEIGHT, WIDTH], "counts": mask_tools.encode(np.asfortranarray(pixels))["counts"].decode()}


def coco(folder, annotations, images=None, categories=(FISH,), name="instances.json", **more):
    images = images or [image(1)]
    return write(folder / name, {"images": images, "annotations": annotations, "categories": categories} | more)


@pytest.fixture
def data(tmp_path):
    return dataset_of(tmp_path, "clip", size=(WIDTH, HEIGHT), frames=12)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"attributes": {"rotation": 90.0}}, {"box": pytest.approx([6, 3, 8, 9])}),
        ({"attributes": {"rotation": 180, "keyframe": True}}, {"box": [4, 5, 10, 7], "attributes": None}),
        ({"attributes": {"kind": "trout", "occluded": True}}, {"attributes": {"kind": "trout"}, "occluded": True}),
        ({"attributes": {"depth": float("nan")}}, {"attributes": {"depth": None}}),
        ({"attributes": {"origin": "model"}}, {"origin": "imported", "attributes": {"origin": "model"}}),
        ({"attributes": {"origin": "model"}, "vidlabel_id": "7"}, {"origin": "model", "vidlabel_id": None}),
        ({"origin": "human", "score": 0.5, "track_id": 4}, {"origin": "human", "confidence": 0.5, "track_id": 4}),
        ({"track_id": "anna"}, {"track_id": 0, "name": "anna"}),
        ({"bbox": [4, 5, 6, 8], "bbox_mode": 0}, {"box": [4, 5, 6, 8]}),
        ({"category_id": -1}, {"label": "fish", "ignore": True}),
        ({"iscrowd": 1, "segmentation": runs(patch(1, 1))}, {"ignore": True}),
        ({"iscrowd": 1, "segmentation": runs(patch(1, 1)), "attributes": {"occluded": False}}, {"ignore": None}),
        ({"bbox": [], "segmentation": [2, 1, 5, 1, 5, 3, 2, 3]}, {"box": [2, 1, 5, 3]}),
        ({"keypoints": [[1, 2, 2], [3, 4, -1]]}, {"keypoints": [[1, 2, 2], [0, 0, 0]]}),
        ({"keypoints": [1, 2, 2, 3, 4, 1], "keypoint_scores": [0.25, 0.75]}, {"scores": [0.25, 0.75]}),
        ({"keypoints": [1, 2, 0.5, 3, 4, 1]}, {"keypoints": [[1, 2, 2], [3, 4, 2]], "scores": [0.5, 1]}),
    ],
)
def test_the_fields_of_the_dialects(tmp_path, data, fields, expected):
    import_labels(data, coco(tmp_path, [box(**fields)]), video="clip")
    assert {key: rows_of(data)[0].get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("annotation", "categories", "warning", "labels"),
    [
        (box(angle=30), [FISH], "'angle', which coco does not define", ["fish"]),
        (box(score=87), [FISH], "not from 0 to 1", ["fish"]),
        (box(bbox=[0.1, 0.2, 0.5, 0.5]), [FISH], "within one pixel", ["fish"]),
        (box(), [FISH, FISH | {"id": 2}], "one label", ["fish"]),
        (
            box(),
            [FISH | {"supercategory": "pet"}, FISH | {"id": 2, "supercategory": "food"}],
            "all 'fish'",
            ["fish (pet)", "fish (food)"],
        ),
    ],
)
def test_doubts(tmp_path, data, annotation, categories, warning, labels):
    with pytest.warns(VidlabelWarning, match=warning):
        assert import_labels(data, coco(tmp_path, [annotation], None, categories), video="clip").labels_added == labels


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"categories": [FISH, {"id": 1, "name": "frog"}]}, "both have the id 1"),
        ({"annotations": [box(), {"image_id": 1}]}, "number 2: 'category_id' is required"),
        ({"annotations": [box(9)]}, "the image 9"),
        ({"annotations": [{"image_id": 1, "segments_info": []}]}, "panoptic"),
        ({"annotations": [box(keypoints=[1, 2, 2], keypoint_scores=[1, 1])]}, "2 keypoint scores"),
        ({"images": [image(1, "clip_mp4-0004_jpg.rf.0a1b2c9.jpg")]}, "not one numbered series"),
        ({"images": [image(1, "a/1.jpg"), image(2, "b/2.jpg")]}, "not one numbered series"),
    ],
)
def test_refusals(tmp_path, data, document, cause):
    with pytest.raises(LabelFileError, match=cause):
        import_labels(data, coco(tmp_path, **{"annotations": [box()]} | document), video="clip")


def test_a_list_of_results_is_told_what_it_lacks(tmp_path, data):
    with pytest.raises(LabelFileError, match="list of results"):
        import_labels(data, write(tmp_path / "results.json", [box(score=0.5)]))


def test_only_frames_that_were_searched_and_lost_nothing_are_labelled(tmp_path, data):
    images = [image(1), image(2, is_labeled=False), image(3, not_exhaustive_category_ids=[1]), image(4), image(5)]
    summary = import_labels(data, coco(tmp_path, [box(), box(4, bbox=[1, 1, 0, 5])], images), video="clip")
    assert (labelled_in(data, "clip"), summary.negative_frames) == ([1, 5], 1)


def test_a_test_file_without_annotations_has_no_true_negatives(tmp_path, data):
    assert import_labels(data, coco(tmp_path, [], name="test.json"), video="clip").negative_frames == 0


def test_posetracks_regions_are_ignored_and_its_frame_id_is_no_frame(tmp_path, data):
    regions = {"ignore_regions_x": [[0, 3, 3, 0]], "ignore_regions_y": [[0, 0, 2, 2]]}
    images = [image(1, "val/01/000003.jpg", vid_id="01", frame_id=10010003, **regions)]
    import_labels(data, coco(tmp_path, [], images), video="clip")
    assert pick(rows_of(data), "start_frame", "box", "ignore") == [(3, [0, 0, 3, 2], True)] * 2


@pytest.mark.parametrize(
    "numbered",
    [
        lambda at, frame: image(frame, f"clip/img1/{frame + 1:06}.jpg", frame_id=at + 1),  # CenterTrack
        lambda at, frame: image(frame, frame_id=at, mot_frame_id=frame + 1),  # MMTracking
        lambda at, frame: image(frame, frame_id=at, frame_index=frame),  # TAO
        lambda at, frame: image(frame, f"{at}.jpg", frame_id=frame),
    ],
)
def test_the_converters_ways_to_number_frames(tmp_path, data, numbered):
    images = [numbered(at, frame) | {"video_id": 1} for at, frame in enumerate((7, 8, 9))]
    import_labels(data, coco(tmp_path, [box(7), box(9)], images, videos=CLIP))
    assert pick(rows_of(data), "start_frame") == [(7,), (9,)]


@pytest.mark.parametrize(("first", "warning"), [(1, "starts at 1"), (0, "names from 7 to 8")])
def test_a_frame_id_that_may_only_count_the_images_warns(tmp_path, data, first, warning):
    images = [image(7 + at, video_id=1, frame_id=first + at) for at in range(2)]
    with pytest.warns(VidlabelWarning, match=warning):
        import_labels(data, coco(tmp_path, [box(7)], images, videos=CLIP))


def test_the_facts_of_a_listed_video_are_checked(tmp_path, data):
    with pytest.warns(VidlabelWarning, match="at 14 frames a second"):
        import_labels(data, coco(tmp_path, [], [image(1, video_id=1, frame_id=1)], videos=[CLIP[0] | {"fps": 14}]))


@pytest.mark.parametrize("ids", [[{"video_id": 1, "frame_id": 2}, {"video_id": 2, "frame_id": 7}], [{}, {}]])
def test_another_recording_stays_off_the_video(tmp_path, data, ids):
    images = [image(1, "clip/000002.jpg", **ids[0]), image(2, "other/000007.jpg", **ids[1])]
    summary = import_labels(data, coco(tmp_path, [box(1), box(2)], images), video="clip")
    assert (pick(rows_of(data), "start_frame"), summary.left_out) == ([(2,)], {"of another video": 1})


@pytest.mark.parametrize("field", ["frame_id", "frame_num"])
def test_folders_become_videos_only_with_fps(tmp_path, field):
    save_pictures(tmp_path / "train" / "clip", (0, 5, 10, 15))
    images = [image(n, f"clip/{n:06}.jpg", video_id=1, **{field: at}) for at, n in enumerate((10, 15))]
    path = coco(tmp_path / "annotations", [box(15)], images, name="train.json", videos=CLIP)
    assert import_labels(dataset_of(tmp_path / "stills"), path).videos == ["000010", "000015"]
    import_labels(data := dataset_of(tmp_path), path, fps=6)
    assert (pick(rows_of(data), "video_id", "start_frame"), labelled_in(data, "clip")) == ([("clip", 3)], [2, 3])
    assert import_labels(data, path).left_out == {"already imported": 1}


def test_roboflows_download(tmp_path):
    categories = [{"id": 0, "name": "pond", "supercategory": "none"}, FISH | {"supercategory": "pond"}]
    for number, split in enumerate(("train", "valid")):
        save_pictures(folder := tmp_path / "pond" / split, [number])
        coco(folder, [box()], [image(1, f"{number:06}.jpg")], categories, "_annotations.coco.json")
    assert import_labels(data := dataset_of(tmp_path), tmp_path / "pond").labels_added == ["fish"]
    assert splits_of(data) == {"000000": "train", "000001": "val"}


def test_a_photo_that_is_shown_upside_down_warns(tmp_path):
    (exif := Image.Exif())[0x0112] = 3
    Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / "photo.jpg", exif=exif)
    with pytest.warns(VidlabelWarning, match="turned by 180"):
        import_labels(dataset_of(tmp_path), coco(tmp_path, [box()], [image(1, "photo.jpg")]))


def test_masks_of_a_scaled_copy(tmp_path):
    data = dataset_of(tmp_path, "clip", size=(2 * WIDTH, 2 * HEIGHT))
    import_labels(data, coco(tmp_path, [box(bbox=[], segmentation=runs(patch(1, 2)))]), video="clip", scale=2)
    assert pick(rows_of(data), "box") == [([4, 2, 12, 8],)] * 2


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, HEIGHT), st.integers(0, WIDTH), st.integers(0, HEIGHT)), max_size=3))
def test_a_mask_is_what_pycocotools_encoded(patches):
    pixels = np.maximum.reduce([patch(0, 0, 0), *(patch(*each) for each in patches)])
    mask = encoded_mask(RunLengths(**runs(pixels)), (WIDTH, HEIGHT))
    assert (decode_mask(mask) == pixels).all() if pixels.any() else mask is None


def test_parsing_takes_a_few_times_the_files_size(tmp_path, data):
    """As Python objects, these annotations take over ten times as much."""
    points = [value for n in range(12) for value in (n + 0.25, 7.75, 2)]
    path = coco(tmp_path, [box(keypoints=points, id=n, area=12.5) for n in range(3000)] + [box(9)])

    def parse():
        with pytest.raises(LabelFileError, match="the image 9"):  # which is found once all is parsed
            import_labels(data, path, video="clip")

    assert peak_bytes(parse) < 4 * path.stat().st_size
