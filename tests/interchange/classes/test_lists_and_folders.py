"""Lists of videos with their classes, and a folder for each class."""

import pytest

import vidlabel_data as vd
from tests.interchange.classes.results import labels, splits, write_pictures
from tests.interchange.helpers import write


@pytest.fixture
def load(data, tmp_path):
    return lambda text, name="list.txt", **options: vd.import_labels(data, write(tmp_path / name, text), **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.xyz,run\nb.mp4,sit", [("a", "run"), ("b", "sit")]),
        ("a.xyz run\nb.mp4 sit down", [("a", "run"), ("b", "sit down")]),
        ("My list\nb.mp4 run\nclass video  1.mp4 yoga", [("b", "run"), ("class_video__1", "yoga")]),
        ('path label\n"class video  1.mp4" "yoga, slow"', [("class_video__1", "yoga, slow")]),
        ("class video  1.mp4 yoga, slow\nb.mp4 sit", [("b", "sit"), ("class_video__1", "yoga, slow")]),
        ("b.mp4 0 2\na.xyz 1", [("a", "1"), ("b", "0"), ("b", "2")]),
        ("b.mp4,0 2\na.xyz,1", [("a", "1"), ("b", "0"), ("b", "2")]),
        ("b.mp4 2 1\na.xyz 2 0", [("a", "0"), ("b", "1")]),  # with each video's length
        ("video_id,label\nb,run", [("b", "run")]),
    ],
)
def test_every_row_of_a_list_is_read(data, put, load, text, expected):
    put("a.xyz", "b.mp4", "class video  1.mp4")
    load(text)
    assert labels(data) == expected


def test_a_row_above_the_list_is_counted(put, load):
    put("b.mp4")
    assert load("My list\nversion,2\nb.mp4,run").left_out == {"line above the list": 1}


def test_a_first_row_without_a_class_is_counted(data, put, load):
    put("a.mp4", "b.mp4")
    with pytest.warns(vd.VidlabelWarning, match="no class to 'a'"):
        assert load("a.mp4,\nb.mp4,run").left_out == {"without a class": 1}
    assert labels(data) == [("b", "run")]


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ("a.mp4 30 1\nb.mp4 40 0", {}, "two ways.*--classes"),
        ("a.mp4 3", {"classes": 3}, "class 3, but .* 0 to 2"),
        ("a.mp4\nb.mp4", {}, "no labels"),
        ("a.mp4 run\ngone.mp4 run", {}, "gone.mp4.*--skip-unreadable"),
        ("a.mp4 run\nlist.txt run", {}, "--skip-unreadable"),
    ],
)
def test_refusals_name_the_cause(data, put, load, text, options, said):
    put("a.mp4", "b.mp4")
    with pytest.raises(vd.VidlabelError, match=said):
        load(text, **options)
    assert not data.video_ids


def test_a_header_gives_splits_and_facts_and_unknown_columns_warn(data, put, load):
    put("a.mp4", "b.mp4")
    with pytest.warns(vd.VidlabelWarning) as seen:
        load("path,label,split,frames,angle\na.mp4,run,training,2,0\nb.mp4,sit,validation,50,90", "all.csv")
    assert ["'angle'" in str(seen[0].message), "50 frames" in str(seen[1].message), len(seen)] == [True, True, 2]
    assert splits(data) == {"a": "train", "b": "val"}


def test_numbers_keep_their_order_and_classes_keeps_their_places(data, put, load):
    put("a.mp4", "b.mp4", "c.mp4")
    summary = load("a.mp4,10.0\nb.mp4,2.0\nc.mp4,-1", dry_run=True)
    assert (summary.labels_added, "--classes" in str(summary)) == (["-1", "2.0", "10.0"], True)
    load("a.mp4,10.0\nb.mp4,2.0", classes=12)
    assert [data.vocab.names.index(label) for _, label in labels(data)] == [10, 2]


def test_earlier_labels_that_shift_the_indices_warn(put, load):
    put("a.mp4", "b.mp4", "c.mp4")
    load("a.mp4 0\nc.mp4 2", "val.txt")
    with pytest.warns(vd.VidlabelWarning, match="'1' gets 2, not 1"):
        load("b.mp4 1", "train.txt", classes=3)


def test_numbers_that_count_from_1_do_not_take_the_next_name(data, put, load, tmp_path):
    put("run/a.mp4", "sit/b.mp4")
    names = write(tmp_path / "names.txt", "run\nsit\nwalk")
    with pytest.raises(vd.LabelFileError, match="a 'sit' in 'run'"):
        load("run/a.mp4 1\nsit/b.mp4 2", classes=names)
    load("run/a.mp4\nsit/b.mp4", classes=names)
    assert labels(data) == [("a", "run"), ("b", "sit")]


def test_missing_and_damaged_videos_are_skipped_and_named(data, put, load, tmp_path):
    put("a.mp4", "z.mp4")
    bad = {write(tmp_path / f"{at}.mp4", "no video").name: "damaged" for at in range(6)}
    bad |= {f"gone{at}.mp4": "missing" for at in range(6)}
    with pytest.warns(vd.VidlabelWarning) as seen:
        summary = load("".join(f"{name} x\n" for name in ("a.mp4", *bad, "z.mp4")), skip_unreadable=True)
    assert (labels(data), summary.skipped_videos, len(seen)) == ([("a", "x"), ("z", "x")], bad, 4)


def test_a_missing_video_does_not_label_its_namesake(data, put, load):
    put("train/clips/1.mp4", "val/clips/2.mp4")
    load("train/clips/1.mp4,run", "train.csv")
    with pytest.raises(vd.LabelFileError, match="cannot be found"):
        load("val/clips/1.mp4,sit", "val.csv")
    with pytest.warns(vd.VidlabelWarning, match="left out"):
        load("1.mp4,sit\n2.mp4,sit", "val/clips/val.csv", skip_unreadable=True)
    assert labels(data) == [("1", "run"), ("2", "sit")]


def test_a_video_that_changes_its_split_warns(data, put, load):
    put("a.mp4")
    load("a.mp4 run", "train.txt")
    with pytest.warns(vd.VidlabelWarning, match="takes it out of 'train'"):
        load("a.mp4 run", "val.txt")
    assert (splits(data), labels(data)) == ({"a": "val"}, [("a", "run")])


def test_lists_of_extracted_frames(data, load, tmp_path):
    write_pictures(tmp_path / "rawframes/x/one", 3)
    write_pictures(tmp_path / "rawframes/x/two", 4)
    with pytest.raises(vd.LabelFileError, match="an offset, a length and a class"):
        load("x/two 1 2 0", fps=5)
    load("x/one 3 1\nx/two 4 0 1", fps=5)
    assert labels(data) == [("one", "1"), ("two", "0"), ("two", "1")]
    assert data.annotations()["end_frame"].to_pylist() == [2, 3, 3]


def test_a_damaged_folder_of_frames_can_be_skipped(data, load, tmp_path):
    for name in ("one", "two", "three"):
        write_pictures(tmp_path / name, 4)
    (tmp_path / "two/00002.png").unlink()
    with pytest.warns(vd.VidlabelWarning, match="two"):
        load("one 4 0\ntwo 4 0\nthree 4 1", fps=5, skip_unreadable=True)
    assert labels(data) == [("one", "0"), ("three", "1")]


def test_a_folder_of_splits(data, put, tmp_path):
    put("all/train/sit/a.mp4", "all/train/run/b.mp4", "all/valid/hop/c.mp4", "all/test/d.mp4")
    with pytest.warns(vd.VidlabelWarning, match="no class to 'd'"):
        vd.import_labels(data, tmp_path / "all")
    assert (labels(data), data.vocab.names) == ([("a", "sit"), ("b", "run"), ("c", "hop")], ["hop", "run", "sit"])
    assert splits(data) == {"a": "train", "b": "train", "c": "val", "d": "test"}


@pytest.mark.parametrize(
    ("names", "said"),
    [(["train/a.mp4", "val/b.mp4"], "are splits whose classes"), (["day1/run/a.mp4"], "splits rather than classes")],
)
def test_other_folders_are_not_taken_for_classes(data, put, tmp_path, names, said):
    put(*(f"all/{name}" for name in names))
    with pytest.raises(vd.LabelFileError, match=said):
        vd.import_labels(data, tmp_path / "all")


def test_class_folders_of_frames_need_a_rate(data, tmp_path):
    write_pictures(tmp_path / "all/run/one", 3)
    with pytest.raises(vd.LabelFileError, match="--fps"):
        vd.import_labels(data, tmp_path / "all")
    vd.import_labels(data, tmp_path / "all", fps=5)
    assert (labels(data), data.metadata("one").frame_count) == ([("one", "run")], 3)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("path,label,start_date\na.mp4,run,2020-01-01", "whatever 'start date' say"),
        ("youtube_id,path,label,time_start,time_end\nx,a.mp4,run,10,20", "'time start'|youtube id"),
        ("path,label,width,height\na.mp4,run,10,10", "10x10"),
    ],
)
def test_other_columns_only_warn(data, put, load, text, said):
    put("a.mp4")
    with pytest.warns(vd.VidlabelWarning, match=said):
        load(text)
    assert labels(data) == [("a", "run")]


def test_facts_that_are_no_numbers_are_passed_over(data, put, load):
    put("a.mp4")
    assert not load("image,class,fps,frames\na.mp4,run,30000/1001,1-4").left_out
    assert labels(data) == [("a", "run")]


@pytest.mark.parametrize("names", [["videos/a.mp4"], ["JPEGImages/a.jpg"], ["labeled-data/a/1.png", "raw/a.mp4"]])
def test_the_parts_of_a_project_are_no_classes(data, put, tmp_path, names):
    put(*(f"project/{name}" for name in names))
    with pytest.raises(vd.LabelFileError, match="not recognised"):
        vd.import_labels(data, tmp_path / "project")


def test_a_rate_that_makes_no_video_warns(data, tmp_path):
    write_pictures(tmp_path / "x/seq", 2)
    with pytest.warns(vd.VidlabelWarning, match="add-video --fps"):
        vd.import_labels(data, tmp_path / "x", fps=5)
    assert len(data.video_ids) == 2
