"""Which frames, crops and labels the members of each kind of group get."""

from pathlib import Path

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset, marker, shown
from tests.groups.kinds import AUGMENT, KINDS, clips, frames, starts
from tests.videos import decode_all, write_video
from vidlabel_data.errors import ConfigError


def without_member(sample):
    return {key: value for key, value in sample.items() if key != "member"}


def epochs(dataset, count):
    loader = vd.make_loader(dataset, batch_size=16, shuffle=True)
    return [group for _ in range(count) for group in starts(loader)]


def test_repeats_are_the_sample(scenes):
    alone, grouped = clips(scenes), clips(scenes, together={"by": "repeat", "count": 3})
    assert len(grouped) == len(alone) and type(grouped[9]) is list
    assert [int(x["member"]) for x in grouped[9]] == [0, 1, 2]
    for member in grouped[9]:
        assert_same(without_member(member), alone[9])


@pytest.mark.parametrize("same", [False, True])
@pytest.mark.parametrize("first", [[], [{"RandomRotation": {"degrees": 30}}]], ids=["folded", "not folded"])
def test_members_have_their_own_augmentation_unless_asked(scenes, same, first):
    pytest.importorskip("torchvision")
    dataset = frames(scenes, together={"by": "repeat", "same_augment": same}, augment=first + AUGMENT, step=20)
    batches = [*vd.make_loader(dataset, batch_size=4, shuffle=True), vd.collate([dataset[0], dataset[0]])]
    for batch in batches:
        for key in ("image", "source_matrix"):
            pairs = batch[key].unflatten(0, (-1, 2))
            assert [torch.equal(*pair) for pair in pairs] == [same] * len(pairs)
            assert not torch.equal(pairs[0], pairs[1])


def test_a_transform_of_ones_own_gets_each_member(scenes):
    def noted(sample):
        return sample | {"chance": torch.rand(())}

    for same in (False, True):
        one, other = frames(scenes, together={"by": "repeat", "same_augment": same}, transform=noted)[3]
        assert bool(one["chance"] == other["chance"]) == same


def test_near_in_time(scenes):
    dataset = clips(scenes, videos="s1_a", **KINDS["near"])
    groups = epochs(dataset, 12)
    assert {first for first, _, _ in groups} == {0, 8, 16, 24, 32, 40, 48, 53}
    assert all(a < b <= c <= min(a + 10, 53) or a == b == c == 53 for a, b, c in groups)
    assert {b - a for a, *others in groups for b in others if a < 53} == set(range(1, 11))
    for member in dataset[2]:
        first = int(member["frame_index"][0])
        assert [shown(x) for x in member["video"]] == member["frame_index"].tolist() == [*range(first, first + 8, 2)]


def test_one_in_each_part_of_the_window(tmp_path):
    views = [{"view_id": "v", "video_id": "a", "frame_ranges": [(0, 9), (20, 59)]}]
    source = make_dataset(tmp_path, {"a": [box(0)]}, views=views)
    groups = epochs(clips(source, views="v", frames="all", step=1, **KINDS["apart"]), 6)
    long, short = ([x for x in groups if (x[0] >= 20) == is_long] for is_long in (True, False))
    assert [set(x) for x in zip(*long, strict=True)] == [set(range(20, 34)), set(range(40, 54))]
    assert all(0 <= a <= b <= 3 for a, b in short) and len(short) == 6 * 4


def test_members_in_time_keep_to_annotated_frames(tmp_path):
    source = make_dataset(tmp_path, {"a": [box(n) for n in (5, 9, 12, 40, 44)]})
    for within, expected in ((10, {(5, 9), (5, 12), (9, 12), (12, 12), (40, 44), (44, 44)}), (None, None)):
        loader = vd.make_loader(frames(source, together={"by": "time", "within": within}), batch_size=5)
        pairs = {tuple(x) for _ in range(16) for batch in loader for x in batch["frame_index"].view(-1, 2).tolist()}
        assert pairs == (expected or {(a, b) for a in (5, 9, 12) for b in (40, 44)})


@pytest.mark.parametrize("within", [None, 30])
def test_members_in_time_stay_at_their_marker(scenes, within):
    dataset = clips(scenes, anchor="marker", background=0.4, jitter=True, together={"by": "time", "within": within})
    loader, marked = vd.make_loader(dataset, batch_size=64), {*range(10, 30), 50, 51}
    for batch in (batch for _ in range(5) for batch in loader):
        assert {*batch["label"].tolist()} == {-1, 2, 3}
        for label, (first, *_, last) in zip(batch["label"].tolist(), batch["frame_index"].tolist(), strict=True):
            is_right = {2: first >= 10 and last <= 29, 3: first <= 50 and last >= 51}
            assert is_right.get(label, not marked & {*range(first, last + 1)})


@pytest.mark.parametrize("within", [None, 5])
def test_every_member_shows_a_brief_marker(scenes, within):
    options = {"anchor": "marker", "labels": ["rest"], "stride": 5, "together": {"by": "time", "within": within}}
    groups = epochs(clips(scenes, **options), 8)
    assert all({50, 51} & {*range(first, first + 20, 5)} for group in groups for first in group)
    assert any(a < b <= a + (within or 60) for a, b in groups) and all(a <= b for a, b in groups)


def test_background_members_avoid_a_marker_that_was_filtered_out(tmp_path):
    rows = [marker(0, 9), marker(10, 19), marker(36, 43, origin="model", confidence=0.1)]
    options = {"anchor": "marker", "background": 0.7, "min_confidence": 0.5, **KINDS["apart"]}
    groups = epochs(clips(make_dataset(tmp_path, {"a": rows}), **options), 8)
    assert {first for group in groups for first in group if first >= 20} <= {*range(20, 30), *range(44, 54)}


def test_members_in_time_around_key_frames(scenes):
    options = {"videos": "s1_a", "anchor": "frame", "at": -1, "step": 10, "together": {"by": "time", "within": 3}}
    for key, (one, other) in zip(range(0, 60, 10), clips(scenes, **options), strict=True):
        assert [shown(x) for x in one["video"]] == [max(key - back, 0) for back in (6, 4, 2, 0)]
        assert 1 <= shown(other["video"][-1]) - key <= 3 and other["clip_position"].tolist() == [3, 3]


@pytest.mark.parametrize("kind", KINDS)
def test_a_group_has_one_random_stride(scenes, kind):
    (batch,) = vd.make_loader(clips(scenes, **KINDS[kind], stride=(1, 5), step=4), batch_size=99)
    strides = batch["frame_index"].diff().view(-1, 3 * (1 + int(batch["member"].max())))
    assert (strides == strides[:, :1]).all() and {*strides[:, 0].tolist()} == {1, 2, 3, 4, 5}


@pytest.mark.parametrize(
    ("size", "corners"), [((64, 64), [(0, 0), (16, 0), (32, 0)]), ((96, 32), [(0, 0), (0, 16), (0, 32)])]
)
def test_crops_go_from_edge_to_edge(scenes, size, corners):
    group = frames(scenes, together={"by": "crop"}, output_size=size, fit="crop")[7]
    picture = decode_all(Path(scenes.root).parent / "videos/s1_a.mp4")[7].astype(int)
    for member, (x, y) in zip(group, corners, strict=True):
        assert abs(member["image"].permute(1, 2, 0).numpy() - picture[y : y + size[1], x : x + size[0]]).mean() < 2
        assert member["source_matrix"].tolist() == [[1, 0, x], [0, 1, y], [0, 0, 1]]
        boxes = np.clip(np.array([(2, 36, 22, 56), (40, 36, 56, 56)]) - (x, y, x, y), 0, size * 2)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        assert sorted(member["boxes"].tolist()) == boxes[areas >= (100, 80)].tolist()
    assert_same(without_member(group[1]), frames(scenes, output_size=size, fit="crop")[7])


def test_predictions_on_crops_come_back_to_the_video(scenes):
    batch = vd.collate([frames(scenes, **KINDS["crop"], labels=["person"])[0]])
    found = [{"boxes": box[None], "labels": torch.ones(1, dtype=torch.int64)} for box in batch["boxes"]]
    assert [x["boxes"].tolist() for x in vd.to_source(batch, found)] == [[[40, 36, 56, 56]]] * 3


def test_cameras_show_the_frames_nearest_in_time(tmp_path):
    source, uneven = vd.Dataset.create(tmp_path / "dataset"), np.cumsum([0, *[1, 1, 3] * 13])
    cameras = {"a": (40, 25, None), "b": (50, 30, None), "c": (40, 40, uneven), "d": (10, 10, None)}
    source.add_labels(["car"])
    for name, (count, rate, pts) in cameras.items():
        source.add_video(write_video(tmp_path / f"e_{name}.mp4", count, rate=rate, pts=pts))
    source.add_annotations([box(0)], video_id="e_a")
    source.build()
    dataset = clips(source, videos="*", frames="all", together={"by": "camera", "pattern": "^e"})
    assert len(dataset) == 6
    for group in dataset:
        assert [x["video_id"] for x in group] == ["e_a", "e_b", "e_c", "e_d"]
        wanted = group[0]["frame_index"].numpy() / 25
        for member, (count, rate, pts) in zip(group, cameras.values(), strict=True):
            times = (np.arange(count) if pts is None else pts) / rate
            nearest = abs(times - wanted[:, None]).round(6).argmin(axis=1).tolist()
            assert [shown(x) for x in member["video"]] == member["frame_index"].tolist() == nearest
            assert member["valid"].tolist() == (wanted < count / rate if pts is None else [True] * np.ones(4)).tolist()


def test_cameras_that_are_views_count_from_each_windows_start(tmp_path):
    views = [
        {"view_id": "x-top", "video_id": "a", "frame_ranges": [(7, 12), (30, 34)]},
        {"view_id": "x-side", "video_id": "b", "frame_ranges": [(0, 3), (50, 52)]},
        {"view_id": "x-wide", "video_id": "b"},
    ]
    source = make_dataset(tmp_path, {"a": [box(0)], "b": [box(0)]}, views=views)
    options = {"frames": "all", "together": {"by": "camera", "pattern": "^(.)-"}}
    groups = list(frames(source, views=["x-top", "x-side"], **options))
    assert {tuple(x["view_id"] for x in group) for group in groups} == {("x-side", "x-top")}
    expected = [[0, 7], [1, 8], [2, 9], [3, 10], [50, 30], [51, 31], [52, 32]]
    assert [[shown(x["image"]) for x in group] for group in groups] == expected
    with pytest.raises(ConfigError, match="have 2, 2, 1 within their videos"):
        frames(source, views="x-*", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"together": {"by": "crop"}}, "needs output_size and fit 'crop'"),
        ({"together": {"by": "repeat", "within": 3}}, "within needs by 'time'"),
        ({"together": {"by": "camera"}}, "needs a pattern"),
        ({"together": {"by": "camera", "pattern": "s", "count": 2}}, "takes no count"),
        ({"together": {"by": "camera", "pattern": "("}}, "not a regular expression"),
        ({"together": {"by": "camera", "pattern": "s1"}}, "does not match the video id 's2_a'"),
        ({"together": {"by": "camera", "pattern": ".*"}}, "gives each video another match"),
        (KINDS["camera"] | {"exclude": "s2_b"}, r"unequal size: 2 videos \('?s1_a.*and 1 \('?s2_a"),
        (KINDS["camera"] | {"fraction": (0, 0.5)}, "as group_by too"),
        (KINDS["camera"] | {"follow": True, "output_size": (8, 8)}, "cannot follow"),
        (KINDS["apart"] | {"anchor": "video", "ends": True}, "ends has no effect"),
        (KINDS["near"] | {"anchor": "video", "spread": True, "stride": 1}, "with spread"),
        ({"together": {"by": "repeat", "count": 10**6}, "length": 10**4}, "One group"),
    ],
)
def test_refusals(scenes, options, message):
    with pytest.raises(ConfigError, match=message):
        clips(scenes, **options)


def test_a_pattern_that_never_ends_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("vidlabel_data.selection.patterns.PATTERN_SECONDS", type("Limit", (), {"most": 0.2}))
    source = make_dataset(tmp_path, {"a" * 50: [box(0)]}, frames=2)
    with pytest.raises(ConfigError, match=r"together\.pattern.*backtracks"):
        frames(source, together={"by": "camera", "pattern": "(a+)+b"})
