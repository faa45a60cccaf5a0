"""Label Studio's exports, laid out as its editor and its converter write them."""

import base64
import socket

import numpy as np
import pytest

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from tests.videos import write_video
from vidlabel_data import Dataset, LabelFileError, VidlabelWarning, import_labels

pytestmark = pytest.mark.filterwarnings("error::vidlabel_data.VidlabelWarning")

UPLOAD = "/data/upload/1/0a1b2c3d-clip.mp4"


def key(frame, x=10, enabled=True, **more):
    return {"frame": frame, "x": x, "y": 20, "width": 10, "height": 30, "rotation": 0, "enabled": enabled, **more}


def result(kind, value, **more):
    return {"type": kind, "value": value, "from_name": kind, "to_name": "video", "origin": "manual", **more}


def boxes(*keys, rate=25, labels=("car",), **more):
    sequence = [{"time": key["frame"] / rate} | key for key in keys]
    value = {"framesCount": round(2 * rate), "duration": 2, "sequence": sequence, "labels": list(labels)}
    return result("videorectangle", value, **more)


def timeline(label, start, end, **more):
    return result("timelinelabels", {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}, **more)


def choice(*names, **more):
    return result("choices", {"choices": list(names)}, **more)


def annotation(*results, by=1, **more):
    return {"completed_by": by, "result": list(results), "was_cancelled": False, **more}


def task(*annotations, video=UPLOAD, **more):
    return {"id": 1, "annotations": list(annotations), "data": {"video": video}, "total_annotations": 1, **more}


def minimal(video=UPLOAD, **answers):
    return {"video": video, "id": 1, **answers, "annotator": 1, "annotation_id": 4, "lead_time": 2.5}


@pytest.fixture
def dataset(tmp_path):
    """Two seconds at 25 fps."""
    return dataset_of(tmp_path, "clip", size=(200, 100), frames=50)


@pytest.fixture
def load(tmp_path, dataset):
    return lambda *tasks, **options: import_labels(dataset, write(tmp_path / "export.json", list(tasks)), **options)


def spans(dataset):
    return pick(rows_of(dataset, kind="marker"), "label", "start_frame", "end_frame")


def test_boxes_move_between_keys_and_stop_at_a_disabled_one(dataset, load):
    summary = load(task(annotation(boxes(key(1), key(3, 30, enabled=False), key(49, 50)))))
    assert pick(rows_of(dataset), "start_frame", "x0") == [(0, 20), (1, 40), (2, 60), (48, 100), (49, 100)]
    assert pick(rows_of(dataset), "box", "label", "origin", "track_id")[0] == ([20, 20, 40, 50], "car", "human", 0)
    assert (list(summary.formats.values()), summary.negative_frames) == (["label_studio"], 45)


def test_a_box_turns_about_its_corner_by_the_shorter_arc(dataset, load):
    load(task(annotation(boxes(key(1, 50, y=30, rotation=90), key(3, 50, False, y=30, rotation=-90 - 1e-9)))))
    expected = [[70, 30, 100, 50], [80, 0, 100, 30], [100, 10, 130, 30]]
    assert np.array([row["box"] for row in rows_of(dataset)]) == pytest.approx(np.array(expected), abs=1e-4)


def test_keys_land_on_the_pictures_that_the_editor_showed(dataset, load):
    """At 10 a second, the editor's frames 2 and 4 are at 0.1 s and 0.3 s."""
    load(
        task(annotation(boxes(key(2), key(4, 35, enabled=False), rate=10), timeline("a", -2, 2), timeline("b", 3, 20)))
    )
    assert pick(rows_of(dataset, kind="box"), "start_frame", "x0") == [(2 + n, 20 + 10 * n) for n in range(6)]
    assert spans(dataset) == [("a", 0, 4), ("b", 5, 49)]


def test_a_faster_project_gives_one_box_to_a_frame(dataset, load):
    load(task(annotation(boxes(*(key(n, n) for n in range(1, 7)), key(7, enabled=False), rate=50))))
    assert [row["start_frame"] for row in rows_of(dataset)] == [0, 1, 2, 3]


def test_times_that_are_not_the_editors_give_way_to_the_length(dataset, load):
    load(task(annotation(boxes(key(11, time=0.4), key(21, enabled=False, time=0.8)))))
    assert [row["start_frame"] for row in rows_of(dataset)] == list(range(10, 21))


def test_a_timeline_needs_the_projects_rate(dataset, load):
    walk = annotation(timeline("walk", 25, 48))
    with pytest.raises(LabelFileError, match=r"two ways.*--fps 24"):
        load(task(walk))
    with pytest.raises(LabelFileError, match="project's rate is 12"):
        load(task(walk), fps=12)
    load(task(walk), fps=24)
    assert spans(dataset) == [("walk", 25, 49)]
    load(task(walk, data={"video": UPLOAD, "fps": 25}), replace=True)
    assert spans(dataset) == [("walk", 24, 47)]
    config = '<Video name="video" value="$video" frameRate="50"/>'
    load({"annotation": walk, "task": task(), "project": {"label_config": config}}, replace=True)
    assert spans(dataset) == [("walk", 12, 23)]


def test_a_varying_rate_is_followed_by_its_timestamps(tmp_path):
    dataset = Dataset.create(tmp_path / "dataset")
    write_video(tmp_path / "clip.mp4", 8, pts=[0, 1, 2, 10, 11, 12, 20, 21])
    import_labels(dataset, write(tmp_path / "a.json", [task(annotation(timeline("a", 11, 20)))]), fps=25)
    assert spans(dataset) == [("a", 3, 5)]


def test_another_length_warns(load):
    long = boxes(key(1, enabled=False))
    long["value"] |= {"framesCount": 100, "duration": 4}
    with pytest.warns(VidlabelWarning, match="a video of 100 frames"):
        load(task(annotation(long)))


def test_choices_mark_the_video_or_describe_their_region(dataset, load):
    track = boxes(key(50), id="r")
    about = result("choices", track["value"] | {"choices": ["red"]}, id="r", from_name="colour")
    seconds = result("labels", {"start": 0.4, "end": 0.8, "labels": ["bark"]})
    summary = load(task(annotation(about, track, choice("day", "dry"), seconds, result("textarea", {"text": ["hm"]}))))
    assert spans(dataset) == [("day", 0, 49), ("dry", 0, 49), ("bark", 10, 19)]
    assert pick(rows_of(dataset, kind="box"), "attributes") == [({"colour": "red"},)]
    assert summary.left_out == {"textarea (no row can hold one)": 1}


def test_json_min_gives_the_same_boxes_and_timelines(dataset, load):
    track, walk = boxes(key(49))["value"], timeline("walk", 3, 4)["value"]
    bare = {name: value for name, value in track.items() if name != "labels"}
    load(minimal(box=[bare, bare], videoLabels=[track, track | {"labels": ["bus"]}], actions=[walk]))
    assert spans(dataset) == [("walk", 2, 3)]
    assert pick(rows_of(dataset, kind="box"), "label", "track_id") == [("car", 0), ("bus", 1)] * 2


def test_json_min_takes_no_free_text_or_data_for_a_class(dataset, load):
    with pytest.warns(VidlabelWarning, match="what kind of answer 'remark' is"):
        load({"label": "old"} | minimal(choice="day", weather={"choices": ["wet", "cold"]}, remark="a man walks"))
    assert [label for label, *_ in spans(dataset)] == ["cold", "day", "wet"]


def test_a_persons_work_goes_before_a_models(dataset, load):
    predicted = {"score": 0.5, "result": [boxes(key(49, score=0.75), key(50)), timeline("run", 1, 2)]}
    skipped = annotation(choice("no"), was_cancelled=True)
    summary = load(task(skipped, predictions=[predicted], drafts=[annotation(choice("maybe"))]))
    assert pick(rows_of(dataset), "origin", "confidence") == [("model", 0.5), ("model", 0.75), ("model", 0.5)]
    assert (summary.left_out, summary.negative_frames) == ({"cancelled annotation": 1, "draft": 1}, 0)
    kept, moved = (boxes(key(50), origin=origin, score=0.25) for origin in ("prediction", "prediction-changed"))
    load(task(annotation(kept, moved), predictions=[predicted]), replace=True)
    assert pick(rows_of(dataset), "origin", "confidence") == [("model", 0.25), ("human", None)]


def test_one_annotator_is_taken_for_each_video(dataset, load):
    late, early = (
        annotation(choice(name), updated_at=day) for name, day in (("late", "2025-02"), ("early", "2025-01"))
    )
    other = annotation(choice("other"), by={"id": 7})
    with pytest.raises(LabelFileError, match="--annotators 1,7"):
        load(task(late, other))
    for tasks, options, label in (
        ([task(late, early, other)], {"annotators": "9,1,7"}, "late"),
        ([task(late), task(other)], {"annotators": [7]}, "other"),
        ([task(late, early | {"ground_truth": True}, other)], {}, "early"),
    ):
        load(*tasks, replace=True, **options)
        assert spans(dataset) == [(label, 0, 49)]


@pytest.mark.parametrize(
    "address",
    [
        "/data/local-files/?d=videos%5Cday%201/clip.mp4",
        "s3://bucket/videos/clip.mp4",
        "https://videos.invalid/a/clip.mp4?signature=a.mp4",
        f"/tasks/4/resolve/?fileuri={base64.urlsafe_b64encode(b'gs://bucket/clip.mp4').decode()}",
        f"<video src='{UPLOAD}' controls/>",
    ],
)
def test_an_address_is_only_a_name(dataset, load, address, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setattr(socket, "getaddrinfo", None)
    assert load(task(annotation(choice("day")), video=address)).videos == ["clip"]


def test_videos_are_registered_from_the_root(tmp_path, dataset, load):
    names = "cat/1.mp4", "doggy/1.mp4", "x/my film (2).mp4"
    files = [write_video(tmp_path / "root" / name, 2, first=at) for at, name in enumerate(names)]
    addresses = ["s3://b/cat/1.mp4", "/data/local-files/?d=all/doggy/1.mp4", "/data/upload/1/0a1b2c3d-my_film_2.mp4"]
    tasks = [task(annotation(choice(f"class {at}")), video=x) for at, x in enumerate([*addresses, "gone.mp4"])]
    with pytest.raises(LabelFileError, match=r"'gone\.mp4'.*--skip-unreadable"):
        load(*tasks, root=tmp_path / "root")
    with pytest.warns(VidlabelWarning, match=r"gone\.mp4"):
        load(*tasks, root=tmp_path / "root", skip_unreadable=True)
    found = {row["label"]: dataset.metadata(row["video_id"]).sources[0].uri for row in rows_of(dataset)}
    assert found == {f"class {at}": str(file.resolve()) for at, file in enumerate(files)}


def test_two_uploads_of_one_name_are_not_taken_for_one_video(load):
    with pytest.raises(LabelFileError, match="both match the video 'clip'"):
        load(*(task(annotation(choice("a")), video=x) for x in (UPLOAD, UPLOAD.replace("0a1b", "ffff"))))


def test_a_newer_export_does_not_double_the_rows(tmp_path, dataset):
    def export(day, name):
        return write(
            tmp_path / f"project-3-at-2025-01-0{day}-10-00-0a1b2c3{day}.json", [task(annotation(choice(name)))]
        )

    import_labels(dataset, export(1, "day"))
    import_labels(dataset, export(2, "night"), replace=True)
    assert spans(dataset) == [("night", 0, 49)]


def test_what_cannot_be_read_is_named(load):
    with pytest.warns(VidlabelWarning, match="key frames have 'skew'"):
        load(task(annotation(boxes(key(50, skew=3)))))
    with pytest.raises(LabelFileError, match=r"sequence.*x"):
        load(task(annotation(boxes(key(50, x=None)))))
    with pytest.raises(LabelFileError, match="names no video among 'image'"):
        load(task(annotation(choice("a")), data={"image": "a.png"}))


def test_the_yolo_backends_prediction(tmp_path, shared):
    folder, dataset = shared / "samples/labels/label_studio", Dataset.create(tmp_path / "dataset")
    video_id = dataset.add_video(folder / "opossum_snow_short.mp4").video_id
    assert import_labels(dataset, folder / "opossum_snow_short_1.json", video=video_id).rows_added == 142
    first = rows_of(dataset)[0]
    assert (first["start_frame"], first["origin"]) == (0, "model")
    assert first["box"] == pytest.approx([0.0331 * 12.8, 0.2124 * 7.2, 9.1067 * 12.8, 58.1882 * 7.2], abs=0.01)


def test_the_table_export_is_named_and_refused(tmp_path):
    table = '"annotation_id","annotator","id","lead_time","video"\n1,1,1,9.5,"/data/upload/1/a.mp4"\n'
    with pytest.raises(LabelFileError, match="Export the project as JSON"):
        import_labels(dataset_of(tmp_path, "a"), write(tmp_path / "x.csv", table))
