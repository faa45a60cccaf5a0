"""What holds for every format, shown with the simplest one."""

import subprocess
import sys

import pytest

from tests.interchange.helpers import dataset_of, files_of, pick, rows_of, write
from tests.videos import write_video
from vidlabel_data.errors import ConfigError, LabelFileError, MissingExtraError, VidlabelWarning
from vidlabel_data.interchange import import_labels
from vidlabel_data.interchange.registry import FORMATS

TRACKS = "1,1,10,20,30,40,0.5,-1,-1,-1\n2,1,11,20,30,40,0.25,-1,-1,-1\n2,2,50,60,10,10,0.75,-1,-1,-1\n"


@pytest.fixture
def dataset(tmp_path):
    return dataset_of(tmp_path, "a", "b")


def test_rows_say_where_they_came_from(tmp_path, dataset):
    summary = import_labels(dataset.root, write(tmp_path / "A.tracker.txt", TRACKS), author="Kim")
    assert pick(rows_of(dataset), "video_id", "start_frame", "track_id", "box", "confidence") == [
        ("a", 0, 1, [10, 20, 40, 60], 0.5),
        ("a", 1, 1, [11, 20, 41, 60], 0.25),
        ("a", 1, 2, [50, 60, 60, 70], 0.75),
    ]
    assert set(pick(rows_of(dataset), "origin", "tool", "author")) == {("imported", "motchallenge", "Kim")}
    assert summary.labels_added == dataset.vocab.names == ["pedestrian"]


def test_a_dry_run_reports_the_same_and_writes_nothing(tmp_path, dataset):
    path, before = write(tmp_path / "a.txt", TRACKS), files_of(dataset)
    dry = import_labels(dataset, path, dry_run=True)
    assert files_of(dataset) == before
    assert str(dry) == f"Dry run: nothing was written.\n{import_labels(dataset, path)}"


def test_one_bad_file_stops_them_all(tmp_path, dataset):
    files = [write(tmp_path / "a.txt", TRACKS), write(tmp_path / "b.txt", "101,1,1,1,5,5\n")]
    before = files_of(dataset)
    with pytest.raises(LabelFileError, match="up to frame 100, but the video 'b' has 100 frames"):
        import_labels(dataset, files)
    assert files_of(dataset) == before


def test_the_same_rows_are_imported_once_under_any_name(tmp_path, dataset):
    import_labels(dataset, write(tmp_path / "a.txt", TRACKS))
    for path in (tmp_path / "a.txt", write(tmp_path / "copy.csv", TRACKS.replace("\n", "\r\n"))):
        summary = import_labels(dataset, path, video="a")
        assert (summary.rows_added, summary.left_out) == (0, {"already imported": 3})
    assert len(rows_of(dataset)) == 3


@pytest.mark.filterwarnings("ignore:.*rows equal ones")
def test_replace_swaps_only_that_files_rows_and_keeps_its_track_ids(tmp_path, dataset):
    for at, name in enumerate(["first", "second", "third"]):
        import_labels(dataset, write(tmp_path / f"{name}.txt", TRACKS.replace("50", str(at))), video="a")
    import_labels(dataset, tmp_path / "second.txt", video="b")
    corrected = write(tmp_path / "second.txt", "9,1,1,1,5,5\n9,2,1,1,5,5\n")
    with pytest.raises(LabelFileError, match="--replace"):
        import_labels(dataset, corrected, video="a")
    summary = import_labels(dataset, corrected, video="a", replace=True)
    assert (summary.replaced, summary.rows_added, len(rows_of(dataset, video_id="b"))) == (3, 2, 3)
    assert pick(rows_of(dataset, video_id="a"), "start_frame", "track_id") == [
        *[(0, 1), (0, 5), (1, 1), (1, 2), (1, 5), (1, 6)],
        *[(8, 3), (8, 4)],
    ]


def test_replace_under_a_new_name_does_not_add_a_second_copy(tmp_path, dataset):
    import_labels(dataset, write(tmp_path / "a.txt", TRACKS))
    with pytest.raises(LabelFileError, match=r"only from 'a\.txt'"):
        import_labels(dataset, write(tmp_path / "a.v2.txt", "1,1,1,1,5,5"), replace=True)


def test_a_grown_copy_under_a_new_name_is_warned_of(tmp_path, dataset):
    import_labels(dataset, write(tmp_path / "a.txt", TRACKS))
    with pytest.warns(UserWarning, match="3 rows equal ones that the video 'a' already has"):
        import_labels(dataset, write(tmp_path / "a.v2.txt", TRACKS + "3,1,1,1,5,5,1,-1,-1,-1"), dry_run=True)


def test_namesakes_in_one_import_do_not_replace_each_other(tmp_path, dataset):
    files = [write(tmp_path / "x" / "a.txt", TRACKS), write(tmp_path / "y" / "a.txt", "1,1,1,1,5,5")]
    with pytest.raises(LabelFileError, match="rename the file"):
        import_labels(dataset, files, replace=True)


def test_a_longer_name_is_not_taken_for_a_video(tmp_path, dataset):
    with pytest.raises(LabelFileError, match=r"matches 'a_night'.*--video"):
        import_labels(dataset, write(tmp_path / "a_night.txt", TRACKS))


def test_videos_match_by_file_name_and_folders_break_ties(tmp_path):
    dataset = dataset_of(tmp_path)
    for at, name in enumerate(["one", "two"]):
        dataset.add_video(write_video(tmp_path / name / "My Clip.mp4", frames=3, first=at), name)
    assert import_labels(dataset, write(tmp_path / "two" / "my clip.txt", "1,1,1,1,5,5")).videos == ["two"]
    with pytest.raises(LabelFileError, match="fits the videos 'one', 'two'"):
        import_labels(dataset, write(tmp_path / "My Clip.txt", "1,1,1,1,5,5"))


def test_frames_from_zero_need_an_offset(tmp_path, dataset):
    path = write(tmp_path / "a.txt", "0,1,1,1,5,5")
    with pytest.raises(LabelFileError, match="--frame-offset 1"):
        import_labels(dataset, path)
    import_labels(dataset, path, frame_offset=1, rename={"pedestrian": "ant"})
    assert pick(rows_of(dataset), "start_frame", "label") == [(0, "ant")]


@pytest.mark.parametrize(
    ("text", "options", "warning", "tracks"),
    [
        ("1,1,630,1,50,5", {}, "frame", [1]),
        ("1,1,1,1,5,5\n1,1,9,9,5,5", {}, "repeat a track", [None, 1]),
        ("1,1,1,1,5,5", {"cm_per_pixel": 2}, "'cm_per_pixel' had no effect", [1]),
        ("1,1,1,1,5,5", {"rename": {"cat": "dog"}}, "no label 'cat'", [1]),
    ],
)
def test_oddities_warn_and_lose_nothing(tmp_path, dataset, text, options, warning, tracks):
    with pytest.warns(VidlabelWarning, match=warning):
        import_labels(dataset, write(tmp_path / "a.txt", text), **options)
    assert [row["track_id"] for row in rows_of(dataset)] == tracks


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TRACKS.replace("\n", "\r\n"),
        TRACKS.replace(",", ";").replace(".", ","),
        TRACKS.replace(",", "\t"),
        TRACKS.replace(",", " "),
        TRACKS.replace(",", ", "),
        "My tracks\n\nFrame,Id,X,Y,W,H\n" + TRACKS.replace("\n", ",,\n,,,\n\n"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_rows(tmp_path, dataset, saved):
    import_labels(dataset, write(tmp_path / "a.txt", TRACKS))
    assert import_labels(dataset, write(tmp_path / "a.csv", saved)).left_out == {"already imported": 3}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TRACKS.encode("utf-16"), "not UTF-8"),
        (b"1;1;1.234;1,5;5;5", "line 1: '1,5' is ambiguous"),
        (b"1,1,1,1,5,5\n2,1,1", "line 2: expected frame"),
        (b"hello", "not recognised"),
    ],
)
def test_unreadable_text_names_the_cause(tmp_path, dataset, data, cause):
    (tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(LabelFileError, match=cause):
        import_labels(dataset, tmp_path / "a.txt")


@pytest.mark.parametrize("data", [b"", b"[1]", b'{"a": {"b": 1}}', b"PK\x03\x04\xff" * 9])
@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.h5py
def test_a_file_of_another_kind_is_our_error(tmp_path, dataset, name, data):
    for suffix in (".json", ".h5", ".parquet"):
        (path := tmp_path / f"a{suffix}").write_bytes(data or b"?")
        with pytest.raises(LabelFileError):
            import_labels(dataset, path, format=name, allow_pickle=True, cm_per_pixel=1)


def test_mistyped_names_get_suggestions(tmp_path, dataset):
    path = write(tmp_path / "a.txt", TRACKS)
    with pytest.raises(LabelFileError, match="Did you mean 'deeplabcut'"):
        import_labels(dataset, path, format="DeepLabCat")
    with pytest.raises(ConfigError, match="Did you mean 'box_size'"):
        import_labels(dataset, path, boxsize=3)


def test_a_missing_library_is_named_with_its_install_line(tmp_path, dataset, monkeypatch):
    monkeypatch.setitem(sys.modules, "sleap_io", None)
    with pytest.raises(MissingExtraError, match=r"sleap_io.*vidlabel-data\[import\]"):
        import_labels(dataset, write(tmp_path / "a.slp", ""))


def test_heavy_libraries_wait_for_their_format():
    heavy = {"torch", "pandas", "h5py", "tables", "sleap_io", "pycocotools", "av"}
    code = "import sys, vidlabel_data.interchange; print(*sys.modules)"
    assert heavy.isdisjoint(subprocess.check_output([sys.executable, "-c", code], text=True).split())
