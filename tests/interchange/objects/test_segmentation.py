"""YouTube-VIS, DAVIS and YouTube-VOS, from their downloads as they unpack."""

import json
from itertools import groupby

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as mask_tools

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from tests.interchange.objects.made import HEIGHT, WIDTH, labelled_in, patch, save_pictures, splits_of
from vidlabel_data.errors import LabelFileError, VidlabelWarning
from vidlabel_data.interchange import import_labels
from vidlabel_data.spec.masks import decode_mask

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.errors.VidlabelWarning")
ONE, TWO = patch(1, 2), patch(6, 9)
SIZE = {"size": [HEIGHT, WIDTH]}
LISTED = SIZE | {"counts": [len(list(run)) for _, run in groupby(ONE.T.ravel())]}
PACKED = SIZE | {"counts": mask_tools.encode(np.asfortranarray(TWO))["counts"].decode()}
POLYGON = [[2, 1, 6, 1, 6, 4, 2, 4]]
NAME = "{:05}.jpg"


def masks_of(dataset):
    rows = rows_of(dataset, kind="mask")
    return [(row["start_frame"], row["track_id"], decode_mask(row["mask"]).tolist()) for row in rows]


def vis(path, name="bird", numbers=(0, 5, 10, 15), track=(), **more):
    video = {"id": 1, "width": WIDTH, "height": HEIGHT, "file_names": [f"{name}/{n:05}.jpg" for n in numbers]}
    track = {"id": 7, "video_id": 1, "category_id": 1, "segmentations": [LISTED, None, PACKED, POLYGON], **dict(track)}
    return write(path, {"videos": [video], "annotations": [track], "categories": [{"id": 1, "name": "owl"}]} | more)


@pytest.mark.parametrize(
    ("file", "pictures"),
    [
        ("{}.json", "{}/JPEGImages"),
        ("{}/instances.json", "{}/JPEGImages"),
        ("annotations_{}.json", "{}"),
        ("annotations/instances_{}_sub.json", "{}/JPEGImages"),
    ],
)
def test_youtube_vis_as_it_unpacks(tmp_path, file, pictures):
    root, data = tmp_path / "download", dataset_of(tmp_path)
    for split, name, more in (("train", "bird", {}), ("valid", "secret", {"annotations": None})):
        save_pictures(root / pictures.format(split) / name, (0, 5, 10, 15), NAME)
        vis(root / file.format(split), name, **more)
    (root / "train/Annotations/bird").mkdir(parents=True)
    summary = import_labels(data, root, fps=6)
    assert masks_of(data) == [(0, 7, ONE.tolist()), (2, 7, TWO.tolist()), (3, 7, ONE.tolist())]
    assert pick(rows_of(data, kind="box"), "label", "box")[1] == ("owl", [9, 6, 13, 9])
    assert (splits_of(data), summary.negative_frames) == ({"bird": "train", "secret": "val"}, 1)


def test_all_frames_keep_their_numbers_and_only_the_listed_are_labelled(tmp_path):
    save_pictures(tmp_path / "train_all_frames/JPEGImages/bird", range(17), NAME)
    import_labels(data := dataset_of(tmp_path), vis(tmp_path / "train.json"), fps=30)
    assert ([frame for frame, *_ in masks_of(data)], labelled_in(data, "bird")) == ([0, 10, 15], [0, 5, 10, 15])


@pytest.mark.parametrize(("length", "frames"), [(4, [0, 2, 3]), (20, [0, 10, 15])])
def test_a_video_file_holds_the_listed_frames_or_all(tmp_path, length, frames):
    data = dataset_of(tmp_path, "bird", size=(WIDTH, HEIGHT), frames=length)
    track = {"bboxes": [[1, 1, 6, 4], None, None, None], "occlusion": ["severe_occlusion", None, None, None]}
    import_labels(data, vis(tmp_path / "x.json", track=track, categories=None))
    assert [frame for frame, *_ in masks_of(data)] == frames
    assert pick(rows_of(data), "label", "box", "occlusion")[0] == ("class_1", [1, 1, 7, 5], "severe_occlusion")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"track": {"segmentations": [None]}}, "1 segmentations, but its video 'bird' has 4"),
        ({"track": {"segmentations": [None, SIZE | {"counts": [3]}, None, None]}}, "mask 2 of the annotation 7"),
        ({"track": {"video_id": 3}}, "the video 3"),
        ({"track": {"category_id": 3}}, "the category 3"),
        ({"numbers": (0, 5, 10, 20)}, "00020.jpg"),
        ({"name": "absent"}, "--skip-unreadable"),
    ],
)
def test_youtube_vis_refusals(tmp_path, change, cause):
    save_pictures(tmp_path / "bird", (0, 5, 10, 15), NAME)
    with pytest.raises(LabelFileError, match=cause):
        import_labels(dataset_of(tmp_path), vis(tmp_path / "x.json", **change), fps=6)


def test_real_masks_have_the_areas_and_boxes_that_their_file_states(tmp_path, shared):
    path = shared / "samples/labels/youtube_vis/train_ann1_first12.json"
    import_labels(data := dataset_of(tmp_path, "0043f083b5", size=(1280, 720), frames=12), path)
    (track,) = json.loads(path.read_text())["annotations"]
    found = [(row["start_frame"], decode_mask(row["mask"]).sum()) for row in rows_of(data, kind="mask")]
    assert found == [(frame, area) for frame, area in enumerate(track["areas"]) if area]
    assert rows_of(data)[0]["box"] == [1153, 372, 1174, 426]


def save_masks(folder, masks, mode="P"):
    folder.mkdir(parents=True)
    for number, pixels in masks.items():
        image = Image.fromarray(pixels.astype(np.uint8))
        if mode == "P":  # colours that say nothing of the numbers
            image.putpalette(np.random.default_rng(0).integers(0, 256, 768).tolist())
        image.convert(mode).save(folder / f"{number:05}.png")


def test_davis_2017_as_it_unpacks(tmp_path):
    root, data, void = tmp_path / "download/DAVIS", dataset_of(tmp_path), patch(9, 0)
    for name in ("judo", "secret"):
        save_pictures(root / "JPEGImages/480p" / name, range(3), NAME)
    save_masks(root / "Annotations/480p/judo", {0: ONE + 2 * TWO + 255 * void, 1: 0 * ONE, 2: 2 * ONE})
    save_masks(root / "Annotations/480p/secret", {0: ONE})
    for split, names in (("val", "judo\n"), ("trainval", "judo\n"), ("test-dev", "secret\n")):
        write(root / f"ImageSets/2017/{split}.txt", names)
    write(root / "davis_semantics.json", {"judo": {"1": "person", "2": "mat"}})
    summary = import_labels(data, root.parent, fps=24)
    expected = [(0, 1, ONE), (0, 2, TWO), (0, 255, void), (2, 2, ONE), (0, 1, ONE)]
    assert masks_of(data) == [(frame, track, pixels.tolist()) for frame, track, pixels in expected]
    labels = [("person", None), ("mat", None), ("person", True), ("mat", None), ("object", None)]
    assert pick(rows_of(data, kind="box"), "label", "ignore") == labels
    assert splits_of(data) == {"judo": "val", "secret": "test-dev"}
    assert (summary.negative_frames, labelled_in(data, "secret")) == (1, [0])
    assert import_labels(data, root / "Annotations/480p/judo").left_out == {"already imported": 8}


@pytest.mark.parametrize("mode", ["L", "LA", "1", "RGB"])
def test_davis_2016_is_black_and_white_in_two_sizes(tmp_path, mode):
    root, data = tmp_path / "DAVIS", dataset_of(tmp_path)
    for size, pixels in (("480p", ONE), ("1080p", TWO)):
        save_pictures(root / "JPEGImages" / size / "bear", range(2), NAME)
        save_masks(root / "Annotations" / size / "bear", {1: 255 * pixels}, mode)
    write(root / "ImageSets/480p/train.txt", "/JPEGImages/480p/bear/00000.jpg /Annotations/480p/bear/00000.png \n")
    assert "'Annotations/1080p', name that folder" in str(import_labels(data, root, fps=24))
    assert (masks_of(data), splits_of(data)) == ([(1, 1, ONE.tolist())], {"bear": "train"})
    import_labels(large := dataset_of(tmp_path / "large"), root / "Annotations/1080p", fps=24)
    assert (masks_of(large), pick(rows_of(large), "ignore")[0]) == ([(1, 1, TWO.tolist())], (None,))


def test_youtube_vos_gives_a_later_object_without_the_others(tmp_path):
    root, data = tmp_path / "vos/valid", dataset_of(tmp_path)
    save_pictures(root / "JPEGImages/ab12", (10, 15, 20, 30), NAME)
    save_masks(root / "Annotations/ab12", {10: ONE, 20: 2 * TWO})
    objects = {"1": {"category": "ape", "frames": ["00010", "00015", "00020"]}, "2": {"frames": ["00020", "00030"]}}
    write(root / "meta.json", {"videos": {"ab12": {"objects": objects}}})
    import_labels(data, root.parent, fps=6)
    assert pick(rows_of(data, kind="mask"), "start_frame", "label") == [(0, "ape"), (2, "object")]
    assert (labelled_in(data, "ab12"), splits_of(data)) == ([0], {"ab12": "val"})


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("00000.png", np.dstack([128 * ONE, 0 * ONE, 0 * ONE]), r"00000\.png: it holds colours"),
        ("00000.png", np.arange(64, 256, dtype=np.uint8).reshape(HEIGHT, WIDTH), "shades of grey"),
        ("00000.png", ONE[:, 1:], "15x12, but the video 'a' is 16x12"),
        ("00000.jpg", ONE, "whole PNG file"),
        ("00009.png", ONE, "no picture for '00009.png'"),
    ],
)
def test_davis_refusals(tmp_path, name, pixels, cause):
    save_pictures(tmp_path / "set/JPEGImages/a", range(2), NAME)
    (folder := tmp_path / "set/Annotations/a").mkdir(parents=True)
    Image.fromarray(pixels).save(folder / name)
    with pytest.raises(LabelFileError, match=cause):
        import_labels(dataset_of(tmp_path), tmp_path / "set", fps=24)


@pytest.mark.parametrize("change", [{"video_np_pairs": [{"video_id": 1, "category_id": 1}]}, {"track": {"score": 0.5}}])
def test_no_true_negatives_where_not_everything_was_looked_for(tmp_path, change):
    data = dataset_of(tmp_path, "bird", "other", size=(WIDTH, HEIGHT), frames=4)
    document = json.loads(vis(tmp_path / "x.json", **change).read_text())
    document["videos"].append({"id": 2, "file_names": [f"other/{n}.jpg" for n in range(4)]})
    summary = import_labels(data, write(tmp_path / "x.json", document))
    assert (len(masks_of(data)), summary.negative_frames, data.views()) == (3, 0, {})


@pytest.mark.parametrize(("masks", "named"), [("2017", ""), ("2017", "Annotations/2017"), ("", "")])
def test_masks_that_are_not_under_their_pictures_resolution(tmp_path, masks, named):
    root, data = tmp_path / "DAVIS", dataset_of(tmp_path)
    save_pictures(root / "JPEGImages/480p/bear", range(2), NAME)
    (folder := root / "Annotations" / masks / "bear").mkdir(parents=True)
    Image.fromarray(ONE).save(folder / "00001.png")
    import_labels(data, root / named, fps=24)
    assert masks_of(data) == [(1, 1, ONE.tolist())]


def test_a_sequence_with_a_damaged_picture_may_be_left_out(tmp_path):
    for name in ("bear", "torn"):
        save_pictures(tmp_path / "DAVIS/JPEGImages" / name, range(2), NAME)
        (folder := tmp_path / "DAVIS/Annotations" / name).mkdir(parents=True)
        Image.fromarray(ONE).save(folder / "00001.png")
    write(tmp_path / "DAVIS/JPEGImages/torn/00000.jpg", "damaged")
    with pytest.warns(VidlabelWarning, match="left out"):
        import_labels(data := dataset_of(tmp_path), tmp_path / "DAVIS", fps=24, skip_unreadable=True)
    assert (list(data.video_ids), masks_of(data)) == (["bear"], [(1, 1, ONE.tolist())])


def test_a_depth_map_is_not_taken_for_thousands_of_objects(tmp_path):
    root, depth = tmp_path / "DAVIS", np.arange(40 * 40, dtype=np.uint16).reshape(40, 40)
    for name, pixels in {
        "JPEGImages/a/00000.jpg": np.zeros((40, 40), np.uint8),
        "Annotations/a/00000.png": depth,
    }.items():
        (root / name).parent.mkdir(parents=True)
        Image.fromarray(pixels).save(root / name)
    with pytest.raises(LabelFileError, match=r"1,599 values.*depth map"):
        import_labels(dataset_of(tmp_path), root, fps=24)
