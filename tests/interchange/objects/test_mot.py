"""MOT's rows as benchmarks, trackers, editors, pandas and NumPy write them, and its downloads."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from tests.interchange.objects.made import HEIGHT, WIDTH, labelled_in, save_pictures, splits_of
from vidlabel_data.errors import LabelFileError, VidlabelWarning
from vidlabel_data.interchange import import_labels

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.errors.VidlabelWarning")
ROWS = [(3, 1, 2, 1, 3, 5, 0.5), (4, 2, 6, 2, 5, 8, 0.25)]
MEANT = [(2, 1, [2, 1, 5, 6]), (3, 2, [6, 2, 11, 10])]
NAMES = ["frame", "id", "x", "y", "w", "h", "conf"]


def text(*tails, header=None):
    lines = [",".join(map(str, row[:6])) + f",{tail}" for row, tail in zip(ROWS, tails, strict=True)]
    return "\n".join(filter(None, [header and ",".join([*NAMES[:6], header]), *lines]))


def sequence(folder, truth="2,1,2,1,3,5,1,1,1", numbers=(1, 2, 3), rate=14):
    save_pictures(folder / "img1", numbers)
    facts = f"name={folder.name}\nframeRate={rate}\nseqLength={len(numbers)}\nimWidth={WIDTH}\nimHeight={HEIGHT}"
    write(folder / "seqinfo.ini", f"[Sequence]\n{facts}")
    write(folder / "det/det.txt", "1,-1,1,1,2,2,0.5")
    if truth:
        write(folder / "gt/gt.txt", truth)
    return folder


@pytest.fixture
def data(tmp_path):
    return dataset_of(tmp_path, "clip", size=(WIDTH, HEIGHT), frames=12)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: np.savetxt(path, ROWS, delimiter=","),
        lambda path: np.savetxt(path, ROWS, header=" ".join(NAMES)),
        lambda path: pd.DataFrame(ROWS, columns=NAMES, index=[1, 5]).to_csv(path),
        lambda path: pd.DataFrame(ROWS, columns=NAMES).reset_index(names="Unnamed: 0").to_csv(path),
        lambda path: pd.DataFrame(ROWS).to_csv(path),
        lambda path: pd.DataFrame(ROWS).to_csv(path, index=False),
    ],
)
def test_tables_saved_by_numpy_and_pandas(tmp_path, data, save):
    save(tmp_path / "clip.txt")
    import_labels(data, tmp_path / "clip.txt")
    assert pick(rows_of(data), "start_frame", "track_id", "box") == MEANT
    assert pick(rows_of(data), "confidence") == [(0.5,), (0.25,)]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("clip.csv", text(0, 1, header="class"), [("class_0", None, None), ("class_1", None, None)]),
        ("clip.csv", text("car,.5", "B2,1", header="label,score"), [("car", 0.5, None), ("B2", 1, None)]),
        ("clip.csv", text(1, 0, header="cls\n-,-,px,px,px,px,-"), [("class_1", None, None), ("class_0", None, None)]),
        ("clip.txt", text(".5,car", ".25,dog"), [("car", 0.5, None), ("dog", 0.25, None)]),
        ("clip.txt", text("1,0,.5", "1,2,.25"), [("class_0", 0.5, None), ("class_2", 0.25, None)]),  # BoxMOT
        ("clip.txt", text("1,2,.5", "1,2,.25"), [("class_2", 0.5, None), ("class_2", 0.25, None)]),
        ("clip.txt", text("1,1,.5", "0,7,1"), [("pedestrian", None, None), ("static_person", None, True)]),
        ("clip.txt", text("1,4,0,0", "1,9,0,1"), [("class_4", None, None), ("class_9", None, None)]),
        ("uav0000086_00000_v.txt", text("1,4,0,2", "0,0,0,0"), [("car", None, None), ("ignored_region", None, True)]),
        ("clip/gt/gt.txt", text("1,4.5,5.1,0", "1,4,5,0"), [("pedestrian", None, None)] * 2),  # MOT15
        ("clip/gt/gt.txt", text(".5,1,1", "0,1,1"), [("pedestrian", 0.5, None), ("pedestrian", None, True)]),
    ],
)
def test_the_fields_after_the_box(tmp_path, data, name, content, expected):
    import_labels(data, write(tmp_path / name, content), video="clip")
    assert pick(rows_of(data), "label", "confidence", "ignore") == expected
    assert pick(rows_of(data), "start_frame", "track_id", "box") == MEANT


@pytest.mark.parametrize(
    ("content", "listed", "warning", "labels"),
    [
        (text("1,2,1.0", "1,-1,1.0"), "car\nbus", "1 of its rows have no class", ["bus", "unlabelled"]),
        (text("1,0,1", "1,1,1"), "car\nbus", "list runs from 1 to 2", ["class_0", "car"]),
        (text("1,1,1", "1,2,1"), None, "MOTChallenge's names", ["pedestrian", "person_on_vehicle"]),
        (text("1,30", "1,0", header="conf,angle"), None, "'angle'", ["pedestrian"] * 2),
    ],
)
def test_doubts(tmp_path, data, content, listed, warning, labels):
    if listed:
        write(tmp_path / "clip/gt/labels.txt", listed)
    with pytest.warns(VidlabelWarning, match=warning):
        import_labels(data, write(tmp_path / "clip/gt/gt.txt", content))
    assert [row["label"] for row in rows_of(data)] == labels


def test_classes_name_a_trackers_numbers(tmp_path, data):
    classes = write(tmp_path / "coco.names", "person\nbicycle\ncar")
    import_labels(data, write(tmp_path / "clip.txt", text(".5,0,-1,-1", ".5,2,-1,-1")), classes=classes)
    assert pick(rows_of(data), "label") == [("person",), ("car",)]


def test_cvats_export_without_pictures(tmp_path, data):
    write(tmp_path / "task/gt/gt.txt", "3,1,2.0,1.0,3.0,5.0,1,2,0.0\r\r\n4,-1,6.0,2.0,5.0,8.0,0,1,1.0\r\r\n")
    write(tmp_path / "task/gt/labels.txt", "red fox\nhare")
    (tmp_path / "task/img1").mkdir()
    import_labels(data, tmp_path / "task", video="clip")
    found = pick(rows_of(data), "track_id", "label", "visibility", "ignore")
    assert found == [(1, "hare", 0, None), (None, "red fox", None, True)]


@pytest.mark.parametrize(
    ("frames", "length", "labelled"),
    [((3, 4, 6), 0, [2, 3, 4, 5]), ((1, 6, 11), 12, [0, 5, 10]), ((3, 4), 11, list(range(11)))],
)
def test_which_frames_ground_truth_speaks_for(tmp_path, data, frames, length, labelled):
    write(tmp_path / "clip/seqinfo.ini", f"[Sequence]\nseqLength={length}")
    import_labels(data, write(tmp_path / "clip/gt/gt.txt", "\n".join(f"{n},1,1,1,2,2,1,1,1" for n in frames)))
    assert labelled_in(data, "clip") == labelled


def test_a_trackers_output_makes_no_true_negatives(tmp_path, data):
    summary = import_labels(data, write(tmp_path / "clip.txt", "1,1,1,1,2,2,1,-1,-1,-1\n2,1,1,1,2,2,1\n5,1,1,1,2,2,1"))
    assert (summary.negative_frames, data.views()) == (0, {})


@pytest.mark.parametrize(("fact", "warning"), [("seqLength=48", "48 frames"), ("frameRate=14", "at 14 frames")])
def test_seqinfo_is_checked(tmp_path, data, fact, warning):
    write(tmp_path / "clip/seqinfo.ini", f"[Sequence]\n{fact}")
    with pytest.warns(VidlabelWarning, match=warning):
        import_labels(data, write(tmp_path / "clip/gt/gt.txt", text("1,1,1", "1,1,1")))


def test_mot17_as_it_unpacks(tmp_path):
    root, data = tmp_path / "download" / "MOT17", dataset_of(tmp_path)
    for first in (sequence(root / "train/MOT17-02-DPM"), sequence(root / "test/MOT17-01-DPM", None, rate=30)):
        for detector in ("FRCNN", "SDP"):
            shutil.copytree(first, first.with_name(first.name.replace("DPM", detector)))
    summary = import_labels(data, root.parent)
    assert splits_of(data) == {"MOT17-01-FRCNN": "test", "MOT17-02-FRCNN": "train"}
    assert [float(data.metadata(name).fps) for name in data.video_ids] == [30, 14]
    assert (pick(rows_of(data), "video_id", "start_frame"), summary.negative_frames) == ([("MOT17-02-FRCNN", 1)], 2)
    for again in (root, root / "train", root / "train/MOT17-02-FRCNN", root / "train/MOT17-02-FRCNN/gt/gt.txt"):
        assert import_labels(data, again).left_out == {"already imported": 1}


def test_splits_may_use_the_same_names(tmp_path):
    data = dataset_of(tmp_path)
    for split in ("train", "val"):
        import_labels(data, sequence(tmp_path / "set" / split / "seq1"))
    assert sorted(splits_of(data).values()) == ["train", "val"]
    assert import_labels(data, tmp_path / "set").left_out == {"already imported": 2}


def test_a_registered_video_comes_before_the_pictures(tmp_path, data):
    sequence(tmp_path / "train/clip", numbers=range(1, 13), rate=25)
    assert import_labels(data, tmp_path / "train").videos_added == []


def test_a_sequence_without_pictures_or_video_is_refused_or_skipped(tmp_path, data):
    sequence(tmp_path / "train/a")
    shutil.rmtree(sequence(tmp_path / "train/b") / "img1")
    with pytest.raises(LabelFileError, match="'b' have no pictures"):
        import_labels(data, tmp_path / "train")
    assert import_labels(data, tmp_path / "train", skip_unreadable=True).videos == ["a"]


@pytest.mark.parametrize("frame", [2, 302])
def test_pictures_that_do_not_start_at_one(tmp_path, data, frame):
    import_labels(data, sequence(tmp_path / "half", f"{frame},1,2,1,3,5,1,1,1", (301, 302, 303)))
    assert pick(rows_of(data), "start_frame") == [(1,)]


def test_pictures_from_zero_leave_a_doubt(tmp_path, data):
    with pytest.warns(VidlabelWarning, match="--frame-offset 1"):
        import_labels(data, sequence(tmp_path / "zero", numbers=(0, 1, 2)))


def test_visdrone_as_it_unpacks(tmp_path, data):
    save_pictures((root := tmp_path / "VisDrone2019-MOT-val") / "sequences/flight", range(1, 5), "{:07}.jpg")
    write(root / "annotations/flight.txt", text("1,4,0,2", "1,9,1,0"))
    assert import_labels(data, root, fps=24).negative_frames == 2
    assert pick(rows_of(data), "label", "truncation", "occlusion") == [("car", None, 2), ("bus", 1, None)]
    assert splits_of(data)["flight"] == "val"


@pytest.mark.parametrize(("name", "seen"), [("clip_gt.txt", 0.25), ("clip.txt", 1)])
def test_ground_truth_under_other_names(tmp_path, data, name, seen):
    with pytest.warns(VidlabelWarning, match="get MOTChallenge's names"):
        import_labels(data, write(tmp_path / name, text("1,3,.5", f"1,1,{seen}")), video="clip")
    assert pick(rows_of(data), "label", "visibility", "confidence")[0] == ("car", 0.5, None)


def test_classes_of_ignored_rows_come_last(tmp_path, data):
    write(tmp_path / "clip/gt/labels.txt", "fox\nhare")
    import_labels(data, write(tmp_path / "clip/gt/gt.txt", text("0,1,1", "1,2,1")))
    assert data.vocab.names == ["hare", "fox"]


def test_a_sequence_that_lacks_a_picture_may_be_left_out(tmp_path):
    sequence(tmp_path / "train/whole")
    sequence(tmp_path / "train/torn", numbers=(1, 2, 4))
    with pytest.warns(VidlabelWarning, match="left out"):
        import_labels(data := dataset_of(tmp_path), tmp_path / "train", skip_unreadable=True)
    assert (list(data.video_ids), pick(rows_of(data), "video_id")) == (["whole"], [("whole",)])
