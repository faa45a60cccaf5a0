import pandas as pd
import pytest

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from tests.videos import write_video
from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange import import_labels

OLD = "Observation id,Media file,Total length,Subject,Behavior,Behavior type,Start (s),Stop (s)\n"
NEW = "Observation id,Source,Media duration (s),Time offset (s),Subject,Behavior,Start (s),Stop (s)\n"


def spans(dataset):
    return pick(rows_of(dataset), "video_id", "start_frame", "end_frame")


@pytest.mark.parametrize(
    ("event", "frames"),
    [
        ("STATE,1.8,8.125", (45, 203)),
        ("STATE,1.0,2.0", (25, 50)),
        ("POINT,1.16,NA", (29, 29)),
        ("STATE,-0.1,0.05", (0, 1)),
        ("STATE,9.9,10.0", (247, 249)),
    ],
)
def test_times_become_frames(tmp_path, event, frames):
    dataset = dataset_of(tmp_path, a=250)
    import_labels(dataset, write(tmp_path / "x.csv", f"{OLD}o,C:/films/a.mp4,10,,run,{event}"))
    assert spans(dataset) == [("a", *frames)]


@pytest.mark.parametrize("has_file", [True, False])
def test_a_variable_rate_is_followed(tmp_path, has_file):
    dataset, video = dataset_of(tmp_path), write_video(tmp_path / "a.mp4", frames=5, pts=[0, 1, 10, 11, 25])
    dataset.add_video(video)
    if not has_file:
        video.unlink()
    import_labels(dataset, write(tmp_path / "x.csv", f"{OLD}o,a.mp4,NA,,run,STATE,0.39,0.44"))
    assert spans(dataset) == [("a", 1, 3)]


def test_a_state_runs_on_into_the_next_video(tmp_path):
    dataset = dataset_of(tmp_path, "a", "b")
    text = f"{NEW}o,player #1:a.mp4;b.mp4,4.0;4.0,10,,run,13,15\no,player #1:a.mp4;b.mp4,4.0;4.0,10,,hop,14,14"
    assert import_labels(dataset, write(tmp_path / "x.csv", text), video="b", dry_run=True).rows_added == 2
    import_labels(dataset, tmp_path / "x.csv")
    assert spans(dataset) == [("a", 75, 99), ("b", 0, 0), ("b", 0, 25)]


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ("o,a.mp4,4,,run,STATE,1,9", "event at 9 s of the video 'a', which lasts 4 s"),
        ("o,a.mp4,20,,run,POINT,1,1\no,b.mp4,20,,run,POINT,17,17", "lasts 20 s, but its videos .* last 8 s"),
    ],
)
def test_times_that_do_not_fit_are_refused(tmp_path, events, cause):
    with pytest.raises(LabelFileError, match=cause):
        import_labels(dataset_of(tmp_path, "a", "b"), write(tmp_path / "x.csv", OLD + events))


def test_subjects_are_tied_to_tracks_by_id_or_name(tmp_path):
    dataset = dataset_of(tmp_path, "a")
    tracks = "individuals,Al,Al,Bo,Bo\nbodyparts,p,p,p,p\ncoords,x,y,x,y\n0,50,50,90,90"
    events = OLD + "".join(f"o,a.mp4,4,{who},{who},POINT,1,1\n" for who in ("No focal subject", "x", "y", "z"))
    files = [write(tmp_path / "a.csv", tracks), write(tmp_path / "events.csv", events)]
    summary = import_labels(dataset, files, subjects={"x": "Bo", "y": 7})
    ties = {row.get("subject"): row["track_id"] for row in rows_of(dataset, kind="marker")}
    assert ties == {None: None, "x": 1, "y": 7, "z": None}
    assert "Markers of 'z' have no track" in str(summary)


def test_other_ways_to_save_give_the_same_rows(tmp_path):
    dataset, text = dataset_of(tmp_path, "a"), f"{OLD}o,a,4.0,Zoë,run,STATE,1.16,2.5\no,a,4.0,,hop,POINT,3.0,3.0\n"
    import_labels(dataset, write(tmp_path / "x.csv", text))
    pd.read_csv(tmp_path / "x.csv").to_pickle(tmp_path / "x.pkl")
    with pytest.raises(LabelFileError, match="--allow-pickle"):
        import_labels(dataset, tmp_path / "x.pkl")
    european = "Session 1\n\n" + text.replace(OLD, OLD.upper()).replace(",", ";").replace(".", ",")
    for path in (
        tmp_path / "x.pkl",
        write(tmp_path / "y.csv", european),
        write(tmp_path / "y.tsv", text.replace(",", "\t")),
    ):
        assert import_labels(dataset, path, allow_pickle=True).left_out == {"already imported": 2}


def test_observations_may_share_a_video_but_namesakes_may_not(tmp_path):
    dataset, events = dataset_of(tmp_path, "a"), "o1,day1/{},4,,run,POINT,1,1\no2,day{}/{},4,,run,POINT,2,2"
    with pytest.raises(LabelFileError, match="all match the video 'a'"):
        import_labels(dataset, write(tmp_path / "x.csv", OLD + events.format("a.mp4", 2, "a.mp4")))
    import_labels(dataset, write(tmp_path / "x.csv", OLD + events.format("z.mp4", 1, "z.mp4")), video="a")
    assert spans(dataset) == [("a", 25, 25), ("a", 50, 50)]
    assert import_labels(dataset, write(tmp_path / "none.csv", OLD), video="a").rows_added == 0
