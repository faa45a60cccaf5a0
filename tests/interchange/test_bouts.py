import pytest

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange import import_labels
from vidlabel_data.interchange.formats.events.spreadsheet_text import escaped, unescaped

HEADER = "video,subject,track,behaviour,start_frame,end_frame,start_s,end_s,confidence,origin,status,vidlabel_export\n"
TWO_MICE = "individuals,Al,Al,Bo,Bo\nbodyparts,p,p,p,p\ncoords,x,y,x,y\n0,50,50,90,90"


@pytest.mark.parametrize(
    "text", ["=1+1", "+a", "-a", "@a", "\t=a", "'=a", "007", "1-2", "1e5", "MAR1", "True", "9" * 19]
)
def test_what_a_spreadsheet_would_change_is_marked_as_text(text):
    assert escaped(text) == f"'{text}"
    assert unescaped(escaped(text)) == text


@pytest.mark.parametrize("text", ["", "groom", "'tis", "cam1", "2024_cam1", "a=b", "march"])
def test_other_text_is_left_alone(text):
    assert escaped(text) == unescaped(text) == text


def test_bouts_are_given_in_frames_or_seconds_or_both(tmp_path):
    dataset = dataset_of(tmp_path, "007", "b")
    lines = [
        "'007,,3,'=run,25,49,1.0,2.0,0.5,model,,'12",
        "'007,,,hop,,,2.01,2.5",
        "'007,,,sit,70,,,4",
        "b,,,,,,,,,,,'12",
    ]
    lines += ["'007,,,peck,,,3.0,3.0", "'007,,,wrong,1,2,,,,,rejected"]
    summary = import_labels(dataset, write(tmp_path / "x.csv", HEADER + "\n".join(lines)))
    assert pick(rows_of(dataset), "label", "start_frame", "end_frame", "track_id", "confidence", "origin") == [
        ("=run", 25, 49, 3, 0.5, "model"),
        ("hop", 50, 62, None, None, "imported"),
        ("sit", 70, 99, None, None, "imported"),
        ("peck", 75, 75, None, None, "imported"),
    ]
    assert (summary.videos, summary.left_out) == (["007", "b"], {"rejected": 1})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a,,,run,20,49,1.0,2.0", r"start_frame is 20, but start_s \(1.0\) means frame 25"),
        ("a,,,run,25,49,1.0,2.4", r"end_frame is 49, but end_s \(2.4\) means frame 59"),
        ("a,,,run,25,,,", "it has neither end_frame nor end_s"),
        ("a,,,run,25,20,,", "it ends on frame 20, before"),
        ("a,,,run,25,100,,", "it ends on frame 100, but the video's last is 99"),
        ("a,,,run,,,1,9", "end_s is 9, but the video lasts 4 s"),
        ("a,,,run,2.5,9,,", "start_frame is '2.5'"),
        ("a,,,run,#REF!,9,0,", "start_frame is '#REF!'"),
        ("a,,,,1,2,,", "it has no behaviour"),
        (",,,run,1,2,,", "it names no video"),
        ("a,Bo,0,run,1,2,,", "track is 0, but the subject 'Bo' is the track 1"),
        ("a,bo,0,run,1,2,,", "track is 0, but the subject 'bo' names no track"),
    ],
)
def test_an_edit_that_leaves_doubt_is_refused_by_line(tmp_path, line, cause):
    files = [write(tmp_path / "a.csv", TWO_MICE), write(tmp_path / "x.csv", HEADER + line)]
    with pytest.raises(LabelFileError, match=f"line 2: {cause}"):
        import_labels(dataset_of(tmp_path, "a"), files)


def test_a_subject_finds_its_track_in_a_european_spreadsheet(tmp_path):
    dataset, text = dataset_of(tmp_path, "a"), "Video;Subject;Behavior;Start s;End s\r\na.mp4;Bo;run;0,4;1,2\r\n"
    import_labels(dataset, [write(tmp_path / "a.csv", TWO_MICE), write(tmp_path / "x.csv", text)])
    assert pick(rows_of(dataset, kind="marker"), "track_id", "start_frame", "end_frame") == [(1, 10, 29)]
