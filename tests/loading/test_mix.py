"""Several datasets as one. What a sample must hold is worked out from the rows, and from the number that it shows."""

import json
import shutil
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset, marker, shown, visited
from vidlabel_data.cli import main

CROP = [{"RandomResizedCrop": {"size": 32}}, "RandomHorizontalFlip"]
FLOATS = [{"ToDtype": {"dtype": "float32", "scale": True}}]
JITTER = [{"ColorJitter": {"brightness": 0.4}}]
POINTS = [[12, 40, 2], [20, 44, 2]]


@pytest.fixture(scope="module")
def roads(tmp_path_factory):
    rows = [box(frame, keypoints=POINTS, extra={"note": f"road {frame}", "age": "old"}) for frame in range(40)] + [
        marker(0, 19)
    ]
    labels = [vd.Skeleton.named(["left_lamp", "right_lamp"]).on("car"), "jump"]
    return make_dataset(tmp_path_factory.mktemp("roads"), dict.fromkeys("abc", rows), labels=labels, frames=40, gop=10)


@pytest.fixture(scope="module")
def parks(tmp_path_factory):
    rows = [
        box(frame, label=x, keypoints=POINTS, extra={"note": x, "age": 3})
        for frame in range(20)
        for x in ("dog", "car")[: 1 + frame % 2]
    ]
    labels = ["rest", *(vd.Skeleton.named(["front", "back"]).on(x) for x in ("dog", "car"))]
    rows = {"p": [*rows, marker(10, 19, "rest")], "q": rows}
    return make_dataset(tmp_path_factory.mktemp("parks"), rows, labels=labels, frames=20, gop=10)


@pytest.fixture
def mixed(roads, parks):
    def make(weights=(3, 1), first=(), second=(), transform=None, **options):
        kind = vd.ClipDataset if "length" in options else vd.FrameDataset
        parts = [kind(x, release="latest", **options | dict(own)) for x, own in ((roads, first), (parks, second))]
        return vd.mix(parts, weights, transform=transform)

    return make


def epoch(dataset, **options):
    return list(vd.make_loader(dataset, **{"batch_size": 8, "shuffle": True} | options))


def test_each_sample_has_its_own_frame_and_the_united_classes(mixed):
    dataset = mixed(segments=True, keypoints=True)
    names = ["car", "jump", "rest", "dog"]
    assert dataset.class_names == names
    batches = epoch(dataset)
    for batch in batches:
        assert batch["class_names"] == tuple(names)
        for at, (video, frame) in enumerate(zip(batch["video_id"], batch["frame_index"].tolist(), strict=True)):
            is_road = video in "abc"
            action = [1] * (is_road and frame < 20) + [2] * (video == "p" and frame >= 10)
            objects = batch["labels"][batch["sample_index"] == at].tolist()
            assert shown(batch["image"][at]) == frame and batch["dataset_index"][at] == (not is_road)
            assert sorted(objects, reverse=True) == ([0] if is_road else [3, 0][: 1 + frame % 2])
            assert [batch["label"][at]] == (action or [-1])
            assert batch["frame_labels"][at].nonzero().flatten().tolist() == action
            assert batch["segment_labels"][batch["segment_sample_index"] == at].tolist() == action
            assert batch["class_keypoint_flip"][at].tolist() == [[1, 0] if is_road else [0, 1]] + [[0, 1]] * 3
    assert sum(len(batch["dataset_index"].unique()) == 2 for batch in batches) > len(batches) / 2


@pytest.mark.parametrize(
    ("weights", "count", "expected"),
    [((3, 1), None, 40), ((1, 1), None, 80), (None, None, 40), ((1, 0), 50, 0), ((2, 1), 50, 17)],
)
@pytest.mark.parametrize("shuffle", [True, False, "uniform"])
def test_weights_are_shares_of_an_epoch(mixed, weights, count, expected, shuffle):
    dataset = mixed(weights)
    drawn = Counter(
        int(x) for batch in vd.BatchSampler(dataset, shuffle=shuffle, samples_per_epoch=count) for x in batch
    )
    of_second = [times for index, times in drawn.items() if index >= 120]
    assert (drawn.total(), sum(of_second)) == (count or 160, expected)
    assert max(of_second, default=0) == -(-expected // 40)


def test_a_large_part_goes_on_in_the_next_epoch(mixed):
    order = vd.BatchSampler(mixed((1, 3)), shuffle=True)
    assert sorted(int(x) for _ in range(3) for batch in order for x in batch if x < 120) == list(range(120))


def test_each_frame_is_decoded_about_once(mixed):
    loader = vd.make_loader(mixed(None, augment=CROP), batch_size=4, shuffle=True)
    assert len(list(loader)) == 40
    report = loader.report()
    assert report["measured"]["frames_decoded"] <= 160 * 1.2 and report["planned"]["decoded_per_used"] <= 1.2


@pytest.mark.parametrize(
    "options",
    [
        {
            "first": {"augment": CROP + JITTER + FLOATS},
            "second": {"augment": [{"Resize": {"size": [32, 32]}}, *FLOATS]},
        },
        {
            "length": 2,
            "masks": True,
            "first": {"jitter": True, "stride": 3},
            "second": {"step": 1},
            "extra": ["object.note"],
        },
        {"length": 2, "together": {"by": "time", "count": 2}, "augment": CROP},
        {"length": 3, "audio": {"rate": 8000}, "pixels": "gray16", "second": {"stride": 2}},
        {"pixels": "none", "keypoints": True},
    ],
)
@pytest.mark.filterwarnings("ignore::vidlabel_data.errors.VidlabelWarning")
def test_every_way_to_a_batch_gives_the_same(mixed, options):
    dataset, order = mixed(**options), {"batch_size": 6, "shuffle": True, "samples_per_epoch": 24}
    loader = vd.make_loader(dataset, **order)
    assert loader.report()["planned"]["mixing"] > 1
    stock = DataLoader(dataset, batch_sampler=vd.BatchSampler(dataset, **order), collate_fn=vd.collate)
    by_samples = map(vd.collate, epoch(dataset, collate_fn=list, **order))
    for batch, *others in zip(loader, stock, by_samples, epoch(dataset, device="cpu", **order), strict=True):
        for other in others:
            assert_same(other, batch)


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_give_the_same(mixed, context):
    dataset = mixed(augment=CROP + JITTER + FLOATS, step=4)
    in_worker = epoch(dataset, num_workers=1, multiprocessing_context=context, device="cpu")
    for batch, expected in zip(in_worker, epoch(dataset), strict=True):
        assert_same(batch, expected)


@pytest.mark.filterwarnings("ignore:After the change")
def test_ranks_are_equal_and_a_state_resumes_on_other_ranks(mixed):
    dataset, options = mixed((1, 1), output_size=(12, 8)), {"batch_size": 5, "shuffle": True}
    whole, before = Counter(visited(epoch(dataset))), []
    for rank in range(2):
        loader = vd.make_loader(dataset, rank=rank, world_size=2, **options)
        before += islice(loader, 3)
    state = json.loads(json.dumps(loader.state_dict()))
    again = vd.make_loader(dataset, rank=1, world_size=2, **options)
    again.load_state_dict(state)
    assert visited(again) == visited(epoch(dataset, rank=1, world_size=2, **options)[3:])
    rest = []
    for rank in range(3):
        loader = vd.make_loader(dataset, rank=rank, world_size=3, **options)
        loader.load_state_dict(state)
        rest.append(list(loader))
    assert len({len(x) for x in rest}) == 1
    assert Counter(visited(before + [batch for own in rest for batch in own])) == whole
    for other, name in ((mixed((2, 1), output_size=(12, 8)), "shares"), (mixed((1, 1)), "part 0")):
        with pytest.raises(vd.ConfigError, match=name):
            vd.make_loader(other, **options).load_state_dict(state)


def test_class_weights_act_inside_each_part(mixed):
    batches = epoch(mixed(classes="markers", frames="all", output_size=(12, 8)), weights={"rest": 0})
    assert sum(x["dataset_index"].sum() for x in batches) == 40 and not any((x["label"] == 1).any() for x in batches)


def test_plain_indices_count_through_the_parts_and_the_last_transform_sees_united_classes(mixed):
    dataset = mixed(transform=lambda sample: (shown(sample["image"]), sample["labels"].tolist()))
    assert [dataset[119], dataset[120], dataset[-2]] == [(39, [0]), (0, [3]), (18, [3])]
    with pytest.warns(vd.VidlabelWarning, match="plain indices"):
        assert dataset.__getitems__([122, 3]) == [(2, [3]), (3, [0])]
    with pytest.raises(IndexError):
        dataset[160]


def test_a_skipped_sample_has_its_index_in_the_mixture(roads, tmp_path):
    lost = make_dataset(tmp_path, {video: [box(0)] for video in "pq"}, frames=2)
    dataset = vd.mix([vd.FrameDataset(roads, release="latest", step=20), vd.FrameDataset(lost, release="latest")])
    (tmp_path / "videos/q.mp4").write_bytes(b"gone")
    loader = vd.make_loader(dataset, batch_size=8, on_error="skip", max_skipped=1)
    with pytest.warns(vd.VidlabelWarning, match="'q'"):
        (batch,) = loader
    assert batch["is_padding"].nonzero().tolist() == [[7]] and [x.index for x in loader.skipped] == [7]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 2, "second": {"length": 3}}, "length is 2 in part 0 and 3 in part 1"),
        ({"second": {"masks": True}}, "part 1 has the key 'has_mask'.*`masks`"),
        ({"second": {"output_size": (8, 8)}}, r"size .* \[96, 64\] in part 0 and \[8, 8\]"),
        ({"extra": ["object.age"]}, "the type of object.age is text in part 0 and numbers"),
        ({"second": {"pixels": "gray"}}, "pixels is rgb"),
        *(({"weights": x}, "Give 2 numbers") for x in ([1], [0, 0], [1, -1], [1, float("nan")], "ab", 3)),
    ],
)
def test_parts_that_cannot_share_a_batch_are_refused(mixed, options, message):
    with pytest.raises(vd.ConfigError, match=message):
        mixed(**options)


def test_types_that_differ_after_augmentation_are_named(mixed):
    with pytest.raises(vd.ConfigError, match=r"torch\.float32 and torch\.uint8"):
        epoch(mixed(first={"augment": FLOATS}))


def test_the_recipe_runs_from_yaml_with_a_lock_for_each_part(tmp_path, capsys, monkeypatch):
    def command(*words):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, words)))
        return stopped.value.code, "".join(capsys.readouterr())

    rows = [box(frame, label=label) for frame in range(10) for label in ("ball", "block")]
    videos = {f"scene-{number}": rows for number in range(4)}
    make_dataset(tmp_path / "vidlabel-demo", videos, labels=["block", "ball"], frames=10)
    recipes = shutil.copytree(Path(__file__).parents[2] / "configs/recipes", tmp_path / "configs/recipes")
    with (recipes / "mix_balls.yaml").open("a") as file:
        file.write("cache: frames\n")
    monkeypatch.chdir(tmp_path)
    assert [command(name, recipes / "mix.yaml")[0] for name in ("pin", "check", "preview")] == [0, 0, 0]
    assert "mix_balls.yaml\nall: 270.0 KiB" in command("cache", recipes / "mix.yaml", "--workers", 0)[1]
    assert "mix_balls.yaml" in command("bench", recipes / "mix.yaml")[1]
    assert sorted(x.name for x in (*recipes.glob("*.lock"), *tmp_path.glob("*.png"))) == [
        *("mix_balls.lock", "mix_blocks.lock", "preview-0.png", "preview-1.png")
    ]
    config = vd.load_config(recipes / "mix.yaml")
    batches = list(config.loader())
    assert config.is_pinned and torch.cat([x["dataset_index"] for x in batches]).bincount().tolist() == [30, 10]
    assert torch.cat([x["labels"] for x in batches]).bincount().tolist() == [40, 10]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mix: [{config: mix.yaml}]", "is a mix itself"),
        ("mix: []", "at least 1"),
        ("mix: [{config: a.yaml, weight: 1}, {config: a.yaml}]", "every part a weight"),
        ("mix: [{config: a.yaml}, {config: b.yaml}]", "no split of one name"),
        ("mix: [{config: a.yaml}, {config: b.yaml, split: train}]", "differ in the loader's 'shuffle'"),
        ("mix: [{config: b.yaml, split: trian}]", "Did you mean 'train'"),
        ("mix: [{config: a.yaml, wieght: 1}]", "Did you mean 'weight'"),
        ("mix: [{config: c.yaml}]", r"c\.yaml"),
        ("mix: [{config: a.yaml}]\noutput_size: [8, 8]", "which is a mix"),
    ],
)
def test_a_bad_mix_is_refused_with_its_fix(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text("dataset: a\nrelease: latest")
    (tmp_path / "b.yaml").write_text("dataset: b\nrelease: latest\nsplits: {train: {loader: {shuffle: true}}, val: {}}")
    (tmp_path / "mix.yaml").write_text(text)
    with pytest.raises(vd.ConfigError, match=message):
        vd.load_config(tmp_path / "mix.yaml")
