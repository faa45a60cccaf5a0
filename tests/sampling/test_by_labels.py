"""Sampling by labels, a sample's class, and crops that follow a track."""

from collections import Counter

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker, visited


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    rows = {"a": [marker(10, 39, "rest"), marker(36, 44, "jump"), marker(81, 81, "jump")], "b": [marker(0, 19, "rest")]}
    return make_dataset(tmp_path_factory.mktemp("events"), rows, frames={"a": 120, "b": 20})


def clips(dataset, **options):
    return vd.ClipDataset(dataset, release="latest", **{"classes": "markers", "videos": "a"} | options)


def spans(dataset):
    return [(*sample["frame_index"][[0, -1]].tolist(), int(sample["label"])) for sample in dataset]


def test_clips_lie_inside_long_markers_and_around_short_ones(events):
    dataset = clips(events, length=4, stride=4, anchor="marker")
    assert dataset.class_names == ["jump", "rest"]
    assert spans(dataset) == [(19, 31, 1), (34, 46, 0), (77, 89, 0)]


@pytest.mark.parametrize("shape", [{"stride": 2}, {"spread": True}, {"fps": 10}])
def test_background_touches_no_marker_in_any_epoch(events, shape):
    options = {"anchor": "marker", "count": 2, "background": 0.4, "jitter": True, "background_label": "none"}
    dataset = clips(events, length=4, **shape | options)
    loader, marked = vd.make_loader(dataset, batch_size=10, shuffle=True), {*range(10, 45), 81}
    assert dataset.class_names == ["jump", "rest", "none"]
    for _ in range(8):
        (batch,) = loader
        assert Counter(batch["label"].tolist()) == {0: 4, 1: 2, 2: 4}
        for frames, label in zip(batch["frame_index"].tolist(), batch["label"], strict=True):
            assert bool(marked & {*range(frames[0], frames[-1] + 1)}) == (label != 2)


def test_frames_spread_over_a_marker_or_a_video(events):
    assert clips(events, length=3, spread=True, anchor="marker")[0]["frame_index"].tolist() == [15, 25, 35]
    assert clips(events, length=4, spread=True, anchor="video")[0]["frame_index"].tolist() == [15, 45, 75, 105]


def test_a_set_number_from_each_video(events):
    dataset = vd.FrameDataset(events, release="latest", anchor="video", count=2, frames="all")
    assert visited([vd.collate(list(dataset))]) == [("a", None, 30), ("a", None, 90), ("b", None, 5), ("b", None, 15)]


def test_jitter_moves_clips_within_their_step_and_keeps_a_label(events):
    loader = vd.make_loader(clips(events, length=2, step=10, jitter=True), batch_size=10)
    epochs = [next(iter(loader)) for _ in range(20)]
    starts = torch.stack([batch["frame_index"][:, 0] for batch in epochs])
    assert (starts // 10 == torch.tensor([1, 2, 3, 4, 8])).all() and len(starts[:, 0].unique()) > 5
    assert all(batch["annotated"].any(dim=1).all() for batch in epochs)


@pytest.mark.parametrize(
    ("rule", "expected"), [("most", [-1, 1, 1, 0, 0]), ("centre", [-1, 1, 1, 0, -1]), ("only", [-1, 1, -1, -1, 0])]
)
def test_label_rules(events, rule, expected):
    dataset = clips(events, length=3, stride=4, step=1, frames="all", label_rule=rule)
    assert [int(dataset[start]["label"]) for start in (0, 20, 29, 37, 80)] == expected


def test_balance_weights_and_a_set_epoch(events):
    dataset = vd.FrameDataset(events, release="latest", classes="markers", output_size=(8, 8))

    def drawn(**options):
        return [key for batch in vd.BatchSampler(dataset, shuffle=True, **options) for key in batch]

    def classes(**options):
        return np.bincount(dataset.sample_classes[drawn(samples_per_epoch=4000, **options)]) / 4000

    assert classes(balance=True) == pytest.approx([0.5, 0.5])
    assert classes(balance=True, weights={"jump": 3}) == pytest.approx([0.75, 0.25], abs=0.01)
    assert set(drawn(weights=np.arange(len(dataset)) < 3)) == {0, 1, 2}
    sampler = vd.BatchSampler(dataset, shuffle=True, samples_per_epoch=len(dataset) // 4)
    assert sorted(key for _ in range(4) for (key,) in sampler) == list(range(len(dataset)))


def test_a_detector_is_balanced_by_its_rarest_object(tmp_path):
    rows = [box(frame) for frame in range(9)] + [box(4, label="person")]
    dataset = vd.FrameDataset(make_dataset(tmp_path, {"a": rows}, frames=10), release="latest", frames="all")
    assert dataset.sample_classes.tolist() == [0, 0, 0, 0, 1, 0, 0, 0, 0, -1]


def square_at(frame):
    return 2 * frame, 20, 2 * frame + 12, 32


def draw_square(number, size):
    image = np.full((size[1], size[0], 3), 60, np.uint8)
    x0, y0, x1, y1 = square_at(number)
    image[y0:y1, x0:x1] = 250
    return image


@pytest.fixture(scope="module")
def animals(tmp_path_factory):
    rows = [box(frame, square_at(frame), track_id=1) for frame in [*range(10), *range(13, 20), *range(30, 40)]]
    rows += [box(frame, (60, 40, 70, 60), track_id=2) for frame in range(4)] + [box(5, (60, 40, 70, 60), "person")]
    rows += [marker(0, 3, "jump", track_id=2), marker(2, 3, "rest")]
    return make_dataset(tmp_path_factory.mktemp("animals"), {"a": rows}, frames=40, draw=draw_square)


def test_a_crop_follows_its_object_across_gaps_and_at_the_edge(animals):
    dataset = vd.ClipDataset(animals, release="latest", length=10, follow={"scale": 2}, output_size=(48, 48))
    own = [sample for sample in dataset if sample["track_id"] == 1]
    assert [int(sample["frame_index"][0]) for sample in own] == [0, 10, 30]
    for sample in own:
        assert (sample["video"][:, :, 14:34, 14:34] > 200).all() and (sample["video"][:, :, :, 38:] < 100).all()
        assert (sample["boxes"] == torch.tensor([12, 12, 36, 36])).all()
    assert own[1]["annotated"].tolist() == [False] * 3 + [True] * 7
    assert own[1]["clip_position"].tolist() == list(range(3, 10))
    assert not own[0]["video"][0, :, :, :12].any()  # left of the picture


def test_a_followed_object_has_its_own_markers_and_the_scenes(animals):
    dataset = vd.FrameDataset(animals, release="latest", follow=True, output_size=(16, 16), classes="markers")
    labels = {(int(x["track_id"]), int(x["frame_index"])): x["frame_labels"].tolist() for x in dataset}
    assert len(labels) == 32 and (-1, 5) in labels
    assert [labels[track, frame] for track in (1, 2) for frame in (0, 2)] == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert len(vd.FrameDataset(animals, release="latest", follow={"labels": "person"}, output_size=(16, 16))) == 1


def test_a_weight_for_a_class_that_no_sample_has_warns(tmp_path):
    folder = make_dataset(tmp_path, {"a": [box(0), box(1, label="person"), marker(0, 9, "rest")]}, frames=10)
    with pytest.warns(vd.VidlabelWarning, match="no effect for 'person'"):
        vd.make_loader(vd.FrameDataset(folder, release="latest"), shuffle=True, weights={"person": 3})
    objects = vd.FrameDataset(folder, release="latest", classes="objects")
    drawn = vd.BatchSampler(objects, shuffle=True, weights={"person": 3}, samples_per_epoch=4)
    assert sorted(key for (key,) in drawn) == [0, 1, 1, 1]
