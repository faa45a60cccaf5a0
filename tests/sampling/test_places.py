"""Key frames, clips from end to end, stretching, and frames that chance picks: each against plain arithmetic."""

import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker, shown
from vidlabel_data.errors import ConfigError

LENGTHS = {"a": 61, "b": 40, "c": 5}
BOXES = {"a": [0, 17, 18, 59], "b": [20], "c": [2]}
WINDOWS = [(4, 13), (30, 50)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rows = {name: [box(frame, track_id=1) for frame in frames] for name, frames in BOXES.items()}
    rows["a"] += [marker(10, 17, track_id=1), marker(18, 47, "rest", track_id=1)]
    view = {"view_id": "part", "video_id": "a", "frame_ranges": WINDOWS}
    return make_dataset(tmp_path_factory.mktemp("places"), rows, frames=LENGTHS, views=[view])


def clips(folder, **options):
    return vd.ClipDataset(folder, release="latest", **options)


def frames_of(clip):
    assert [shown(image) for image in clip["video"]] == clip["frame_index"].tolist()
    return clip["frame_index"].tolist()


def draws(dataset, epochs, **options):
    loader = vd.make_loader(dataset, batch_size=8, **options)
    return [frames for _ in range(epochs) for batch in loader for frames in batch["frame_index"].tolist()]


@pytest.mark.parametrize(("at", "position"), [(None, 2), (0, 0), (-1, 3), (1, 1)])
def test_a_key_frame_keeps_its_position_and_alone_gives_objects_and_label(folder, at, position):
    found = list(clips(folder, anchor="frame", length=4, stride=3, at=at, track_labels=True))
    keys = [(name, frame) for name, frames in BOXES.items() for frame in frames]
    assert len(found) == len(keys)
    for clip, (name, key) in zip(found, keys, strict=True):
        wanted = [key + 3 * (x - position) for x in range(4)]
        frames = [min(max(x, 0), LENGTHS[name] - 1) for x in wanted]
        assert frames_of(clip) == frames
        assert clip["valid"].tolist() == [x == y for x, y in zip(wanted, frames, strict=True)]
        assert clip["clip_position"].tolist() == [position]
        assert clip["annotated"].tolist() == [x == position for x in range(4)]
        assert clip["label"] == {("a", 17): 2, ("a", 18): 3}.get((name, key), -1)
        assert clip["track_labels"].tolist() == [[float(clip["label"] == x) for x in range(4)]]
        assert clip["frame_labels"][:, 2].tolist() == [name == "a" and 10 <= x <= 17 for x in frames]


def test_key_frames_stay_in_their_time_window(folder):
    options = {"anchor": "frame", "frames": "all", "views": "part", "length": 3, "stride": 2}
    keys = [(key, first, last) for first, last in WINDOWS for key in range(first, last + 1, 3)]
    expected = [[max(key - 2, first), key, min(key + 2, last)] for key, first, last in keys]
    assert [frames_of(clip) for clip in clips(folder, step=3, **options)] == expected
    whole = [[key - 2, key, key + 2] for first, last in WINDOWS for key in range(first + 2, last - 1)]
    assert [frames_of(clip) for clip in clips(folder, short="drop", **options)] == whole


def test_step_counts_the_admitted_frames_and_jitter_picks_among_them(folder):
    options = {"anchor": "frame", "videos": "a", "length": 3, "step": 2}
    assert [frames_of(clip)[1] for clip in clips(folder, **options)] == [0, 18]
    keys = [frames[1] for frames in draws(clips(folder, jitter=True, **options), 12)]
    assert (set(keys[::2]), set(keys[1::2])) == ({0, 17}, {18, 59})
    frames = vd.FrameDataset(folder, release="latest", anchor="frame", videos="a")
    assert [shown(frame["image"]) for frame in frames] == BOXES["a"]


def test_key_frames_at_a_rate(folder):
    options = {"anchor": "frame", "frames": "all", "length": 4, "pixels": "none"}
    rate = 1 / float(clips(folder, **options)[0]["time_s"][3])
    for short in ("pad", "drop"):
        by_rate, by_stride = (clips(folder, short=short, **options, **x) for x in ({"fps": rate / 3}, {"stride": 3}))
        for one, other in zip(by_rate, by_stride, strict=True):
            assert all(torch.equal(one[key], other[key]) for key in ("frame_index", "valid"))


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("memory", ["1GiB", "400KiB"])
def test_overlapping_key_frame_clips_share_decodes_within_the_memory(folder, shuffle, memory):
    dataset = clips(folder, anchor="frame", frames="all", length=8, stride=2)
    loader = vd.make_loader(dataset, batch_size=4, shuffle=shuffle, memory=memory)
    seen = [(x, int(y[4])) for batch in loader for x, y in zip(batch["video_id"], batch["frame_index"], strict=True)]
    assert sorted(seen) == [(name, key) for name, length in LENGTHS.items() for key in range(length)]
    assert loader.batch_sampler.report().held_bytes <= loader.batch_sampler.options.memory
    assert memory != "1GiB" or loader.report()["measured"]["frames_decoded"] <= 2 * sum(LENGTHS.values())


def test_balance_goes_by_the_key_frame(folder):
    dataset = clips(folder, anchor="frame", frames="all", videos="a", length=9, step=4, jitter=True, pixels="none")
    loader = vd.make_loader(dataset, batch_size=60, shuffle=True, balance=True, samples_per_epoch=60)
    assert (next(iter(loader))["label"] + 1).bincount().tolist() == [20, 0, 0, 20, 20]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_ends(folder, count):
    def starts(first, size):
        slack = size - 7
        return [first + (round(i * slack / (count - 1)) if count > 1 else slack // 2) for i in range(count)]

    def found(**options):
        return [frames_of(x)[0] for x in clips(folder, length=4, stride=2, ends=True, count=count, **options)]

    assert found(anchor="video") == starts(0, 61) + starts(0, 40) + [0] * count
    assert found(anchor="video", views="part") == starts(4, 10) + starts(30, 21)
    assert found(anchor="marker", videos="a") == starts(10, 8) + starts(18, 30)


def test_ends_around_a_marker_shorter_than_the_clip(folder):
    dataset = clips(folder, length=12, anchor="marker", ends=True, count=3, labels="jump", videos="a")
    assert [frames_of(clip)[0] for clip in dataset] == [6, 8, 10]


@pytest.mark.parametrize("spacing", [{}, {"stride": 3}, {"stride": (2, 4)}, {"spread": True}, {"fps": 10}])
def test_a_short_window_is_stretched(folder, spacing):
    (clip,) = clips(folder, videos="c", length=8, short="stretch", anchor="video", **spacing)
    assert frames_of(clip) == [0, 0, 1, 1, 2, 3, 3, 4] and clip["valid"].all()
    padded, stretched = (
        clips(folder, videos="b", length=8, short=x, anchor="video", **spacing) for x in ("pad", "stretch")
    )
    assert draws(padded, 1) == draws(stretched, 1)


def test_each_frame_is_drawn_on_its_own_within_its_part(folder):
    dataset = clips(folder, videos="a", anchor="video", length=8, spread=True, jitter="each", count=8, pixels="none")
    found = draws(dataset, 12)
    parts = [set(range(part * 61 // 8, (part + 1) * 61 // 8)) for part in range(8)]
    assert [set(column) for column in zip(*found, strict=True)] == parts
    assert len(set(map(tuple, found))) == len(found)
    assert found == draws(dataset, 12) != draws(dataset, 12, seed=1)


def test_each_draw_has_one_stride_of_the_range_that_fits_its_window(folder):
    for video, strides in {"a": range(2, 11), "c": [2]}.items():
        dataset = clips(folder, videos=video, frames="all", length=3, stride=[2, 10], step=4, pixels="none")
        found = draws(dataset, 10)
        assert {(y - x, z - y) for x, y, z in found} == {(x, x) for x in strides}
    found = draws(clips(folder, views="part", frames="all", length=4, stride=[1, 10], step=1, pixels="none"), 20)
    assert {(frames[0] < 30, frames[3] - frames[2]) for frames in found} == {
        *((True, x) for x in range(1, 4)),
        *((False, x) for x in range(1, 7)),
    }


@pytest.mark.parametrize("anchor", ["grid", "video", "frame"])
def test_a_random_stride_keeps_the_annotated_frame(folder, anchor):
    found = draws(
        clips(
            folder,
            videos="b",
            length=3,
            stride=[1, 5],
            anchor=anchor,
            jitter=True,
            pixels="none",
            **({"step": 1} if anchor == "grid" else {}),
        ),
        40,
    )
    assert all(20 in frames for frames in found) and {y - x for x, y, _ in found} == {1, 2, 3, 4, 5}
    assert anchor != "frame" or {frames[1] for frames in found} == {20}


def test_a_random_stride_stays_on_its_marker(folder):
    dataset = clips(folder, videos="a", labels="jump", length=8, stride=[1, 4], anchor="marker", count=8, pixels="none")
    assert all({*frames} & {*range(10, 18)} for frames in draws(dataset, 5))


BY_CHANCE = [{"stride": [1, 6], "step": 5}, {"anchor": "video", "spread": True, "jitter": "each", "count": 3}]


@pytest.mark.parametrize("options", BY_CHANCE)
def test_plain_indices_draw_frames_from_torch(folder, options):
    dataset = clips(folder, frames="all", length=4, **options)
    torch.manual_seed(0)
    found = [frames_of(dataset[0]) for _ in range(6)]
    torch.manual_seed(0)
    assert found == [frames_of(dataset[0]) for _ in range(6)] and len(set(map(tuple, found))) > 1


@pytest.mark.parametrize("options", [*BY_CHANCE, {"anchor": "frame", "stride": 3, "step": 4}])
@pytest.mark.parametrize("cache_format", ["raw", "compact"])
def test_a_cache_holds_all_that_any_epoch_takes(folder, tmp_path, options, cache_format):
    dataset = clips(folder, frames="all", length=4, cache=tmp_path, cache_format=cache_format, **options)
    draws(dataset, 2, seed=1)
    loader = vd.make_loader(dataset, batch_size=4, shuffle=True)
    for _ in range(2):
        for batch in loader:
            assert [*map(shown, batch["video"].flatten(0, 1))] == batch["frame_index"].flatten().tolist()
    assert loader.report()["measured"]["frames_decoded"] == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"at": 0}, "at needs anchor 'frame'"),
        ({"anchor": "frame", "at": 4}, "positions are -4 to 3"),
        ({"anchor": "frame", "short": "stretch"}, "short 'stretch'"),
        ({"anchor": "frame", "count": 2}, "count needs"),
        ({"ends": True}, "ends needs anchor"),
        ({"ends": True, "anchor": "video", "jitter": True}, "ends .* jitter"),
        ({"ends": True, "anchor": "video", "spread": True}, "ends .* spread"),
        ({"ends": True, "anchor": "video", "stride": [1, 2]}, "ends .* one stride"),
        ({"jitter": "each"}, "needs clips with spread"),
        ({"stride": [3, 1]}, "shorter stride first"),
        ({"stride": [0, 1]}, r"such as \[1, 10\]"),
        ({"stride": [1, 2], "fps": 5}, "only one of"),
    ],
)
def test_pairs_without_a_meaning_are_refused(folder, options, words):
    with pytest.raises(ConfigError, match=words):
        clips(folder, length=4, **options)
