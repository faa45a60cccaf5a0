import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from tests.videos import write_video
from vidlabel_data.errors import LabelFileError, VidlabelWarning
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


def test_a_video_may_have_moved_between_observations(tmp_path):
    paths, dataset = ["D:/trip/a.mp4", "G:\\trip\\a.mp4", "a.mp4"], dataset_of(tmp_path, "a")
    events = "".join(f"o{at},player #1:{path},4.000,0,,run,{at},{at}\n" for at, path in enumerate(paths))
    import_labels(dataset, write(tmp_path / "x.csv", NEW + events))
    assert spans(dataset) == [("a", 0, 0), ("a", 25, 25), ("a", 50, 50)]
    with pytest.raises(LabelFileError, match="all match the video 'a'"):
        import_labels(dataset, write(tmp_path / "y.csv", f"{NEW}{events}o4,D:/other/a.mp4,4.000,0,,run,3,3"))


def test_one_name_with_two_lengths_is_two_videos(tmp_path):
    dataset = dataset_of(tmp_path, "a", "b")
    file = write(tmp_path / "x.csv", f"{NEW}may,a.mp4,4,0,,run,1,2\njune,a.mp4,3,0,,hop,1,2\no,b.mp4,4,0,,run,1,1")
    with pytest.raises(LabelFileError, match="lasts 4 s in the observation 'may', but 3 s in 'june'"):
        import_labels(dataset, file)
    import_labels(dataset, file, video="b")
    assert spans(dataset) == [("b", 25, 25)]


def test_the_players_clock_may_run_on_a_little(tmp_path):
    dataset = dataset_of(tmp_path, "a")
    summary = import_labels(dataset, write(tmp_path / "x.csv", f"{NEW}o,a,4,0,,run,3,4.1\no,a,4,0,,hop,4.1,4.1"))
    assert (spans(dataset), summary.left_out) == ([("a", 75, 99)], {"after the last picture": 1})


@pytest.mark.parametrize(
    ("times", "ignored"),
    [
        ("2,1", [("a", 25, 50)]),
        ("3,UNPAIRED", [("a", 75, 99), ("b", 0, 99)]),
        ("NA,1", [("a", 0, 25)]),
        ("NA,NA", []),
    ],
)
def test_an_event_without_both_ends_is_marked_ignore_where_it_may_be(tmp_path, times, ignored):
    dataset = dataset_of(tmp_path, "a", "b")
    summary = import_labels(dataset, write(tmp_path / "x.csv", f"{NEW}o,a;b,4;4,0,,run,{times}\no,a;b,4;4,0,,hop,0,0"))
    assert summary.left_out == {"no start and stop in order": 1}
    assert pick(rows_of(dataset, label="hop"), "ignore") == [(None,)]
    runs = [row for row in rows_of(dataset) if row["label"] == "run"]
    assert pick(runs, "video_id", "start_frame", "end_frame", "ignore") == [(*x, True) for x in ignored]


def test_a_project_is_told_from_its_export(tmp_path):
    with pytest.raises(LabelFileError, match="is a BORIS project"):
        import_labels(dataset_of(tmp_path, "a"), write(tmp_path / "x.boris", {"observations": {}}))


def recording(path, picture_from, sound):
    """50 frames at 25 a second from a timestamp, and sound between two."""
    with av.open(str(path), "w") as file:
        video, audio = file.add_stream("libx264", 25), file.add_stream("pcm_s16le", 8000, layout="mono")
        video.width, video.height = 32, 32
        for number in range(50):
            picture = av.VideoFrame.from_ndarray(np.full((32, 32, 3), number * 5, np.uint8), "rgb24")
            picture.pts = round(picture_from * 25) + number
            file.mux(video.encode(picture))
        file.mux(video.encode())
        silence = av.AudioFrame.from_ndarray(np.zeros((1, round(np.ptp(sound) * 8000)), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 8000, sound[0] * 8000
        file.mux([*audio.encode(silence), *audio.encode()])
    return path


@pytest.mark.parametrize(
    ("name", "picture_from", "sound", "length"), [("a.mov", 0.4, (0, 3), 2), ("a.mkv", 1.4, (1, 4), 4)]
)
def test_times_are_on_the_players_clock(tmp_path, name, picture_from, sound, length):
    """mpv shows the first picture of both at 0.4 s, and plays sound for 0.6 s after the last."""
    dataset = dataset_of(tmp_path)
    dataset.add_video(recording(tmp_path / name, picture_from, sound))
    events = "".join(f"o,{name},{length},0,,run,{x}\n" for x in ("0.1,0.2", "0.6,0.6", "1.0,2.9", "2.8,2.8"))
    summary = import_labels(dataset, write(tmp_path / "x.csv", NEW + events))
    assert spans(dataset) == [("a", 5, 5), ("a", 15, 49)]
    assert (summary.left_out, summary.doubts) == ({"before the video starts": 1, "after the last picture": 1}, {})


INDEXED = "Observation id,Source,FPS,Subject,Behavior,Start (s),Stop (s),Image index start,Image index stop"


@pytest.mark.parametrize(
    ("text", "outcome", "frames"),
    [
        (f"{INDEXED}\no,a,25,,run,1.4,2.2,10,30", "removed", (10, 30)),
        (f"{INDEXED},Time offset (s)\no,a,25,,run,1700000000.4,1700000001.2,10,30,0", "removed", (10, 30)),
        (f"{INDEXED},Time offset (s)\no,a,25,,run,1.4,2.2,10,30,0", "followed", (35, 55)),
    ],
)
def test_image_indexes_show_an_offset_that_is_not_stated(tmp_path, text, outcome, frames):
    dataset = dataset_of(tmp_path, "a")
    with pytest.warns(VidlabelWarning, match=f"s after its image indexes.* {outcome}"):
        import_labels(dataset, write(tmp_path / "x.csv", text))
    assert spans(dataset) == [("a", *frames)]


def test_a_time_offset_fits_the_events_to_a_trimmed_video(tmp_path):
    dataset, file = (
        dataset_of(tmp_path, "a"),
        write(tmp_path / "x.csv", f"{NEW}o,a,60,0,,run,11,20\no,a,60,0,,hop,50,50"),
    )
    summary = import_labels(dataset, file, time_offset=-10)
    assert (spans(dataset), summary.left_out) == ([("a", 25, 99)], {"after the last picture": 1})


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        (f"{NEW}o,a;b,4;6,0,,run,5,6", "'b' lasts 6 s, but the dataset's lasts 4 s"),
        (f"{INDEXED}\no,a,30,,run,1,2,30,60", "at 30 frames a second"),
        (f"{NEW.strip()},Shift\no,a,4,0,,run,1,2,3", "its columns have 'shift'"),
        (f"{NEW.strip()},Observation type\na,NA,NA,0,,run,1,2,Live observation", "was coded live"),
    ],
)
def test_what_the_export_states_is_checked(tmp_path, text, doubt):
    with pytest.warns(VidlabelWarning, match=doubt):
        import_labels(dataset_of(tmp_path, "a", "b"), write(tmp_path / "x.csv", text))


def test_a_projects_variables_may_be_named_like_columns(tmp_path):
    header = "Observation id,Source,FPS,source,Subject,Time offset (s),Subject,Behavior,Start (s),Stop (s)\n"
    dataset = dataset_of(tmp_path, "a")
    summary = import_labels(dataset, write(tmp_path / "x.csv", f"{header}o,a,25,wild,17,1,Al,run,1,2"))
    assert pick(rows_of(dataset), "subject", "start_frame", "end_frame") == [("Al", 25, 50)]
    assert summary.fields_left_out == {"independent variables": ["Subject", "Time offset (s)", "source"]}


def test_two_coders_of_one_video_are_told_apart(tmp_path):
    dataset = dataset_of(tmp_path, "a")
    with pytest.warns(VidlabelWarning, match="'ann' and 'bob' both code 'run'"):
        import_labels(dataset, write(tmp_path / "x.csv", f"{NEW}ann,a,4,0,,run,1,2\nbob,a,4,0,,run,1.2,2"))
    assert pick(rows_of(dataset), "observation", "start_frame") == [("ann", 25), ("bob", 30)]


def test_an_observation_of_pictures_goes_by_their_names(tmp_path):
    (folder := tmp_path / "nest").mkdir()
    for number in range(1, 12):
        Image.new("L", (8, 8), number).save(folder / f"{number}.png")
    dataset = dataset_of(tmp_path)
    dataset.add_video(folder, fps=1)
    header = f"{NEW.strip()},Observation type,Image file path start,Image file path stop\n"
    text = f"{header}o,D:/nest; ,NA,0,,sit,NA,NA,From pictures,D:/nest/2.png,D:/nest/10.png"
    import_labels(dataset, write(tmp_path / "x.csv", text))
    assert spans(dataset) == [("nest", 1, 9)]
