"""Segments, extra values, track labels and ignored objects, against plain loops over the rows that were written."""

import copy
import json
import pickle
from itertools import compress
from pathlib import Path

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker, mask, shown
from vidlabel_data.batches.fields import axis_of
from vidlabel_data.config.text import ConfigText
from vidlabel_data.selection.pinning import pin

LABELS = ["car", "person", "jump", "rest", "talk"]
TICKS = np.cumsum([0, *([1, 3, 2] * 13)])  # of the 40 frames of each video, at 25 a second
EDGES = np.append(TICKS, TICKS[-1] + 2) / 25
LEFT, MIDDLE, RIGHT = (0, 36, 12, 56), (40, 26, 56, 40), (84, 36, 96, 56)
MARKERS = [
    marker(2, 30, "rest", track_id=0, annotation_id=1, extra={"text": "Zoë rests", "action": [9, 9], "odd": 1}),
    marker(5, 5, "jump", track_id=1, annotation_id=2, extra={"text": "a hop", "action": [1, 2.5]}),
    marker(8, 14, "talk", track_id=0, annotation_id=3, extra={"action": [3, None], "odd": 2.5}),
    marker(12, 13, "jump", annotation_id=2**62 + 1, extra={"text": "all jump"}),
    marker(36, 39, "talk", track_id=1, annotation_id=5),
]
OBJECTS = [
    row
    for n in range(40)
    for row in (
        box(n, LEFT, "person", track_id=0, extra={"name": f"ann {n}", "occluded": n % 2 == 1}),
        box(n, MIDDLE, "person", track_id=1, extra={"name": f"bo {n}"}),
        box(n, RIGHT, "car", ignore=n % 3 == 0),
    )
]
OBJECTS = [row | {"annotation_id": 100 + number} for number, row in enumerate(OBJECTS)]
EXTRA = ["video.site", "video.depth", "object.name", "object.occluded", "segment.text", "frame.action", "frame.text"]
EVERYTHING = {"segments": True, "track_labels": True, "ignored": True, "extra": EXTRA}


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    rows = {"a": MARKERS + OBJECTS, "b": [marker(0, 3, extra={"odd": "text"}), box(1, ignore=True), box(2)]}
    dataset = make_dataset(tmp_path_factory.mktemp("street"), rows, labels=LABELS, frames=40, pts=TICKS)
    with dataset.transaction() as change:
        change.set_video_extra("a", {"site": "north", "depth": np.float32(2.5)})
    dataset.add_annotations([box(3)], "b")
    dataset.build()
    return dataset


def clips(dataset, **options):
    return vd.ClipDataset(dataset, **{"release": "latest", "videos": "a", "length": 3, "stride": 4} | options)


def plain(value):
    """As JSON has it: lists, with None for NaN."""
    if torch.is_tensor(value):
        return json.loads(json.dumps(value.tolist()).replace("NaN", "null"))
    return value


def extra_of(row, key, missing=None):
    return row.get("extra", {}).get(key, missing)


def markers_in(first, last):
    return [x for x in MARKERS if x["start_frame"] <= last and x["end_frame"] >= first]


def on_frame(frame, key, missing=None):
    found = [x for x in markers_in(frame, frame) if extra_of(x, key)]
    return extra_of(min(found, key=lambda x: x["end_frame"] - x["start_frame"], default={}), key, missing)


def assert_true(sample, frames):
    """Each key says what the rows say, for whichever objects are left."""
    touching = markers_in(frames[0], frames[-1])
    assert sample["segment_ids"].tolist() == [x["annotation_id"] for x in touching]
    assert [sample["class_names"][x] for x in sample["segment_labels"]] == [x["label"] for x in touching]
    spans = np.reshape([EDGES[[x["start_frame"], x["end_frame"] + 1]] - EDGES[frames[0]] for x in touching], (-1, 2))
    np.testing.assert_allclose(sample["segments"], spans, atol=1e-6)
    assert sample["segment.text"] == [extra_of(x, "text") for x in touching]
    assert (sample["video.site"], plain(sample["video.depth"])) == ("north", 2.5)
    assert plain(sample["frame.action"]) == [on_frame(n, "action", [None, None]) for n in frames]
    assert sample["frame.text"] == [on_frame(n, "text") for n in frames]
    rows = [OBJECTS[x - 100] for x in sample["annotation_ids"]]
    assert sample["object.name"] == [extra_of(x, "name") for x in rows]
    assert plain(sample["object.occluded"]) == [extra_of(x, "occluded") for x in rows]
    assert sample["is_ignored"].tolist() == [x.get("ignore", False) for x in rows]
    for row, found in zip(rows, sample["track_labels"], strict=True):
        own = [x for x in markers_in(*[row["start_frame"]] * 2) if x.get("track_id", -1) == row.get("track_id")]
        assert {sample["class_names"][x] for x in found.nonzero()[:, 0]} == {x["label"] for x in own}


def assert_alike(one, other):
    assert {key: plain(x) for key, x in one.items()} == {key: plain(x) for key, x in other.items()}


def test_every_key_says_what_the_rows_say(street):
    dataset = clips(street, step=1, classes="markers", **EVERYTHING)
    assert len(dataset) == 32
    for sample in dataset.__getitems__(range(32)):
        assert_true(sample, [shown(image) for image in sample["video"]])
        assert sample["labels"].tolist() == [-1] * 9
    assert {sample[key].dtype for key in ("video.depth", "object.occluded", "frame.action")} == {torch.float64}


@pytest.mark.parametrize("context", [None, "spawn"])
def test_a_batch_is_its_samples_collated(street, context):
    dataset = clips(street, videos=None, frames="all", **EVERYTHING)
    loader = vd.make_loader(
        dataset, batch_size=len(dataset), num_workers=bool(context), multiprocessing_context=context
    )
    (batch,), samples = loader, dataset.__getitems__(range(len(dataset)))
    assert_alike(batch.to("cpu"), vd.collate(samples))
    assert batch["segment_sample_index"].tolist() == [n for n, x in enumerate(samples) for _ in x["segments"]]
    assert batch["object.name"] == [name for x in samples for name in x["object.name"]]
    assert (batch["video.site"][-1], plain(batch["video.depth"])[-1]) == (None, None)


@pytest.mark.parametrize(
    "options",
    [
        {"anchor": "frame", "step": 3},
        {"anchor": "frame", "at": -1, "stride": [1, 5], "pixels": "none"},
        {"anchor": "video", "count": 3, "ends": True, "pixels": "gray"},
        {"length": 50, "short": "stretch"},
        {"together": {"by": "time", "count": 2}, "audio": {"rate": 8000}},
        {"together": {"by": "crop", "count": 3}, "output_size": (32, 32), "fit": "crop"},
    ],
)
def test_the_keys_hold_wherever_samples_lie(street, options):
    dataset = clips(street, **options, **EVERYTHING)
    count = len(dataset) * options.get("together", {}).get("count", 1)
    assert len(list(true_frames(vd.make_loader(dataset, batch_size=8, shuffle=True)))) == count


def test_a_single_frame_has_no_axis_of_time(street):
    dataset = vd.FrameDataset(street, release="latest", videos="a", **EVERYTHING)
    assert (dataset[5]["frame.text"], dataset[5]["frame.action"].tolist()) == ("a hop", [1, 2.5])
    assert_alike(next(iter(vd.make_loader(dataset, batch_size=7))), vd.collate([dataset[n] for n in range(7)]))


@pytest.mark.parametrize("before", [[], [{"RandomRotation": {"degrees": [0, 0]}}]], ids=["folded", "one by one"])
def test_objects_that_are_cut_away_leave_the_new_keys_too(street, before):
    pytest.importorskip("torchvision")
    dataset = clips(street, augment=[*before, {"CenterCrop": {"size": [64, 40]}}], **EVERYTHING)
    samples = dataset.__getitems__(range(len(dataset)))
    for sample in samples:
        assert_true(sample, sample["frame_index"].tolist())
        assert sample["track_ids"].tolist() == [1, 1, 1]
    assert_alike(next(iter(vd.make_loader(dataset, batch_size=len(dataset)))), vd.collate(samples))


def test_a_followed_track_has_its_own_markers_and_the_scenes(street):
    dataset = clips(street, follow=True, output_size=(16, 16), classes="markers", length=10, **EVERYTHING)
    found = {int(x["track_id"]): x["segment_ids"].tolist() for x in dataset if x["frame_index"][0] == 0}
    assert found == {0: [1, 3, 2**62 + 1], 1: [2, 2**62 + 1, 5], -1: []}
    (first,) = (x for x in dataset if x["track_id"] == 0 and x["frame_index"][0] == 0)
    assert first["class_names"] == ("jump", "rest", "talk")
    assert first["track_labels"].tolist() == [[0, 2 <= n <= 30, 8 <= n <= 14] for n in range(0, 40, 4)]


def test_a_track_of_one_view_is_not_that_of_another(tmp_path):
    rows = [box(0, track_id=0), box(0, MIDDLE, track_id=0, view_id="v"), marker(0, 1, track_id=0, view_id="v")]
    dataset = make_dataset(tmp_path, {"a": rows}, views=[{"view_id": "v", "video_id": "a"}], frames=2)
    for options in ({}, {"views": "v", "inherit": True}):
        (sample,) = vd.FrameDataset(dataset, release="latest", classes="markers", track_labels=True, **options)
        assert sorted(torch.cat([sample["boxes"][:, :1], sample["track_labels"]], 1).tolist()) == [[10, 0], [40, 1]]


@pytest.mark.parametrize("clip", [{"jitter": True}, {"jitter": "each", "spread": True}, {"ends": True}])
def test_a_sample_at_a_marker_has_its_id_and_values(street, clip):
    dataset = clips(street, anchor="marker", count=2, background=0.2, length=2, stride=1, extra="marker.text", **clip)
    by_id, ids = {x["annotation_id"]: x for x in MARKERS}, []
    for batch in vd.make_loader(dataset, batch_size=4, shuffle=True):
        for at, frames in enumerate(batch["frame_index"].tolist()):
            ids.append(int(batch["marker_id"][at]))
            assert ids[-1] in ([x["annotation_id"] for x in markers_in(*frames)] or [-1])
            assert batch["marker.text"][at] == extra_of(by_id.get(ids[-1], {}), "text")
    assert set(ids) == {-1, *by_id} and "marker_id" not in clips(street)[0]


def test_the_whole_release_decides_a_keys_type(street):
    dataset = clips(street, anchor="marker", extra="marker.odd")  # only video b has text there
    values = vd.collate(list(dataset))["marker.odd"]
    assert sorted(map(repr, values)) == ["1", "2.5", "None", "None", "None"]


def test_values_are_held_in_arrays_and_only_if_asked_for(street):
    buffers = []
    pickled = pickle.dumps(clips(street, **EVERYTHING).selection.extras, 5, buffer_callback=buffers.append)
    assert b"ann 7" not in pickled and b"ann 7" in b"".join(map(bytes, buffers))
    assert clips(street).selection.extras == {}


def test_a_mask_lends_its_box_values_and_the_flag(tmp_path):
    pixels = np.zeros((64, 96), bool)
    pixels[40:50, 12:20] = True
    rows = [
        box(0, track_id=0, extra={"both": 1, "a": {"é": 5}}),
        mask(0, pixels, track_id=0, extra={"both": 2, "own": 3}, ignore=True),
    ]
    dataset = make_dataset(tmp_path, {"a": rows}, frames=2)
    sample = vd.FrameDataset(
        dataset, release="latest", ignored=True, extra=["object.both", "object.own", "object.a.é"]
    )[0]
    assert [plain(sample[x]) for x in ("object.both", "object.own", "object.a.é", "is_ignored")] == [[1], [3], [5], [1]]
    assert not len(vd.FrameDataset(dataset, release="latest", frames="all")[0]["boxes"])


def test_ignored_objects_are_in_no_field_and_leave_no_empty_frame(street):
    def frames(**options):
        dataset = vd.FrameDataset(street, release="latest", videos="b", **options)
        return {shown(x["image"]): x["labels"].tolist() for x in dataset if x["annotated"]}

    assert frames() == frames(frames="all") == {2: [0], 3: [0]}
    assert frames(ignored=True) == {1: [0], 2: [0], 3: [0]}
    assert vd.FrameDataset(street, release="latest", videos="b", ignored=True, labels="car").sample_classes[0] == -1
    assert frames(ignored=True, labels="person")[1] == [-1]
    assert len(clips(street)[0]["boxes"]) == 8 and "is_ignored" not in clips(street)[0]


@pytest.mark.parametrize("labels", [["car", "person"], ["person"]])
def test_to_detection_keeps_ignored_objects_apart(street, labels):
    dataset = vd.FrameDataset(street, release="latest", videos="a", ignored=True, labels=labels)
    (target,) = vd.to_detection(vd.collate([dataset[0]]))[1]
    assert target["boxes"].tolist() == [[*LEFT], [*MIDDLE]] and target["ignored_boxes"].tolist() == [[*RIGHT]]
    assert target["labels"].tolist() == [len(labels)] * 2
    with pytest.raises(vd.ConfigError, match="`track_labels` has kept has no class"):
        vd.to_detection(vd.collate([clips(street, classes="markers", track_labels=True)[0]]))


def test_a_transform_must_drop_a_segment_from_every_key(street):
    sample = copy.copy(clips(street, **EVERYTHING)[0])
    sample["segment.text"] = sample["segment.text"][1:]
    with pytest.raises(vd.ConfigError, match="different numbers of segments"):
        vd.collate([sample])


def drop_video_table(dataset):
    """As another tool, or an early version, builds a release."""
    folder = Path(dataset.release().location)
    info = json.loads((folder / "release.json").read_text())
    (folder / "videos.parquet").unlink()
    del info["files"]["videos.parquet"]
    (folder / "release.json").write_text(json.dumps(info))


def test_rows_are_searched_for_the_flag_unless_the_release_says_it_has_none(tmp_path, monkeypatch):
    dataset = make_dataset(tmp_path, {"a": [box(0, extra={"own": 1})]}, frames=2)
    with monkeypatch.context() as patch:
        patch.setattr("vidlabel_data.selection.rows.read_ignored", lambda extra: np.ones(len(extra), bool))
        assert vd.FrameDataset(dataset, release="latest", ignored=True)[0]["is_ignored"].tolist() == [False]
    dataset.add_annotations([box(0, RIGHT, ignore=True)], "a")
    dataset.build()
    drop_video_table(dataset)
    assert len(vd.FrameDataset(dataset, release="latest")[0]["boxes"]) == 1


@pytest.mark.filterwarnings("ignore:The dataset has changed")
@pytest.mark.parametrize("has_table", [True, False])
def test_a_lock_fixes_a_videos_values(tmp_path, has_table):
    dataset = make_dataset(tmp_path, {"a": [box(0)], "b": [box(0)]}, frames=2)
    if not has_table:
        drop_video_table(dataset)
    dataset.set_video_extra("a", {"depth": 1})
    (path := tmp_path / "run.yaml").write_text("dataset: dataset\nrelease: latest\nvideos: a\nextra: [video.depth]\n")
    pin(ConfigText(path))
    dataset.set_video_extra("a", {"depth": 2})
    live = vd.FrameDataset(dataset, release="latest", videos="a", extra="video.depth")
    assert live[0]["video.depth"].item() == 2
    dataset.set_video_extra("b", {"depth": "unknown"})
    with pytest.raises(vd.ConfigError, match=r"values of video\.depth"):
        vd.load_config(path).loader().load_state_dict(vd.make_loader(live).state_dict())
    assert vd.load_config(path).dataset()[0]["video.depth"].item() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra": "caption"}, "must be a key after marker."),
        ({"extra": "marker.text"}, "needs anchor 'marker'"),
        ({"extra": "segment.text"}, "needs segments: true"),
        ({"extra": "object.nmae"}, "no object of release .* Did you mean 'name'"),
        ({"extra": "video.sit"}, "Did you mean 'site'"),
        ({"extra": "video.file_size"}, r"'file_size' in its `extra`\. Choose from 'depth', 'site'\.$"),
        ({"segments": True, "classes": "objects"}, "segments needs markers"),
        ({"track_labels": True, "kinds": ["box"]}, "track_labels needs markers"),
        ({"ignored": True, "kinds": ["marker"]}, "ignored needs boxes or masks"),
    ],
)
def test_mistakes_are_named(street, options, message):
    with pytest.raises(vd.ConfigError, match=message):
        clips(street, **options)


def true_frames(batches):
    """The first frame of each sample, once its keys have been found true."""
    for batch in batches:
        for at, frames in enumerate(batch["frame_index"].tolist()):
            sample = {"class_names": batch["class_names"]}
            for key in batch.keys() - {"class_names"}:
                if index := {"object": "sample_index", "segment": "segment_sample_index"}.get(axis_of(key)):
                    own = batch[index] == at
                    sample[key] = batch[key][own] if torch.is_tensor(batch[key]) else list(compress(batch[key], own))
                elif axis_of(key):
                    sample[key] = batch[key][at]
            assert_true(sample, frames)
            yield frames[0]


@pytest.mark.parametrize("cache_format", ["raw", "compact"])
def test_a_cached_and_resumed_epoch_has_the_same_keys(street, tmp_path, cache_format):
    def loader(**options):
        dataset = clips(street, step=4, jitter=True, cache=tmp_path, cache_format=cache_format, **EVERYTHING | options)
        return vd.make_loader(dataset, batch_size=3, shuffle=True, device="cpu")

    stopped, resumed = loader(), loader()
    first = next(batches := iter(stopped))
    resumed.load_state_dict(state := stopped.state_dict())
    assert list(true_frames([first, *resumed])) == list(true_frames([first, *batches])) == list(true_frames(loader()))
    with pytest.raises(vd.ConfigError, match="ignored"):
        loader(ignored=False).load_state_dict(state)


@pytest.mark.filterwarnings("ignore::vidlabel_data.VidlabelWarning")
def test_a_stand_in_has_the_keys_of_what_it_shows(tmp_path):
    dataset = make_dataset(tmp_path, {"a": MARKERS + OBJECTS, "b": [box(5)]}, labels=LABELS, frames=40, pts=TICKS)
    dataset.set_video_extra("a", {"site": "north", "depth": 2.5})
    loaded = clips(dataset, videos=None, step=1, verify=False, **EVERYTHING)
    (tmp_path / "videos/b.mp4").write_bytes(b"")
    loader = vd.make_loader(loaded, batch_size=5, on_error="skip")
    assert len(list(true_frames(loader))) == len(loaded) == 32 + len(loader.skipped) > 32
