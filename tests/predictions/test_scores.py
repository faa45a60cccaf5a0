"""A classifier's scores, against sums made frame by frame."""

import pickle
from collections import defaultdict

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker

BOUTS = [("a", 0, 10, 24, "jump"), ("a", 1, 20, 39, "jump"), ("a", 1, 45, 59, "rest"), ("b", 0, 0, 29, "rest")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rows = {
        "a": [box(n, (10 + 40 * t, 10, 30 + 40 * t, 30), track_id=t) for t in (0, 1) for n in range(60)],
        "b": [box(n, track_id=0) for n in [*range(15), *range(25, 60)]],
    }
    for video, track, first, last, label in BOUTS:
        rows[video].append(marker(first, last, label, track_id=track))
    halves = [{"x": x, "y": 0, "width": 48, "height": 64} for x in (0, 48)]
    views = [{"view_id": name, "video_id": "a", "region": x} for name, x in zip(("left", "right"), halves, strict=True)]
    views.append({"view_id": "parts", "video_id": "b", "frame_ranges": [(0, 9), (20, 29)]})
    return make_dataset(tmp_path_factory.mktemp("scores"), rows, views=views)


def clips(folder, **options):
    return vd.ClipDataset(folder, **{"release": "latest", "classes": "markers", "pixels": "none"} | options)


def gathered(dataset, model, per_view=False, **options):
    scores = vd.Scores(dataset, per_view=per_view)
    for batch in vd.make_loader(dataset, batch_size=7, **options):
        scores.add(batch, model(batch))
    return scores


def spans(rows):
    return sorted((x["video_id"], x["track_id"], x["start_frame"], x["end_frame"], x["label"]) for x in rows)


def by_frame(batch):
    return torch.stack([batch["frame_index"] / 60, 1 - batch["frame_index"] / 60], dim=-1)


def by_start(batch):
    return by_frame(batch)[:, 0]


def test_means_over_clips_and_crops_are_the_same_on_three_ranks(folder):
    options = {"anchor": "video", "count": 4, "ends": True, "length": 5, "stride": 3, "fit": "crop"}
    dataset = clips(folder, **options, output_size=(16, 16), together={"by": "crop", "count": 3})
    expected = defaultdict(list)
    for batch in vd.make_loader(dataset, batch_size=2):
        for video_id, row in zip(batch["video_id"], by_start(batch), strict=True):
            expected[video_id].append(row)
    ranks = [pickle.loads(pickle.dumps(gathered(dataset, by_start, rank=x, world_size=3))) for x in range(3)]
    means = sum(ranks).mean()
    assert list(means) == ["a", "b"]
    for video_id, rows in expected.items():
        assert len(rows) == 12
        assert torch.allclose(means[video_id], torch.stack(rows).mean(0))


def test_means_by_marker(folder):
    dataset = clips(folder, anchor="marker", count=2, length=3, background=0.5)
    means = gathered(dataset, lambda batch: torch.eye(2)[batch["label"]]).mean("marker")
    markers = folder.annotations(kind="marker").to_pylist()
    assert {x: dataset.class_names[mean.argmax()] for x, mean in means.items()} == {
        row["annotation_id"]: row["label"] for row in markers
    }


def test_overlapping_spans_are_averaged(folder):
    dataset = clips(folder, videos="b", views=["parts"], length=3, stride=2, step=2, frames="all", short="drop")
    covering = defaultdict(list)
    for batch in vd.make_loader(dataset, batch_size=1):
        for frame in range(batch["frame_index"][0, 0], batch["frame_index"][0, -1] + 1):
            covering[frame].append(by_start(batch)[0].numpy())
    expected = [np.mean(covering[n], axis=0) if n in covering else [np.nan] * 2 for n in range(60)]
    np.testing.assert_allclose(gathered(dataset, by_start).mean("frame")["b"], expected, rtol=1e-5)


def test_padded_frames_do_not_count(folder):
    def model(batch):
        return torch.where(batch["valid"][..., None], by_frame(batch), torch.nan)

    scores = gathered(clips(folder, views=["parts"], length=16, frames="all"), model)
    frames = scores.mean("frame")["b"][:, 0]
    assert torch.equal(frames.isfinite().nonzero()[:, 0], (frames[frames.isfinite()] * 60).round().long())
    assert scores.mean()["b"][0] == pytest.approx(14.5 / 60)


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"anchor": "frame", "length": 5}, lambda batch: batch["frame_labels"][:, 2]),
        ({"anchor": "frame", "length": 4, "at": -1}, lambda batch: batch["frame_labels"][:, -1]),
        ({"length": 8, "step": 3}, lambda batch: batch["frame_labels"].bfloat16()),
    ],
)
def test_a_perfect_model_gives_back_each_animals_bouts(folder, options, model):
    dataset = clips(folder, videos="a", follow=True, output_size=(8, 8), frames="all", **options)
    scores = gathered(dataset, model, shuffle=True)
    assert list(scores.mean("frame")) == [("a", 0), ("a", 1)]
    rows = scores.to_rows(tool="oracle")
    assert spans(rows) == BOUTS[:3]
    with folder.transaction(dry_run=True) as change:
        change.add_annotations(rows)
        assert change.annotations(origin="model")["confidence"].to_pylist() == [1, 1, 1]


@pytest.mark.parametrize("options", [{"anchor": "frame"}, {"label_rule": "centre"}])
def test_frames_between_samples_take_the_nearest(folder, options):
    dataset = clips(folder, videos="a", length=5, step=5, frames="all", **options)
    scores = gathered(dataset, lambda batch: torch.eye(2)[(batch["frame_index"][:, 2] >= 30).long()])
    keys = scores.mean("frame")["a"][:, 0].isfinite().nonzero()[:, 0].tolist()
    assert keys == list(range(keys[0], 60, 5))
    turn = min(x for x in keys if x >= 30)
    assert spans(scores.to_rows(tool="x")) == [
        ("a", None, keys[0], turn - 3, "jump"),
        ("a", None, turn - 2, keys[-1], "rest"),
    ]


def test_a_stride_does_not_cut_a_bout(folder):
    dataset = clips(folder, videos="a", length=4, stride=3, step=12, frames="all", short="drop")
    for model in (lambda x: torch.ones(len(x["label"]), 2), lambda x: torch.ones(len(x["label"]), 4, 2)):
        assert {x[2:4] for x in spans(gathered(dataset, model).to_rows(tool="x"))} == {(0, 59)}


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"views": ["parts"]}, {(0, 9), (20, 29)}), ({"follow": True, "output_size": (8, 8)}, {(0, 14), (25, 59)})],
)
def test_no_bout_crosses_a_gap_in_a_window_or_a_track(folder, options, expected):
    dataset = clips(folder, videos="b", anchor="frame", length=1, frames="all", **options)
    scores = gathered(dataset, lambda batch: torch.ones(len(batch["label"]), 2))
    assert {x[2:4] for x in spans(scores.to_rows(tool="x", max_gap=50))} == expected


def test_limits_by_class_and_the_background(folder):
    line = torch.zeros(60)
    line[[5, 6, 9, 10, 20]] = 0.7
    dataset = clips(folder, videos="a", length=6, frames="all", background_label="other")
    scores = gathered(dataset, lambda batch: line[batch["frame_index"]][..., None].expand(-1, -1, 3))
    rows = scores.to_rows(tool="x", min_score=0.7, max_gap={"jump": 2}, min_frames={"jump": 6, "rest": 2})
    assert [x[2:] for x in spans(rows)] == [(5, 6, "rest"), (5, 10, "jump"), (9, 10, "rest")]
    assert rows[1]["confidence"] == pytest.approx(0.7 * 4 / 6)


def test_views_are_averaged_unless_each_stands_for_itself(folder):
    def model(batch):
        return torch.eye(2)[[int(view == "right") for view in batch["view_id"]]]

    dataset = clips(folder, views=["left", "right"], length=6, frames="all")
    assert gathered(dataset, model).mean()["a"].tolist() == [0.5, 0.5]
    apart = gathered(dataset, model, per_view=True)
    assert {view: mean.tolist() for view, mean in apart.mean().items()} == {"left": [1, 0], "right": [0, 1]}
    assert [(x["view_id"], x["label"]) for x in apart.to_rows(tool="x")] == [("left", "jump"), ("right", "rest")]


def test_mistakes_are_named(folder):
    dataset, other = clips(folder, videos="a", length=4), clips(folder, videos="b", length=4)
    scores, batch = vd.Scores(dataset), vd.collate([dataset[0]])
    assert (scores.mean(), scores.to_rows(tool="x")) == ({}, [])
    for call, said in [
        (lambda: scores.add(batch, torch.ones(1, 3)), r"\(1, 2\), or \(1, 4, 2\)"),
        (lambda: scores.add(batch, torch.full((1, 2), torch.nan)), "NaN"),
        (lambda: scores.add(dataset[0], torch.ones(1, 2)), "vd.collate"),
        (lambda: scores.add(vd.collate([other[0]]), torch.ones(1, 2)), "not from the dataset"),
        (lambda: scores + vd.Scores(other), "different datasets"),
        (lambda: scores.mean("marker"), "anchor: marker"),
        (lambda: scores.to_rows(tool="x", min_score={"jmup": 0.2}), "jump"),
        (lambda: scores.to_rows(tool="x", max_gap=1.5), "number of frames"),
        (lambda: scores.add(batch, [[-3.0, 4.0]]) or scores.to_rows(tool="x"), "logits"),
    ]:
        with pytest.raises(vd.ConfigError, match=said):
            call()
