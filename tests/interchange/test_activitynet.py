from collections import Counter

import pytest

import vidlabel_data as vd
from tests.datasets import recipe
from tests.interchange.helpers import dataset_of, pick, rows_of, write
from tests.videos import frame_number, write_video


def entry(*segments, **facts):
    return {"annotations": [{"segment": [start, end], "label": label} for start, end, label in segments], **facts}


def node(number, name, parent):
    return {"nodeId": number, "nodeName": name, "parentId": parent, "parentName": None}


def spans(dataset):
    return pick(rows_of(dataset), "video_id", "label", "start_frame", "end_frame")


def test_the_download_gives_segments_and_captions(tmp_path):
    write_video(tmp_path / "videos/train/v_--0edUL8zmA.mp4", frames=64)
    write(tmp_path / "videos/train/v_damaged.mp4", "not a video")
    database = {
        "--0edUL8zmA": entry((0.4, 1.2, "Tango"), subset="training", duration="2.56", resolution="1920x1080", url=""),
        "damaged": entry((0, 1, "Archery"), subset="validation"),
        "missing": entry((0, 1, "Archery"), subset="validation"),
        "withheld": entry(subset="testing"),
    }
    taxonomy = [node(0, "Root", None), node(1, "Dancing", 0), node(2, "Tango", 1)]
    taxonomy += [node(3, "Archery", 4), node(4, "Archery", 0)]
    file = write(tmp_path / "annotations/v1-3.json", {"database": database, "taxonomy": taxonomy, "version": "1.3"})
    dataset = vd.Dataset.create(tmp_path / "data")
    with pytest.raises(vd.LabelFileError, match=r"'missing', which cannot be found .* --skip-unreadable"):
        vd.import_labels(dataset, file)
    with pytest.warns(vd.VidlabelWarning, match="left out"):
        summary = vd.import_labels(dataset, file, skip_unreadable=True)
    assert set(summary.left_out) == {"video is missing", "video is damaged", "test video whose labels are withheld"}
    assert "another size than stated" in str(summary)
    assert [(x.name, x.parent) for x in dataset.vocab.labels] == [
        *[("Archery", None), ("Tango", "Dancing"), ("Dancing", None)]
    ]
    assert dataset.metadata(*dataset.video_ids).extra["split"] == "train"
    dataset.build()
    window = vd.load_config(recipe("temporal_localisation", dataset, tmp_path)).dataset()[0]
    assert window["segments"].tolist() == [pytest.approx([0.4, 1.2])]

    captions = {"duration": 2.56, "timestamps": [[0, 0.32], [2, 2.9]], "sentences": ["They bow.", "  Café music."]}
    dataset = vd.Dataset.create(tmp_path / "captioned")
    summary = vd.import_labels(dataset, write(tmp_path / "val_1.json", {"v_--0edUL8zmA": captions}))
    assert [*summary.formats.values()] == ["activitynet_captions"]
    dataset.build()
    clips = list(vd.load_config(recipe("video_and_text", dataset, tmp_path)).dataset())
    assert [clip["marker.caption"] for clip in clips] == ["They bow.", "Café music."]
    shown = [{frame_number(x.permute(1, 2, 0).numpy()) for x in clip["video"]} for clip in clips]
    assert shown[0] == set(range(8)) and shown[1] <= set(range(50, 64))
    windows = vd.ClipDataset(dataset.root, release="latest", length=64, segments=True, extra=["segment.caption"])
    assert windows[0]["segment.caption"] == ["They bow.", "Café music."]


def test_bounds_may_be_text_past_the_end_reversed_or_empty(tmp_path):
    segments = [("1.0", "2.0", "Dive"), (3.5, 7, "Dive"), (-1, 0.01, "Ambiguous"), (2, 1, "Dive"), (2, 2, "Dive")]
    dataset, video = dataset_of(tmp_path, "a"), entry(*segments, (4, 5, "Dive"), subset="Test")
    summary = vd.import_labels(dataset, write(tmp_path / "gt.json", {"database": {"a": video}}))
    assert Counter(pick(rows_of(dataset), "label", "start_frame", "end_frame", "ignore")) == Counter(
        [
            *[("Ambiguous", 0, 0, None), ("Dive", 25, 49, None), ("Dive", 87, 99, None)],
            *[("Dive", 25, 49, True), ("Dive", 50, 50, True)],
        ]
    )
    assert summary.labels_added == ["Dive", "Ambiguous"]
    assert list(summary.left_out.values()) == [1, 1, 1]
    assert "cut at their video's end in gt.json: 1" in str(summary)


@pytest.mark.parametrize(
    "document",
    [
        {"database": {"a": entry((1, 2, "Dive"), fps=30.0, duration=4.1, frame_num=123, filename="v_a.mp4")}},
        {"v_a": entry((1, 2, "Dive"), duration_second=4, duration_frame=100, feature_frame=96, fps=25, rfps=25)},
        {"version": "", "results": {"a": [{"segment": [1, 2], "label": "Dive", "score": 0.5}]}, "external_data": {}},
    ],
)
def test_dialects_give_the_same_frames_without_a_warning(tmp_path, document):
    dataset = dataset_of(tmp_path, "a")
    assert not vd.import_labels(dataset, write(tmp_path / "x.json", document)).doubts
    assert spans(dataset) == [("a", "Dive", 25, 49)]


@pytest.mark.parametrize(
    "video",
    [
        {"timestamps": [[50, 100]], "sentences": ["A cut."], "fps": 50, "num_frames": 200},
        {"timestamps": [[1, 2]], "sentences": ["A cut."], "duration": 4, "fps": 50, "num_frames": 200},
        {"timestamps": [[1, 2]], "sentences": ["A cut."], "video_duration": 4, "framestamps": [], "video_fps": -1},
        {"annotations": [{"segment": [1, 2], "query": "A cut.", "label_id": 0}], "parent_start_sec": 480},
    ],
    ids=["TACoS", "seconds", "Charades", "Ego4D"],
)
def test_dialects_of_sentences_give_the_same_frames(tmp_path, video):
    dataset = dataset_of(tmp_path, "a")
    assert not vd.import_labels(dataset, write(tmp_path / "x.json", {"a.avi": video})).doubts
    assert pick(rows_of(dataset), "caption", "start_frame", "end_frame") == [("A cut.", 25, 49)]


@pytest.mark.parametrize(("off_ms", "more"), [(1, 0), (2, 1)])
def test_a_millisecond_off_a_frames_edge_is_that_edge_at_any_time(tmp_path, off_ms, more):
    frames, dataset = range(1, 9000, 11), dataset_of(tmp_path, a=9010)
    segments = [((40 * x - off_ms) / 1000, (40 * (x + 5) + off_ms) / 1000, "x") for x in frames]
    vd.import_labels(dataset, write(tmp_path / "x.json", {"a": entry(*segments)}))
    assert pick(rows_of(dataset), "start_frame", "end_frame") == [(x - more, x + 4 + more) for x in frames]


def test_the_frames_of_a_reversed_segment_are_neither_a_label_nor_background(tmp_path):
    write_video(tmp_path / "a.mp4", frames=50)
    dataset, file = vd.Dataset.create(tmp_path / "data"), tmp_path / "x.json"
    vd.import_labels(dataset, write(file, {"a": entry((0, 0.2, "Dive"), (1.8, 0.4, "Dive"))}))
    dataset.build()
    options = {"release": "latest", "anchor": "marker", "length": 1}
    clips = vd.ClipDataset(dataset.root, count=5, background=0.6, **options)
    samples = [clips[at] for at in range(len(clips))]
    shown = {is_marker: set() for is_marker in (False, True)}
    for sample in samples:
        shown[bool(sample["marker_id"] >= 0)].add(frame_number(sample["video"][0].permute(1, 2, 0).numpy()))
    assert shown[True] == set(range(5))
    assert shown[False] and shown[False].isdisjoint(range(10, 45))

    dataset.mark_labelled("a", range(50))
    dataset.build()
    (window,) = vd.ClipDataset(dataset.root, release="latest", length=50, frames="all", segments=True)
    assert window["segments"].tolist() == [pytest.approx([0, 0.2])]
    assert window["annotated"].tolist() == [frame not in range(10, 45) for frame in range(50)]


def test_label_ids_give_the_order_and_an_offset_moves_the_times(tmp_path):
    segments = [{"segment": [11, 12], "label": x, "label_id": at, "segment(frames)": []} for at, x in enumerate("ba")]
    dataset, file = dataset_of(tmp_path, "v_a"), write(tmp_path / "x.json", {"a": {"annotations": segments}})
    assert vd.import_labels(dataset, file, time_offset=-10).labels_added == ["b", "a"]
    assert spans(dataset) == [("v_a", "a", 25, 49), ("v_a", "b", 25, 49)]


@pytest.mark.parametrize(
    ("video", "doubt"),
    [
        (entry((1, 2, "x"), duration=9), "says that 'a' lasts 9 s"),
        (entry((1, 2, "x"), fps=30), "at 30 frames a second"),
        (entry((1, 2, "x"), start_offset=3), "its videos have 'start_offset'"),
        (entry((25, 50, "x")), "starts at 25 s, but 'a' lasts 4 s"),
    ],
)
def test_what_the_file_states_is_checked(tmp_path, video, doubt):
    with pytest.warns(vd.VidlabelWarning, match=doubt):
        vd.import_labels(dataset_of(tmp_path, "a"), write(tmp_path / "x.json", {"database": {"a": video}}))


@pytest.mark.parametrize(
    ("document", "options", "cause"),
    [
        ({"a": {"timestamps": [[0, 1]], "sentences": []}}, {}, "1 timestamps, but 0 sentences"),
        ({"a": entry((0, "soon", "x"))}, {}, "a.annotations"),
        ({"a": {"timestamps": [[0, 9]], "sentences": ["x"], "num_frames": 9}}, {}, "are frames, and need `fps`"),
        ({"a": {"annotations": {"label": "x", "segment": [0, 1]}}}, {"format": "activitynet"}, "Kinetics' JSON"),
        ({"a": entry((0, 1, None))}, {}, "no label or sentence"),
        ({"a": entry((0, 1, "x")), "v_a": entry()}, {}, "both match the video 'a'"),
        ({"a": entry((0, 1, "x"), subset="train"), "b": entry(subset="val")}, {"split": "train"}, "would join"),
        ({"twice": entry((0, 1, "x"))}, {}, "may be each of .* --root"),
    ],
)
def test_other_content_is_refused(tmp_path, document, options, cause):
    write(tmp_path / "full/twice.mp4", "long"), write(tmp_path / "cut/twice.mp4", "cut")
    with pytest.raises(vd.LabelFileError, match=cause):
        vd.import_labels(dataset_of(tmp_path, "a"), write(tmp_path / "x.json", document), **options)
