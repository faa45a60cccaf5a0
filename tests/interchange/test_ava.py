import numpy as np
import pytest
from PIL import Image

import vidlabel_data as vd
from tests.datasets import recipe
from tests.interchange.helpers import dataset_of, pick, rows_of, write
from tests.videos import frame_number, write_video

ACTIONS = {2: "crawl", 11: "sit", 12: "stand", 80: "watch (a person)"}
LEFT, RIGHT = "0.125,0.25,0.375,0.75", "0.5,0.25,0.75,1.000"


def action_list(path, numbers, key="id"):
    return write(path, "".join(f'item {{\n  name: "{ACTIONS[x]}"\n  {key}: {x}\n}}\n' for x in numbers))


def boxes(dataset):
    return pick(rows_of(dataset, kind="box"), "video_id", "start_frame", "track_id")


def test_the_download_gives_each_persons_actions_and_true_negatives(tmp_path):
    write_video(tmp_path / "ava/videos/-5KQ66BBWC4.mp4", frames=901, rate=1, size=(96, 64), gop=30)
    folder, dataset = tmp_path / "ava/annotations", vd.Dataset.create(tmp_path / "data")
    rows = [f"0910,{LEFT},12,1", f"0910,{RIGHT},11,0", f"0910,{LEFT},80,1", f"0911,{RIGHT},2,0", f"0913,{LEFT},12,1"]
    file = write(folder / "ava_val_v2.2.csv", "".join(f"-5KQ66BBWC4,{row}\n" for row in rows))
    action_list(folder / "ava_action_list_v2.2.pbtxt", ACTIONS, "label_id")
    scored = action_list(folder / "ava_action_list_v2.2_for_activitynet_2019.pbtxt", [11, 12, 80])
    write(folder / "ava_included_timestamps_v2.2.txt", "0910\n0911\n0912\n0913\n0914\n")
    write(folder / "ava_val_excluded_timestamps_v2.2.csv", "-5KQ66BBWC4,0913\n-5KQ66BBWC4,0914\n")
    assert vd.import_labels(dataset, file, dry_run=True).labels_added == [*ACTIONS.values(), "person"]
    summary = vd.import_labels(dataset, file, classes=scored)
    assert summary.left_out == {"at an excluded time": 1, "action that is not in the list": 1}
    assert dataset.metadata(dataset.video_ids[0]).extra["split"] == "val"

    dataset.build()
    clips = vd.load_config(recipe("ava", dataset, tmp_path)).dataset()
    assert clips.class_names == ["sit", "stand", "watch (a person)"]
    shown = [[frame_number(x.permute(1, 2, 0).numpy()) for x in sample["video"]] for sample in clips]
    assert shown == [list(range(key - 8, key + 8, 2)) for key in (10, 11, 12)]
    people = [dict(zip(x["boxes"][:, 0].tolist(), x["track_labels"].tolist(), strict=True)) for x in clips]
    assert people == [{12: [0, 1, 1], 48: [1, 0, 0]}, {48: [0, 0, 0]}, {}]


@pytest.mark.parametrize(
    ("length_s", "second", "options", "frame"),
    [(901, 902, {}, 50), (5000, 902, {}, 22550), (897, 904, {"time_offset": -902}, 50), (30, 2, {}, 50)],
)
def test_the_videos_length_tells_a_cut_from_a_film(tmp_path, length_s, second, options, frame):
    dataset = dataset_of(tmp_path, a=length_s * 25)
    vd.import_labels(dataset, write(tmp_path / "x.csv", f"a,{second:04},{LEFT},12,7"), **options)
    assert boxes(dataset) == [("a", frame, 7)]
    assert rows_of(dataset, kind="box")[0]["box"] == [80, 120, 240, 360]


@pytest.mark.parametrize(
    ("length_s", "second"), [(897, "0902"), (905, "0902"), (1200, "0902"), (10, "5.5"), (30, "40")]
)
def test_an_unclear_length_is_refused_with_the_flag(tmp_path, length_s, second):
    with pytest.raises(vd.LabelFileError, match="--time-offset"):
        vd.import_labels(dataset_of(tmp_path, a=length_s * 25), write(tmp_path / "x.csv", f"a,{second},{LEFT},12"))


def test_kinetics_clips_start_where_their_names_say(tmp_path):
    dataset = dataset_of(tmp_path, "a_000012_000022", "a_000030_000040", "b_000000_000010", frames=250)
    text = f"a,14.03,{LEFT},12\na,14.03,{RIGHT},11\na,31.0,{LEFT},11\nb,3.5"
    summary = vd.import_labels(dataset, write(tmp_path / "kinetics_train_v1.0.csv", text))
    assert boxes(dataset) == [("a_000012_000022", 51, 0), ("a_000012_000022", 51, 1), ("a_000030_000040", 25, 0)]
    assert "without a person, which are true negatives: 1" in str(summary)


def test_a_cut_may_be_a_folder_of_pictures(tmp_path):
    (folder := tmp_path / "frames/a").mkdir(parents=True)
    for number in range(1, 91):
        Image.fromarray(np.full((8, 8), number, np.uint8)).save(folder / f"img_{number:05}.png")
    dataset, file = vd.Dataset.create(tmp_path / "data"), write(tmp_path / "x.csv", f"a,0902,{LEFT},12,0")
    vd.import_labels(dataset, file, fps=30, time_offset=-900)
    assert boxes(dataset) == [("a", 60, 0)]


def test_detections_keep_their_actions_beside_the_true_people(tmp_path):
    dataset = dataset_of(tmp_path, "a")
    vd.import_labels(dataset, write(tmp_path / "true.csv", f"a,1,{LEFT},12,0"))
    text = f"a,1,{RIGHT},11,0.5\na,1,{RIGHT},80,0.75\na,2,{LEFT},,0.25"
    vd.import_labels(dataset, write(tmp_path / "found.csv", text))
    assert pick(rows_of(dataset), "track_id", "label", "confidence") == [
        *[(0, "person", None), (0, "12", None)],
        *[(1, "person", 0.75), (1, "11", 0.5), (1, "80", 0.75), (2, "person", 0.25)],
    ]


def test_two_boxes_with_one_id_keep_their_own_actions(tmp_path):
    dataset = dataset_of(tmp_path, "a")
    with pytest.warns(vd.VidlabelWarning, match="person 3 has two boxes"):
        vd.import_labels(dataset, write(tmp_path / "x.csv", f"a,1,{LEFT},12,3\na,1,{RIGHT},11,3"))
    assert pick(rows_of(dataset), "track_id", "label") == [(3, "person"), (3, "12"), (4, "person"), (4, "11")]


def test_lists_may_be_given_after_the_labels(tmp_path):
    dataset, file = dataset_of(tmp_path, "a"), write(tmp_path / "x.csv", f"a,1,{LEFT},12,0\na,2,{LEFT},12,0")
    lists = [write(tmp_path / "z/excluded_timestamps.csv", "a,0001"), action_list(tmp_path / "z/all.pbtxt", [12])]
    with pytest.raises(vd.LabelFileError, match="holds no labels"):
        vd.import_labels(dataset, lists)
    vd.import_labels(dataset, [file, *lists])
    assert pick(rows_of(dataset), "start_frame", "label") == [(50, "person"), (50, "stand")]


def test_a_replaced_file_takes_back_its_true_negatives(tmp_path):
    dataset = dataset_of(tmp_path, "a")
    vd.import_labels(dataset, write(tmp_path / "x.csv", f"a,1,{LEFT},12,0\na,2\na,3"))
    with pytest.warns(vd.VidlabelWarning, match="second 4 of 'a' is not in the video"):
        text = f"a,1,{LEFT},12,0\na,2,0.5,0.5,0.5,0.5,12,0\na,4,{LEFT},12,0"
        vd.import_labels(dataset, write(tmp_path / "x.csv", text), replace=True)
    assert dataset.views()["a.labelled"].frame_ranges == [(25, 25)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"a,1,{LEFT},12,0\na,2,10,10,50,50,12,0", "line 2: the box .* is not in fractions"),
        (f"a,1,{LEFT},12,0\na,2,{LEFT},sit,0", "line 2: expected a video"),
        (f"a,1,NaN,0,1,1,12,0\na,2,{LEFT},12,0", "line 1: expected a video"),
        (f"video,t,x,y,w,h,action,id\na,1,{LEFT},12,0", "its header has"),
        (f"a,1,{LEFT},12,0.5\na,1,{RIGHT},12,3", "neither people's ids"),
        ("a,1\na,2", "no box"),
        (f"b,1,{LEFT},12,0\na,1,{LEFT},12,0", "'b', which cannot be found .* --skip-unreadable"),
    ],
)
def test_other_content_is_refused(tmp_path, text, cause):
    with pytest.raises(vd.LabelFileError, match=cause):
        vd.import_labels(dataset_of(tmp_path, "a"), write(tmp_path / "x.csv", text), format="ava_csv")


def test_a_list_without_numbers_is_not_counted_from_zero(tmp_path):
    file, names = write(tmp_path / "x.csv", f"a,1,{LEFT},1,0"), write(tmp_path / "names.txt", "sit\nstand")
    with pytest.raises(vd.LabelFileError, match=r"'sit' of names.txt as action 0, or as action 1"):
        vd.import_labels(dataset_of(tmp_path, "a"), file, classes=names)


def test_an_excerpt_gives_no_true_negatives(tmp_path):
    dataset = dataset_of(tmp_path, "a")
    write(tmp_path / "included_timestamps.txt", "1\n2\n3")
    write(tmp_path / "excluded_timestamps.csv", "")
    with pytest.warns(vd.VidlabelWarning, match="seems an excerpt"):
        vd.import_labels(dataset, write(tmp_path / "x.csv", f"a,1,{LEFT},12,0"))
    assert dataset.views()["a.labelled"].frame_ranges == [(25, 25)]
