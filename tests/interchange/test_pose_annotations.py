import copy
import hashlib
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import vidlabel_data as vd
from tests.interchange.helpers import dataset_of, pick, rows_of, write
from tests.videos import frame_number, write_video
from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange import export_labels, import_labels


def frame(number, objects, usable=True):
    place = {"image": f"f/{number}.png", "sequence": "tank", "frame_index": number}
    return place | {"width": 96, "height": 64, "usable": usable, "objects": objects}


FISH = {"pose": 7, "alias": 2, "track_id": "0", "keypoints": [[10, 10, 2], None, [20, 30, 1]]}
DRAWN = {"pose": 7, "track_id": "stray", "keypoints": [None] * 3, "bbox": [1.1, 2, 3.3, 4], "origin": "heuristic"}
POSE = {"id": 7, "name": "fish", "keypoints": ["snout", "fin", "tail"], "aliases": [{"id": 2, "name": "big"}]}
PAYLOAD = {
    "format": "mosaic-pose-annotations",
    "version": 1,
    "bbox_policy": {},
    "poses": [POSE | {"skeleton": [[0, 1], [1, 2]]}],
    "frames": [frame(3, [DRAWN | {"source_ref": "run 1"}, FISH]), frame(4, []), frame(6, [FISH], usable=False)],
}


@pytest.fixture
def dataset(tmp_path):
    dataset = dataset_of(tmp_path)
    dataset.add_video(write_video(tmp_path / "tank.mp4", frames=12))
    return dataset


def changed(path, value):
    payload = part = copy.deepcopy(PAYLOAD)
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        part = part[key]
    part[last] = value
    return payload


def save_revision(folder, number, payload):
    data = write(folder / f"rev{number}" / "annotations.mosaic.json", payload).read_bytes()
    digest = hashlib.blake2b(data, digest_size=8).hexdigest()
    write(folder / f"rev{number}" / "manifest.json", {"digest": digest, "key": "set", "unknown": 1})


def test_usable_frames_are_listed_by_a_view(tmp_path, dataset):
    summary = import_labels(dataset, write(tmp_path / "poses.json", PAYLOAD))
    assert pick(rows_of(dataset), "start_frame", "track_id", "name", "origin", "box") == [
        (3, 0, "big", "imported", [9, 8, 21, 32]),
        (3, 1, "stray", "x-heuristic", pytest.approx([1.1, 2, 4.4, 6])),
    ]
    assert summary.left_out == {"in a frame that is not usable": 1}
    assert dataset.views()["tank.labelled"].windows == [(3, 4)]
    assert 'views=["*.labelled"]' in str(summary)


def test_without_the_recording_images_become_videos(tmp_path):
    dataset = dataset_of(tmp_path)
    save_revision(tmp_path / "m/labels_raw/keypoints/set", 1, PAYLOAD)
    (tmp_path / "m/f").mkdir()
    for number in (3, 4, 6):
        Image.new("RGB", (96, 64)).save(tmp_path / f"m/f/{number}.png")
    assert import_labels(dataset, tmp_path / "m").videos_added == ["3", "4"]
    revision = export_labels(dataset, tmp_path / "m", key="set").path
    frames = json.loads((revision / "annotations.mosaic.json").read_text())["frames"]
    assert (revision.name, [(x["image"], len(x["objects"])) for x in frames]) == (
        "rev2",
        [("f/3.png", 2), ("f/4.png", 0)],
    )


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("format", "coco", "'format' is 'coco'"),
        ("version", 2, "'version' is 2"),
        ("bbox_policy.margn", 1, "Did you mean 'margin'"),
        ("bbox_policy", "tight", "bbox_policy"),
        ("bbox_policy.method", "oriented", "head_index"),
        ("frames.0.colour", 1, "unknown key"),
        ("frames.0", {"image": "x"}, "is required"),
        ("frames.0.width", 100, "100x64, but the video 'tank' is 96x64"),
        ("frames.1.frame_index", 12, "up to frame 12"),
        ("frames.0.objects.1.keypoints.0", [1, 1, 0], "1 or 2"),
        ("frames.0.objects.1.keypoints.0", [float("nan"), 1, 2], "finite"),
        ("frames.0.objects.1.keypoints", [None], "1 keypoints, but 'fish' has 3"),
        ("frames.0.objects.1.pose", 8, "not declared"),
        ("frames.0.objects.1.alias", 3, "alias 3"),
        ("frames.0.objects.1.track_id", 3, "string"),
        ("poses", [POSE, POSE], "pose id"),
        ("poses", [POSE, POSE | {"id": 8}], "alias id"),
        ("poses.0.symmetries", [[1, 0]], "0 <= a < b < 3"),
        ("poses.0.symmetries", [[0, 1], [1, 2]], "keypoint in symmetries"),
    ],
)
def test_rules(tmp_path, path, value, cause):
    with pytest.raises(LabelFileError, match=cause):
        import_labels(dataset_of(tmp_path, size=(96, 64), tank=12), write(tmp_path / "p.json", changed(path, value)))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("version", 0),
        ("poses.0.skeleton", [[0, 9]]),
        ("poses.0.keypoints", ["a", "a", "a"]),
        ("frames.0.width", "96"),
        ("frames.0.objects.1.keypoints.0", [-5, "500", 2]),
        ("frames.0.objects.1.keypoints.2", [20, 10, 2]),
        ("bbox_policy.margin", -0.1),
    ],
)
def test_oddities_that_are_accepted(tmp_path, path, value):
    dataset = dataset_of(tmp_path, size=(96, 64), tank=12)
    assert import_labels(dataset, write(tmp_path / "p.json", changed(path, value))).rows_added == 2


def test_a_newer_revision_replaces_rows_and_negatives(tmp_path, dataset):
    folder = tmp_path / "set"
    save_revision(folder, 9, PAYLOAD)
    save_revision(folder, 10, changed("frames", [frame(8, [FISH])]))
    assert import_labels(dataset, folder, revision=9).rows_added == 2
    import_labels(dataset, folder, replace=True)
    assert (pick(rows_of(dataset), "start_frame"), dataset.views()["tank.labelled"].windows) == ([(8,)], [(8, 8)])
    write(folder / "rev9" / "annotations.mosaic.json", changed("version", 0))
    with pytest.raises(LabelFileError, match="digest"):
        import_labels(dataset, folder / "rev9" / "annotations.mosaic.json")


def test_an_export_gives_back_what_was_imported(tmp_path, dataset):
    import_labels(dataset, write(tmp_path / "poses.json", PAYLOAD))
    revision = export_labels(dataset, tmp_path / "m").path
    data = (revision / "annotations.mosaic.json").read_bytes()
    payload, manifest = json.loads(data), json.loads((revision / "manifest.json").read_text())
    assert data == json.dumps(payload, sort_keys=True, separators=(",", ":")).encode()
    assert manifest["digest"] == hashlib.blake2b(data, digest_size=8).hexdigest()
    assert payload["poses"] == [PAYLOAD["poses"][0] | {"symmetries": []}]
    unset = dict.fromkeys(["alias", "bbox", "origin", "source_ref"])
    for ours, theirs in zip(payload["frames"], PAYLOAD["frames"][:2], strict=True):
        assert ours == theirs | {"image": ours["image"], "objects": [unset | x for x in theirs["objects"]]}
        picture = Image.open(revision / manifest["image_root"] / ours["image"])
        assert frame_number(np.asarray(picture)) == ours["frame_index"]
    fish = COCO(str(revision / "annotations.coco.json")).anns[2]
    assert (fish["bbox"], fish["keypoints"]) == ([9, 8, 12, 24], [10, 10, 2, 0, 0, 0, 20, 30, 1])
    assert fish["attributes"] == {"alias": "big", "alias_id": 2, "bbox_source": "derived"}


def test_revisions_are_never_edited_or_numbered_twice(tmp_path, dataset):
    import_labels(dataset, write(tmp_path / "poses.json", PAYLOAD))
    release, first = dataset.build().release_id, export_labels(dataset, tmp_path / "m")
    saved = (first.path / "manifest.json").read_bytes()
    again = export_labels(dataset, tmp_path / "m", release=release)
    assert (again.path, again.is_new) == (first.path, False)
    dataset.set_status("rejected", track_id=1)
    second = export_labels(dataset, tmp_path / "m")
    assert (second.path.name, second.objects, second.left_out) == ("rev2", 1, {"rejected": 1})
    shutil.rmtree(second.path)
    assert export_labels(dataset, tmp_path / "m").path.name == "rev3"
    assert (first.path / "manifest.json").read_bytes() == saved


def test_coco_export_imports_again_and_overwrites_nothing(tmp_path, dataset):
    import_labels(dataset, write(tmp_path / "poses.json", PAYLOAD))
    export_labels(dataset, path := tmp_path / "out" / "coco.json")
    other = dataset_of(tmp_path / "other", size=(96, 64), tank=12)
    assert import_labels(other, path).negative_frames == 1
    keys = ("start_frame", "track_id", "name", "label", "box", "keypoints")
    assert pick(rows_of(other), *keys) == pick(rows_of(dataset), *keys)
    for options, cause in [({}, "already exists"), ({"key": "../x"}, "key"), ({"format": "yolo"}, "'coco'")]:
        with pytest.raises(LabelFileError, match=cause):
            export_labels(dataset, path, **options)


def test_the_summarys_advice_brings_true_negatives_to_training(tmp_path, dataset):
    import_labels(dataset, write(tmp_path / "poses.json", PAYLOAD))
    release = dataset.build().release_id
    samples = vd.FrameDataset(dataset.root, release=release, views=["*.labelled"], keypoints=True)
    found = [(int(samples[at]["frame_index"]), samples[at]["keypoints"].shape) for at in range(len(samples))]
    assert found == [(3, (2, 3, 3)), (4, (0, 3, 3))] and samples[1]["annotated"]


def test_a_view_can_be_deleted_unless_rows_are_tagged_with_it(tmp_path, dataset):
    import_labels(dataset, write(tmp_path / "poses.json", PAYLOAD))
    row = {"label": dataset.vocab.names[0], "start_frame": 3, "origin": "model", "view_id": "tank.labelled"}
    dataset.add_annotations([row])
    with pytest.raises(vd.DatasetError, match="1 rows are tagged"):
        dataset.delete_view("tank.labelled")
    dataset.delete_annotations(view_id="tank.labelled")
    dataset.delete_view("tank.labelled")
    assert dataset.views() == {} and dataset.validate() == []
