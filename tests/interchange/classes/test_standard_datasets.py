"""Kinetics, Something-Something, Jester and UCF101, laid out as they unpack."""

import os

import pytest

import vidlabel_data as vd
from tests.interchange.classes.results import labels, splits, write_pictures
from tests.interchange.helpers import pick, rows_of, write

HEADER = "label,youtube_id,time_start,time_end,split,is_cc\n"


@pytest.fixture
def kinetics(data, tmp_path):
    def load(*rows, **options):
        path = write(tmp_path / "k/annotations/list.csv", HEADER + "".join(f"{row},train,0\n" for row in rows))
        return vd.import_labels(data, path, **options)

    return load


def spans(data):
    return pick(rows_of(data), "video_id", "start_frame", "end_frame")


def test_cvdfs_kinetics(data, put, tmp_path):
    put("k/train/-a_000010_000020.mp4", "k/replacement/replacement_for_corrupted_k400/b_000000_000010.mp4")
    put("k/val/zumba/c_1_2_000003_000013.mp4.mkv", "k/test/d_000005_000015.mp4")
    for name in ("b_000000_000010", "e_000001_000011"):
        write(tmp_path / f"k/train/{name}.mp4", "damaged")
    (tmp_path / "k/videos/train/zumba").mkdir(parents=True)
    (tmp_path / "k/videos/train/zumba/-a_000010_000020.mp4").symlink_to(tmp_path / "k/train/-a_000010_000020.mp4")
    rows = 'zumba,-a,10,20\n"air drumming",b,0,10\nabseiling,gone,4,14\nzumba,e,1,11\nzumba,-A,10,20\n'
    write(tmp_path / "k/annotations/train.csv", HEADER + rows.replace("\n", ",train,0\n"))
    write(tmp_path / "k/annotations/val.csv", HEADER + "zumba,c_1_2,3,13,validate,0")
    write(tmp_path / "k/annotations/test.csv", "youtube_id,time_start,time_end,split\nd,5,15,test")
    with pytest.raises(vd.LabelFileError, match=r"gone_000004_000014.*--skip-unreadable"):
        vd.import_labels(data, tmp_path / "k")
    with pytest.warns(vd.VidlabelWarning, match="left out"):
        summary = vd.import_labels(data, tmp_path / "k", skip_unreadable=True)
    assert [(video_id[:2], label) for video_id, label in labels(data)] == [
        *(("-a", "zumba"), ("b_", "air drumming"), ("c_", "zumba"))
    ]
    assert list(splits(data).values()) == ["train", "train", "val", "test"]
    assert data.vocab.names == ["abseiling", "air drumming", "zumba"]  # a class without videos keeps its place
    assert summary.left_out == {"video is missing": 2, "video is damaged": 1, "without a class": 1}


def test_an_untrimmed_video_is_marked_between_its_times(data, put, kinetics):
    put("k/train/long.mp4", frames=60)
    put("k/train/cut.mp4", frames=20)
    kinetics("run,long,3,13", "sit,long,20,30", "run,cut,50,60")
    assert spans(data) == [("cut", 0, 19), ("long", 6, 25), ("long", 40, 59)]


def test_a_file_that_may_be_trimmed_or_whole_is_decided_by_the_others_or_the_flag(data, put, kinetics):
    put("k/train/a.mp4", "k/train/b.mp4", frames=20)
    with pytest.raises(vd.LabelFileError, match=r"two ways.*--time-offset 0"):
        kinetics("run,a,1,11")
    kinetics("run,a,1,11", time_offset=0)
    assert spans(data) == [("a", 2, 19)]
    kinetics("run,a,1,11", "run,b,50,60", replace=True)
    assert spans(data) == [("a", 0, 19), ("b", 0, 19)]


def test_a_short_video_among_untrimmed_ones_is_untrimmed_too(data, put, kinetics):
    put("k/train/long.mp4", frames=60)
    put("k/train/short.mp4", frames=20)
    with pytest.warns(vd.VidlabelWarning, match="cut at its video's end"):
        kinetics("run,long,3,13", "run,short,4,14")
    assert spans(data) == [("long", 6, 25), ("short", 8, 19)]


@pytest.mark.parametrize("name", ["a.mp4", "a_000050_000060.mp4"])
def test_a_file_that_is_neither_the_clip_nor_the_video_gets_no_class(data, put, kinetics, name):
    put(f"k/train/{name}", frames=60)
    with pytest.raises(vd.LabelFileError, match=r"lasts 30\.0 s"):
        kinetics("run,a,50,60")
    with pytest.warns(vd.VidlabelWarning, match=r"lasts 30\.0 s"):
        assert kinetics("run,a,50,60", skip_unreadable=True).rows_added == 0


def test_two_copies_of_a_clip_need_root_and_registered_videos_need_no_file(data, put, kinetics, tmp_path):
    put("k/train/a_000001_000011.mp4", "k/train_256/a_000001_000011.mp4", "far/b_000001_000011.mp4")
    with pytest.raises(vd.LabelFileError, match=r"two ways.*--root"):
        kinetics("run,a,1,11")
    data.add_video(tmp_path / "far/b_000001_000011.mp4", "other")
    kinetics("run,a,1,11", "sit,b,1,11", root=tmp_path / "k/train_256")
    assert labels(data) == [("a_000001_000011", "run"), ("other", "sit")]


def test_missing_clips_cost_no_look_at_the_disk(put, kinetics, monkeypatch):
    put("k/train/a_000000_000010.mp4")
    calls, counts = [], []
    for name in ("stat", "lstat", "scandir", "listdir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *a, _real=real, **k: calls.append(1) or _real(*a, **k))
    for size in (10, 10, 3000):
        rows = (f"class {at % 700},v{at},0,10" for at in range(size))
        calls.clear()
        with pytest.warns(vd.VidlabelWarning, match="left out"):
            summary = kinetics("run,a,0,10", *rows, skip_unreadable=True, dry_run=True)
        counts.append(len(calls))
    assert counts[2] <= counts[1]
    assert (len(summary.skipped_videos), summary.doubts) == (3000, {"videos that are missing": 1})


def test_something_something(data, put, tmp_path):
    put(*(f"s/20bn-something-something-v2/{number}.webm" for number in (1, 2, 3)))
    write(tmp_path / "s/labels/labels.json", {"Wiping something, slowly": "0", "Holding something": "1", "Zz": "2"})
    held = {"id": "1", "label": "holding a cup", "template": "Holding [something]", "placeholders": ["a cup"]}
    write(tmp_path / "s/labels/train.json", [held])
    write(tmp_path / "s/labels/validation.json", [{"id": "2", "template": "Wiping [something], slowly"}])
    write(tmp_path / "s/labels/test.json", [{"id": "3"}])
    write(tmp_path / "s/labels/test-answers.csv", "3;Wiping something, slowly\n")
    assert vd.import_labels(data, tmp_path / "s/labels/test.json", dry_run=True).videos_added == ["3"]
    assert not vd.import_labels(data, tmp_path / "s").left_out
    assert [data.vocab.names.index(label) for _, label in labels(data)] == [1, 0, 0]
    assert pick(rows_of(data), "sentence", "placeholders")[0] == ("holding a cup", ["a cup"])
    assert splits(data) == {"1": "train", "2": "val", "3": "test"}


def test_jester_and_another_datasets_folder_beside_it(data, put, tmp_path):
    write_pictures(tmp_path / "20bn-jester-v1/7", 3)
    write(tmp_path / "jester-v1-labels.csv", "Thumb Up\nNo gesture\n")
    path = write(tmp_path / "jester-v1-train.csv", "7;No gesture\n")
    vd.import_labels(data, path, fps=12)
    assert (labels(data), data.vocab.names) == ([("7", "No gesture")], ["Thumb Up", "No gesture"])
    put("20bn-something-something-v2/7.webm")
    with pytest.raises(vd.LabelFileError, match=r"two ways.*--root"):
        vd.import_labels(data, path)


def test_ucf101s_folds_keep_their_own_splits(data, put, tmp_path):
    one, two = "Hammering/v_Hammering_g01_c01.avi", "HammerThrow/v_HammerThrow_g08_c01.avi"
    put(f"u/UCF-101/{one}", f"u/UCF-101/{two}")
    lists = {"classInd": "1 Archery\r\n2 Hammering\r\n3 HammerThrow", "trainlist01": f"{two} 3", "testlist01": one}
    for name, text in (lists | {"trainlist02": f"{one} 2", "testlist02": two}).items():
        write(tmp_path / f"u/ucfTrainTestlist/{name}.txt", text + "\r\n")
    vd.import_labels(data, tmp_path / "u")
    assert [(label, data.vocab.names.index(label)) for _, label in labels(data)] == [
        ("HammerThrow", 2),
        ("Hammering", 1),
    ]
    assert [list(splits(data, key).values()) for key in ("split1", "split2")] == [["train", "test"], ["test", "train"]]


ARCHERY, BIKING = "Archery/v_Archery_g01_c01", "Biking/v_Biking_g01_c01"


def test_ucf101_24s_list_has_no_suffixes(data, put, tmp_path):
    put(f"u/{ARCHERY}.avi")
    vd.import_labels(data, write(tmp_path / "u/testlist01.txt", ARCHERY))
    assert labels(data) == [("v_Archery_g01_c01", "Archery")]


@pytest.mark.parametrize("options", [{}, {"format": "class_list"}])
def test_a_list_of_ucf101_beside_its_classes_keeps_its_numbers(data, put, tmp_path, options):
    put(f"u/{ARCHERY}.avi", f"u/{BIKING}.avi", "u/Biking/v_Biking_g02_c01.avi")
    write(tmp_path / "u/classInd.txt", "1 Archery\n2 Biking")
    train = write(tmp_path / "u/trainlist01.txt", f"{ARCHERY}.avi 1\n{BIKING}.avi 2")
    vd.import_labels(data, train, **options)
    assert vd.import_labels(data, train).rows_added == 0
    vd.import_labels(data, write(tmp_path / "u/testlist01.txt", "Biking/v_Biking_g02_c01.avi"))
    assert ([label for _, label in labels(data)], data.vocab.names) == (["1", "2", "2"], ["1", "2"])


def test_names_that_join_numbered_classes_warn(data, put, tmp_path):
    put(f"u/{ARCHERY}.avi", f"u/{BIKING}.avi")
    vd.import_labels(data, write(tmp_path / "u/trainlist01.txt", f"{ARCHERY}.avi 0"))
    write(tmp_path / "u/classInd.txt", "1 Archery\n2 Biking")
    with pytest.warns(vd.VidlabelWarning, match="number them alike|another index"):
        vd.import_labels(data, write(tmp_path / "u/testlist01.txt", f"{BIKING}.avi"))


def test_class_folders_with_a_list_among_them_import_whole(data, put, tmp_path):
    put(f"u/{ARCHERY}.avi", f"u/{BIKING}.avi")
    write(tmp_path / "u/trainlist01.txt", f"{ARCHERY}.avi 1")
    vd.import_labels(data, tmp_path / "u")
    assert [label for _, label in labels(data)] == ["Archery", "Biking"]


def test_deepminds_json_is_read_unless_its_table_is_there(data, put, tmp_path):
    put("k/train/long.mp4", frames=60)
    put("k/val/b_000000_000001.mp4")
    clip = {"annotations": {"label": "run", "segment": [3.0, 13.0]}, "duration": 10.0, "subset": "train", "url": ""}
    write(tmp_path / "k/train.json", {"long": clip})
    write(tmp_path / "k/validate.json", {"gone": clip})
    write(tmp_path / "k/validate.csv", HEADER + "run,b,0,1,validate,0")
    vd.import_labels(data, tmp_path / "k")
    assert (spans(data), list(splits(data).values())) == (
        [("b_000000_000001", 0, 1), ("long", 6, 25)],
        ["val", "train"],
    )
    clip["annotations"]["segment"] = [5, 2]
    with pytest.raises(vd.LabelFileError, match="segment of 'long' is 5 to 2"):
        vd.import_labels(data, write(tmp_path / "k/train.json", {"long": clip}))


def test_a_something_something_list_without_brackets(data, put, tmp_path):
    put("s/7.webm")
    vd.import_labels(data, write(tmp_path / "s/train.json", [{"id": 7, "template": "Moving something"}]))
    assert labels(data) == [("7", "Moving something")]
