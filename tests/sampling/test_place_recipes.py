"""The recipes that place samples, from their configs; and the promises, under combinations of those options."""

import itertools
import json

import numpy as np
import pytest

import vidlabel_data as vd
from tests.batches.test_damage import ruin_keyframe
from tests.datasets import box, make_dataset, marker, recipe, shown

LENGTHS = {"scene-0": 50, "scene-1": 6, "scene-6": 33, "scene-7": 12}


def scenes_in(folder):
    rows = {name: [box(frame, track_id=3) for frame in range(length)] for name, length in LENGTHS.items()}
    rows["scene-0"] += [marker(5, 14), marker(30, 39, "rest")]
    rows["scene-1"] += [marker(0, 5, "rest")]
    rows["scene-6"] += [marker(0, 32)]
    rows["scene-7"] += [marker(3, 3)]
    return make_dataset(folder, rows, frames=LENGTHS)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return scenes_in(tmp_path_factory.mktemp("scenes"))


def each(loader, *keys):
    """Each clip's video, the numbers that its frames show, and these keys."""
    for batch in loader:
        for at, clip in enumerate(batch["video"]):
            frames = [*map(shown, clip)]
            assert frames == batch["frame_index"][at].tolist()
            yield batch["video_id"][at], frames, *(batch[key][at].tolist() for key in keys)


WHOLE = {"output_size": None, "short_side": None, "fit": "letterbox"}  # so that the numbers can be read


def test_tsn_segments(scenes, tmp_path):
    config = vd.load_config(recipe("tsn_segments", scenes, tmp_path))
    loader, seen = config.loader("train", **WHOLE), set()
    for _ in range(4):
        clips = {name: frames for name, frames, valid in each(loader, "valid") if all(valid)}
        assert clips["scene-1"] == [0, 0, 1, 2, 3, 3, 4, 5]
        assert all(50 * part // 8 <= frame < 50 * (part + 1) // 8 for part, frame in enumerate(clips["scene-0"]))
        seen.add(tuple(np.diff(clips["scene-0"])))
    assert len(seen) == 4
    assert dict(each(config.loader("val", **WHOLE)))["scene-6"] == [2, 6, 10, 14, 18, 22, 26, 30]


def test_a_behaviour_for_every_frame(tmp_path):
    scenes = scenes_in(tmp_path)
    scenes.mark_labelled("scene-0", range(25))
    scenes.build()
    config = vd.load_config(recipe("every_frame", scenes, tmp_path))
    loader = config.loader("train", balance=False, **WHOLE)
    found = {(name, frames[4]): label for name, frames, label in each(loader, "label")}
    assert loader.dataset.class_names == ["jump", "rest", "other"]
    assert found == {
        **{("scene-0", frame): 0 if 5 <= frame <= 14 else 2 for frame in range(25)},
        **{("scene-0", frame): 1 for frame in range(30, 40)},
        **{("scene-1", frame): 1 for frame in range(6)},
    }
    loader = config.loader("new", **WHOLE)
    assert list(each(loader)) == [
        (name, [min(max(key + offset, 0), LENGTHS[name] - 1) for offset in range(-8, 9, 2)])
        for name in ("scene-6", "scene-7")
        for key in range(LENGTHS[name])
    ]
    assert loader.report()["measured"]["frames_decoded"] == 33 + 12


def test_tracking(scenes, tmp_path):
    loader = vd.load_config(recipe("tracking", scenes, tmp_path)).loader(**WHOLE)
    found = [clip for _ in range(4) for clip in each(loader, "valid")]
    assert {(y - x, z - y) for _, (x, y, z), _ in found} == {(stride, stride) for stride in range(1, 11)}
    assert all(all(valid) for *_, valid in found)
    assert loader.dataset[0]["clip_position"].tolist() == [0, 1, 2]


PLACES = [
    {"anchor": "frame", "step": 3, "stride": 2},
    {"anchor": "frame", "step": 4, "stride": [1, 4], "at": -1, "jitter": True},
    {"anchor": "frame", "step": 4, "fps": 9, "short": "drop", "at": 1},
    {"anchor": "video", "count": 3, "ends": True, "stride": 3, "short": "stretch"},
    {"anchor": "video", "count": 3, "spread": True, "jitter": "each"},
    {"anchor": "marker", "count": 2, "stride": [2, 4], "jitter": True, "background": 0.2},
    {"stride": [1, 6], "step": 4, "short": "stretch"},
]
BESIDE = [
    {},
    {"follow": True, "output_size": (16, 16), "classes": "markers"},
    {"together": {"by": "time", "count": 2, "within": 6}},
    {"together": {"by": "repeat", "count": 2}, "short_side": 16},
]
PAIRS = [(x, y) for x, y in itertools.product(PLACES, BESIDE) if not (x.get("spread") and y is BESIDE[2])]  # refused


@pytest.mark.filterwarnings("ignore:These videos give no sample")
@pytest.mark.parametrize(("places", "beside"), PAIRS)
def test_ranks_resuming_memory_and_the_frames_to_cache(scenes, places, beside):
    dataset = vd.ClipDataset(scenes, release="latest", length=4, **places | beside)
    samples, memory = dataset.samples, 24 * int(dataset.samples.footage.frame_bytes.max())

    def loader(rank, ranks=2):
        options = {"batch_size": 3, "shuffle": True, "balance": "jitter" in places, "memory": memory}
        return vd.make_loader(dataset, rank=rank, world_size=ranks, **options)

    def content(batches):
        return [
            (name, *frames)
            for x in batches
            for name, frames, is_padding in zip(x["video_id"], x["frame_index"].tolist(), x["is_padding"], strict=True)
            if not is_padding
        ]

    first, resumed = loader(0), loader(0)
    whole, other = list(first), list(loader(1))
    assert len(whole) == len(other) and sorted(content(whole + other)) == sorted(content(loader(0, 1)))
    assert first.report()["measured"]["held_bytes"] <= first.report()["planned"]["held_bytes"] <= memory

    next(iter(stopped := loader(0)))
    resumed.load_state_dict(json.loads(json.dumps(stopped.state_dict())))
    assert content(resumed) == content(whole[1:])

    keys = dataset.selection.crops.video_keys(samples.members.frames_used(samples, np.arange(len(samples))))
    used = {(dataset.video_ids[key >> 32], key & 0xFFFF) for key in keys.tolist()}
    assert {(name, frame) for name, *frames in content(whole + other) for frame in frames} <= used


@pytest.mark.filterwarnings("ignore::vidlabel_data.VidlabelWarning")
@pytest.mark.parametrize("places", [PLACES[1], PLACES[4], PLACES[6]])
def test_stand_ins_show_the_frames_that_they_name(tmp_path, places):
    scenes = scenes_in(tmp_path)
    ruin_keyframe(tmp_path / "videos/scene-0.mp4", 1)
    dataset = vd.ClipDataset(scenes, release="latest", length=4, verify=False, **places)
    loader = vd.make_loader(dataset, batch_size=2, on_error="skip", max_skipped=1)
    found = list(each(loader, "is_padding"))
    assert len(found) == len(dataset) and any(is_padding for *_, is_padding in found)


def test_a_mix_keeps_each_part_its_own_frames(scenes):
    options = {"release": "latest", "length": 3, "step": 4}
    around = vd.ClipDataset(scenes, videos="scene-0", anchor="frame", stride=2, **options)
    varied = vd.ClipDataset(scenes, videos="scene-6", stride=[1, 3], **options)
    loader = vd.make_loader(vd.mix([around, varied]), batch_size=4, shuffle=True)
    found = [clip for _ in range(4) for clip in each(loader, "dataset_index")]
    expected = {(max(key - 2, 0), key, min(key + 2, 49)) for key in range(0, 50, 4)}
    assert {tuple(frames) for _, frames, part in found if part == 0} == expected
    assert {(y - x, z - y) for _, (x, y, z), part in found if part == 1} == {(1, 1), (2, 2), (3, 3)}
