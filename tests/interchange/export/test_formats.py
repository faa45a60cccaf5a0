"""Each format, as its own tool or a plain parser reads it, and imported again."""

import csv
import json
import zipfile
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pycocotools.coco import COCO

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker, mask
from tests.interchange.export.scenes import FLY, MODEL, POINTS, as_coco, blob, empty, fly, scene, segmented
from tests.interchange.helpers import pick, rows_of, write
from tests.picture_folders import write_pictures
from tests.videos import frame_number
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.masks import decode_mask

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")
OTHER = (50.5, 10.25, 70, 30)
SCORES = [0.9, 0.5, 0]


def imported(tmp_path, path, videos="v", **options):
    vd.import_labels(other := empty(tmp_path / "other", *videos), path, **options)
    return other


def assert_comes_back(dataset, other, *keys, **filters):
    keys = ("video_id", "start_frame", "end_frame", "label", *keys)
    assert pick(rows_of(other, **filters), *keys) == pick(rows_of(dataset, **filters), *keys)


def test_coco_holds_whole_objects(tmp_path):
    rows = [*segmented(0, track_id=4, confidence=0.25, **MODEL), box(1, OTHER, "person", ignore=True)]
    rows += [fly(2, name="ann", scores=SCORES, track_id=2, confidence=0.5, **MODEL)]
    dataset = scene(tmp_path, rows, labels=("car", "person", "fly"))
    summary, _, _ = as_coco(dataset, tmp_path)
    coco = COCO(str(summary.path))
    car, crowd, pose = coco.loadAnns([1, 2, 3])
    assert (car["score"], car["track_id"], car["bbox"], crowd["iscrowd"]) == (0.25, "4", [10, 36, 20, 20], 1)
    assert np.array_equal(coco.annToMask(car), blob())
    assert (pose["keypoints"], pose["keypoint_scores"]) == (np.ravel(POINTS).tolist(), SCORES)
    assert (coco.dataset["info"]["vidlabel_export"], summary.lost) == (summary.record, {})
    assert int(car["vidlabel_id"]) == rows_of(dataset)[0]["annotation_id"]
    other = imported(tmp_path, summary.path)
    assert_comes_back(dataset, other, "box", "track_id", "confidence", "ignore", "keypoints", "scores", kind="box")
    assert_comes_back(dataset, other, "mask", "track_id", kind="mask")


def test_cocos_run_lengths_are_those_of_pycocotools(tmp_path):
    from pycocotools import mask as tools

    random = np.random.default_rng(0)
    masks = [np.ones((64, 96), bool), *(random.random((64, 96)) < share for share in (0.001, 0.5, 0.99))]
    _, coco, _ = as_coco(scene(tmp_path, [mask(frame, pixels) for frame, pixels in enumerate(masks)]), tmp_path)
    for item, pixels in zip(coco["annotations"], masks, strict=True):
        assert tools.frPyObjects(item["segmentation"], 64, 96) == tools.encode(np.asfortranarray(pixels, np.uint8))


def test_cocos_pictures_are_upright_or_the_folders_own(tmp_path):
    dataset = make_dataset(tmp_path, {"turned": [box(3, (1, 1, 9, 9))]}, frames=5, rotation=90)
    dataset.add_video(write_pictures(tmp_path / "shots", range(1, 5)), fps=10)
    dataset.add_annotations([box(2)], "shots")
    path = vd.export_labels(dataset, tmp_path / "out.json").path
    turned, shot = json.loads(path.read_text())["images"]
    assert (shot["file_name"], shot["seq_id"], shot["frame_num"]) == ("shots/00003.png", "shots", 2)
    assert frame_number(np.asarray(Image.open(tmp_path / shot["file_name"]))) == 2
    upright = np.asarray(Image.open(tmp_path / turned["file_name"]))
    assert (turned["width"], upright.shape, frame_number(np.rot90(upright))) == (64, (96, 64, 3), 3)


def flies(tmp_path):
    rows = [fly(0, name="ann", track_id=0), fly(1, track_id=1, scores=SCORES, confidence=0.25, **MODEL)]
    return scene(tmp_path, rows, labels=["fly"])


@pytest.mark.h5py
def test_slp_holds_poses_tracks_scores_and_negatives(tmp_path):
    import sleap_io as sio

    dataset = flies(tmp_path)
    dataset.mark_labelled("v", [5])
    summary = vd.export_labels(dataset, tmp_path / "out.slp", frames="0-1,5-6", incomplete=True)
    project = sio.load_slp(str(summary.path), open_videos=False)
    (person,), (model,), nothing = (frame.instances for frame in project)
    assert [(x.frame_idx, x.is_negative) for x in project] == [(0, False), (1, False), (5, True)] and not nothing
    assert (type(person), person.track.name, model.track.name, model.score) == (sio.Instance, "ann", "track_1", 0.25)
    np.testing.assert_array_equal(person.numpy(), [[10, 19.75], [13.5, 21.5], [np.nan, np.nan]])
    assert (model.points["score"].tolist(), [x.frame_idx for x in project.suggestions]) == (SCORES, [0, 1, 5, 6])
    skeleton = project.skeleton
    assert (skeleton.edge_inds, [sorted(x) for x in skeleton.symmetry_inds]) == ([(0, 1), (0, 2)], [[1, 2]])
    other = imported(tmp_path, summary.path)
    assert_comes_back(dataset, other, "track_id", "origin", "scores")
    assert [np.array(x["keypoints"])[:, :2].tolist() for x in rows_of(other)] == [np.array(POINTS)[:, :2].tolist()] * 2
    assert Skeleton.of(other.vocab.labels[0]) == FLY


@pytest.mark.h5py
def test_slp_does_not_move_points_that_an_earlier_import_left_unshifted(tmp_path):
    import sleap_io as sio

    old = box(0, label="fly", tool="sleap", extra={"vidlabel_data": {"keypoints": POINTS, "source": "a.slp#0"}})
    vd.export_labels(scene(tmp_path, [old], labels=["fly"]), path := tmp_path / "out.slp")
    assert sio.load_slp(str(path), open_videos=False)[0][0].numpy()[0].tolist() == POINTS[0][:2]


@pytest.mark.h5py
def test_slp_leaves_out_a_frame_with_an_animal_that_has_no_points(tmp_path):
    rows = [fly(0), box(0), fly(1), box(1, label="fly")]
    summary = vd.export_labels(scene(tmp_path, rows, labels=["car", "fly"]), tmp_path / "out.slp")
    assert (summary.frames, summary.left_out) == (1, {"without keypoints": 2, "in a frame that lost an object": 1})


@pytest.mark.h5py
def test_slp_opens_on_films_folders_and_stills(tmp_path, sio):
    dataset = make_dataset(tmp_path, {"film": [fly(3)]}, frames=5, labels=[FLY.on("fly")])
    dataset.add_video(write_pictures(tmp_path / "shots", range(8, 12), "{}.png"), fps=10)
    dataset.add_video(write_pictures(tmp_path, [0], "still.png", first=7) / "still.png")
    dataset.add_annotations([fly(2, video_id="shots"), fly(0, video_id="still")])
    project = sio.load_slp(str(vd.export_labels(dataset, tmp_path / "out" / "a.slp").path))
    for video in project.videos:
        video.open(plugin="pyav" if isinstance(video.filename, str) else None)
    assert [frame_number(frame.image) for frame in project] == [3, 2, 7]


def test_cvat_tracks_stop_at_gaps_and_ends(tmp_path):
    rows = [box(n, track_id=3, **MODEL) for n in (0, 1, 4, 11)] + [box(4, OTHER, ignore=True)]
    with pytest.warns(vd.VidlabelWarning, match="several labels"):
        dataset = scene(tmp_path, [*rows, box(7, label="person", track_id=3)])
    summary = vd.export_labels(dataset, tmp_path / "out.xml")
    found = [
        (x.get("id"), x.get("label"), x.get("source"), [(int(y.get("frame")), y.get("outside")) for y in x])
        for x in ElementTree.parse(summary.path).iter("track")
    ]
    assert found == [
        ("3", "car", "auto", [(0, "0"), (1, "0"), (2, "1"), (4, "0"), (5, "1"), (11, "0")]),
        ("4", "car", "manual", [(4, "0"), (5, "1")]),
        ("5", "person", "manual", [(7, "0"), (8, "1")]),
    ]
    assert "made-up track, since the format needs one: 2." in str(summary)
    other = imported(tmp_path, summary.path)
    assert_comes_back(dataset, other)
    assert sorted(pick(rows_of(other), "box", "ignore"), key=str) == sorted(
        pick(rows_of(dataset), "box", "ignore"), key=str
    )
    assert other.find_view("v.labelled") is None  # the frames between were never searched


def test_cvat_holds_masks_and_skeletons(tmp_path):
    rows = [*segmented(0, track_id=0), *segmented(1, track_id=0), fly(1, track_id=1), fly(2, track_id=1)]
    dataset = scene(tmp_path, rows, labels=("car", "fly"))
    summary = vd.export_labels(dataset, path := tmp_path / "out.xml")
    root = ElementTree.parse(path)
    masks = [track for track in root.iter("track") if track[0].tag == "mask"]
    assert [(x.findtext("mask/attribute"), len(x)) for x in masks] == [("0", 2)] * 2  # an upload keeps one a track
    assert (root.find("track/box"), summary.lost) == (None, {"boxes": 4})
    runs = [int(run) for run in masks[0][0].get("rle").split(",")]
    assert np.array_equal(np.repeat(np.arange(len(runs)) % 2, runs).reshape(10, 16), blob()[40:50, 12:28])
    flags = [(x.get("label"), x.get("outside"), x.get("occluded")) for x in root.find("track/skeleton")]
    assert flags == [("head", "0", "0"), ("left", "0", "1"), ("right", "1", "0")]
    specs = json.loads((tmp_path / "out.labels.json").read_text())
    assert (specs[1]["type"], [x["name"] for x in specs[1]["sublabels"]]) == ("skeleton", list(FLY.names))
    other = imported(tmp_path, path)
    assert_comes_back(dataset, other, "kind", "track_id", "keypoints")
    assert all(np.array_equal(decode_mask(row["mask"]), blob()) for row in rows_of(other, kind="mask"))
    assert Skeleton.of(other.vocab.labels[1]).edges == FLY.edges


def test_a_track_of_boxes_and_masks_stays_one_when_cvat_numbers_it_anew(tmp_path):
    dataset = scene(tmp_path, [box(0, track_id=5), *segmented(1, track_id=5), box(2, track_id=5)])
    root = ElementTree.parse(path := vd.export_labels(dataset, tmp_path / "out.xml").path)
    root.find("meta").remove(root.find("meta/vidlabel_export"))
    for number, track in enumerate(root.iter("track")):
        track.set("id", str(number))
    root.write(path)
    assert_comes_back(dataset, imported(tmp_path, path), "kind", "track_id")


@pytest.mark.parametrize(
    ("label", "cause"), [(Skeleton(("a", "b", "a")).on("fly"), "keypoints of one name"), ("a\x07", "XML cannot")]
)
def test_cvat_refuses_names_that_it_cannot_hold(tmp_path, label, cause):
    dataset = scene(tmp_path, [box(0)], labels=["car", label])
    with pytest.raises(vd.LabelFileError, match=cause):
        vd.export_labels(dataset, tmp_path / "out.xml")


def test_cvat_keeps_a_labels_text_and_writes_a_file_for_each_video(tmp_path):
    label = '<b>"Bär" & co'
    dataset = scene(tmp_path, [box(0, label=label), box(1, label=label, video_id="w")], labels=[label], videos="vw")
    folder = vd.export_labels(dataset, tmp_path / "cvat", format="cvat_video").path
    assert_comes_back(dataset, imported(tmp_path, sorted(folder.glob("*.xml")), "vw"), "box")
    write(folder / "v.xml", "corrected").with_name("w.xml").unlink()
    with pytest.raises(vd.LabelFileError, match=r"v\.xml already exists"):
        vd.export_labels(dataset, folder, format="cvat_video")
    assert not (folder / "w.xml").exists()


def test_mot_ground_truth_is_laid_out_as_the_benchmarks(tmp_path):
    rows = [box(0, track_id=1), box(2, OTHER, "person", track_id=2, ignore=True), box(1, track_id=1, video_id="w")]
    dataset = scene(tmp_path, rows, videos="vw")
    summary = vd.export_labels(dataset, folder := tmp_path / "mot", format="mot")
    assert (folder / "v/gt/gt.txt").read_text() == "1,1,10,36,20,20,1,1,1\n3,2,50.5,10.25,19.5,19.75,0,2,1\n"
    assert "take for empty: 21." in str(summary)
    assert "seqLength=12\nimWidth=96\nimHeight=64\n" in (folder / "v/seqinfo.ini").read_text()
    assert_comes_back(dataset, imported(tmp_path, [folder / "v", folder / "w"], "vw"), "box", "track_id", "ignore")
    with zipfile.ZipFile(vd.export_labels(dataset, tmp_path / "v.zip", format="mot", videos=["v"]).path) as archive:
        assert archive.read("gt/labels.txt") == b"car\nperson\n"
        assert archive.read("gt/gt.txt") == (folder / "v/gt/gt.txt").read_bytes()


def test_mot_results_have_scores_and_ids_from_1(tmp_path):
    rows = [box(0, label="rat", track_id=0, confidence=0.25, **MODEL), box(0, OTHER, "rat", confidence=1e-4, **MODEL)]
    dataset = scene(tmp_path, rows, labels=["rat"])
    folder = vd.export_labels(dataset, tmp_path / "net", format="mot").path
    lines = ["1,1,10,36,20,20,0.25,-1,-1,-1", "1,2,50.5,10.25,19.5,19.75,0.0001,-1,-1,-1"]
    assert ([x.name for x in folder.iterdir()], (folder / "v.txt").read_text().splitlines()) == (["v.txt"], lines)
    back = rows_of(imported(tmp_path, folder / "v.txt", label="rat"))
    assert sorted(pick(back, "box", "confidence")) == sorted(pick(rows_of(dataset), "box", "confidence"))


def index_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("scale", "schema"), [(None, "mosaic_v1"), (0.5, "mosaic_cm_v1")])
def test_mosaics_track_tables(tmp_path, scale, schema):
    dataset = flies(tmp_path)
    summary = vd.export_labels(dataset, tmp_path / "m", format=schema, cm_per_pixel=scale)
    (entry,) = index_of(tmp_path / "m/tracks/index.csv")
    assert (entry["std_format"], entry["sequence"], entry["run_id"]) == (schema, "v", summary.path.name)
    table = pq.read_table(tmp_path / "m" / entry["abs_path"]).to_pydict()
    assert (table["frame"], table["time"], table["id"], table["poseP0"]) == ([0, 1], [0, 0.04], [0, 1], [1, 0.9])
    assert (table["X"], table["poseX0"]) == ([12.25 * (scale or 1)] * 2, [10.5] * 2)  # keypoints stay pixels
    other = imported(tmp_path, tmp_path / "m")
    assert_comes_back(dataset, other, "box", "track_id", "name")
    assert [x["keypoints"][0] for x in rows_of(other)] == [POINTS[0]] * 2


def test_a_mosaic_dataset_keeps_its_other_runs(tmp_path):
    write(tmp_path / "m/dataset.yaml", "roots: {tracks: tables}")
    write(index := tmp_path / "m/tables/index.csv", "abs_path,run_id,group,sequence,own\nt/v.parquet,trex.1-0,,v,x\n")
    dataset = scene(tmp_path, [box(0)])
    first, again = (vd.export_labels(dataset, tmp_path / "m", format="mosaic_v1") for _ in range(2))
    assert (first.is_new, again.is_new, f"name this one: {first.path.name}" in str(first)) == (True, False, True)
    assert pick(index_of(index), "run_id", "own") == [("trex.1-0", "x"), (first.path.name, "")]
    assert pq.read_table(first.path / "v.parquet")["X"].to_pylist() == [20]
    index.unlink()  # as if the export had been killed between the two
    assert vd.export_labels(dataset, tmp_path / "m", format="mosaic_v1").is_new and len(index_of(index)) == 1


def bouts(tmp_path, label="=1+1"):
    rows = [marker(2, 4, label, track_id=0, confidence=0.25, **MODEL), marker(4, 4, "jump"), marker(11, 11, "jump")]
    return scene(tmp_path, [*rows, fly(0, name="007", track_id=0)], labels=("fly", label, "jump"))


def test_mosaics_label_files(tmp_path):
    dataset = bouts(tmp_path, "groom")
    vd.export_labels(dataset, tmp_path / "m", format="mosaic_labels")
    (entry,) = index_of(index := tmp_path / "m/labels/behavior/index.csv")
    assert (entry["label_ids"], entry["label_names"], entry["n_frames"]) == ("0,1,2", "none,groom,jump", "12")
    with np.load(tmp_path / "m" / entry["abs_path"]) as file:
        events = np.column_stack([file["frames"], file["labels"], file["individual_ids"]]).tolist()
    assert events == [[2, 1, 0, -1], [3, 1, 0, -1], [4, 1, 0, -1], [4, 2, -1, -1], [11, 2, -1, -1]]
    assert_comes_back(dataset, imported(tmp_path, index), "track_id", kind="marker")


def test_bouts_stay_text_in_a_spreadsheet(tmp_path):
    dataset = bouts(tmp_path)
    summary = vd.export_labels(dataset, tmp_path / "bouts.csv")
    header, *lines = csv.reader(summary.path.read_text("utf-8-sig").splitlines())
    assert header[:8] == ["video", "subject", "track", "behaviour", "start_frame", "end_frame", "start_s", "end_s"]
    assert lines[0][:9] == ["v", "'007", "0", "'=1+1", "2", "4", "0.080000", "0.200000", "0.25"]
    assert (lines[2][7], summary.bouts, summary.left_out) == ("0.480000", 3, {"box or mask": 1})
    assert_comes_back(dataset, imported(tmp_path, summary.path), "track_id", "confidence", "origin", kind="marker")
    assert vd.export_labels(dataset, tmp_path / "some.csv", frames="3,5-10").bouts == 1


def test_bouts_take_their_seconds_from_the_videos_own_clock(tmp_path):
    dataset = make_dataset(tmp_path, {"v": [marker(1, 2)]}, frames=5, pts=[0, 1, 2, 10, 11])
    line = vd.export_labels(dataset, tmp_path / "bouts.csv").path.read_text("utf-8-sig").splitlines()[1]
    assert line.split(",")[6:8] == ["0.040000", "0.400000"]
