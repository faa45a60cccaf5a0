"""The same options give the first release's samples, in its order, with its random draws."""

import itertools
import random
from functools import cache

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import vidlabel_data as vd
from tests.released.stored_files import assert_holds, in_brief, open_samples, recorded

SHORT = {"exclude": ["long_*"], "output_size": (8, 6)}  # a frame is 144 bytes
FEW = {"videos": ["ann_2", "bob_1"], "output_size": (8, 6)}
DATASETS = {
    "frames": SHORT | {"frames": "all"},
    "annotated": SHORT,
    "objects": SHORT | {"classes": "objects"},
    "mixed sizes": {"frames": "all", "step": 2},
    "many runs": {"videos": ["long_1"], "frames": "all"},
    "clips": SHORT | {"length": 4, "frames": "all"},
    "overlapping": SHORT | {"length": 8, "step": 2, "frames": "all"},
    "strided": SHORT | {"length": 4, "stride": 4, "step": 2, "frames": "all"},
    "long overlapping": {"videos": ["long_1"], "length": 3, "step": 1, "frames": "all"},
    "sliding": {"videos": ["long_2", "ann_*"], "output_size": (8, 6), "length": 4, "step": 1, "frames": "all"},
    "fps": SHORT | {"length": 4, "fps": 10, "step": 3},
    "spread": SHORT | {"length": 4, "spread": True, "anchor": "video", "count": 3, "frames": "all"},
    "markers": SHORT | {"length": 3, "anchor": "marker", "count": 2, "background": 0.3},
    "views": {"views": ["*"], "frames": "all"},
    "view clips": {"views": ["*"], "length": 4, "stride": 2, "step": 2},
    "follow": SHORT | {"follow": True, "length": 3, "step": 1},
    "jitter frames": FEW | {"jitter": True, "step": 5, "frames": "all"},
    "jitter annotated": FEW | {"jitter": True, "step": 4},
    "jitter clips": FEW | {"jitter": True, "length": 3, "stride": 2},
    "jitter overlapping": FEW | {"jitter": True, "length": 4, "stride": 4, "step": 2, "frames": "all"},
    "jitter fps": FEW | {"jitter": True, "length": 3, "fps": 8},
    "jitter videos": FEW | {"jitter": True, "length": 2, "anchor": "video", "count": 5},
    "jitter spread": FEW | {"jitter": True, "length": 3, "anchor": "video", "count": 2, "spread": True},
    "jitter markers": FEW | {"jitter": True, "length": 2, "anchor": "marker", "count": 2},
    "jitter background": FEW | {"jitter": True, "length": 2, "anchor": "marker", "background": 0.5},
    "jitter views": {"views": ["left", "right"], "output_size": (8, 6), "jitter": True, "length": 2, "step": 9},
    "jitter follow": FEW | {"jitter": True, "follow": True, "length": 2, "step": 7},
    "over a trial": SHORT | {"anchor": "video", "count": 25_100, "frames": "all"},
}
MIXED = {"shuffle": True, "batch_size": 8}
TIGHT = MIXED | {"memory": 3000}
RANKS = {"world_size": 3, "num_workers": 2, "batch_size": 4, "seed": 11}
ORDERS = {
    "default": {},
    "in sequence on ranks": RANKS,
    "in sequence, dropping": RANKS | {"drop_last": True},
    "in sequence, tight": {"batch_size": 8, "memory": 3000, "num_workers": 3},
    "in sequence, repeating": {"batch_size": 8, "samples_per_epoch": 1000},
    "shuffled": MIXED,
    "shuffled singly": {"shuffle": True},
    "shuffled, negative seed": MIXED | {"seed": -3},
    "shuffled, large seed": MIXED | {"seed": 2**64 + 1},
    "large batches": MIXED | {"batch_size": 48},
    "workers": MIXED | {"num_workers": 3},
    "ranks": MIXED | RANKS,
    "seven ranks": MIXED | {"world_size": 7},
    "dropping": MIXED | RANKS | {"drop_last": True},
    "tight": TIGHT,
    "tightest": MIXED | {"memory": 1000, "batch_size": 32},
    "exactly full": MIXED | {"memory": 20 * 144},
    "too tight to mix": {"shuffle": True, "batch_size": 3, "memory": 1150},
    "half tight": MIXED | {"memory": "12kB", "batch_size": 16},
    "tight on ranks": TIGHT | RANKS,
    "short epochs": MIXED | {"samples_per_epoch": 37},
    "long epochs": MIXED | {"samples_per_epoch": 1000, "num_workers": 2},
    "uniform": {"shuffle": "uniform", "batch_size": 8},
    "uniform on ranks": RANKS | {"shuffle": "uniform"},
    "uniform, dropping": RANKS | {"shuffle": "uniform", "drop_last": True, "samples_per_epoch": 50},
    "balance": MIXED | {"balance": True},
    "class weights": MIXED | {"weights": {"jump": 5, "rest": 0.5, "groom": 0}},
    "object weights": MIXED | {"weights": {"car": 3}},
    "balance and weights": RANKS | {"shuffle": "uniform", "balance": True, "weights": {"rest": 2}},
    "sample weights": MIXED | {"weights": "by index", "samples_per_epoch": 30},
}
# Not here, since their new epochs were corrected: short epochs in sequence, and weights by a class that jitter
# can change. `test_states.py` has both.
BY_INDEX = [
    *(("frames", order) for order in ORDERS if order != "object weights"),
    *itertools.product(
        [name for name in DATASETS if name not in ("frames", "sliding", "over a trial") and "jitter" not in name],
        ["in sequence on ranks", "shuffled", "tight", "tightest", "half tight", "tight on ranks", "balance"],
    ),
    *(("jitter overlapping", order) for order in ("tight", "half tight", "exactly full")),
    ("sliding", "too tight to mix"),
    ("objects", "object weights"),
    ("many runs", "large batches"),
]
BY_CONTENT = [
    *((name, "shuffled") for name in DATASETS if "jitter" in name and name != "jitter overlapping"),
    *(("jitter frames", order) for order in ("default", "tight on ranks", "short epochs", "sample weights")),
    *(("jitter clips", order) for order in ("in sequence on ranks", "uniform on ranks", "dropping")),
    ("jitter markers", "balance"),
    ("jitter markers", "balance and weights"),
    ("jitter background", "balance"),
]
SPLITTING = {  # batch size and memory, by the number of samples on each frame
    1: [(8, 1000), (8, 1300), (8, 2200), (16, 1000), (16, 1600), (32, 1300)],
    2: [(8, 1300), (16, 1600)],
    16: [(4, 3000), (4, 4500), (4, 7000), (8, 1300), (8, 2200), (8, 7000)],
    24: [(8, 1600)],
}
# Here the released order mixes under 60% of what a uniform shuffle does, so only `order_version` still gives it.
POORLY_MIXED = {
    ("frames", "seven ranks"),
    *((name, "tight on ranks") for name in ("annotated", "objects", "strided", "follow", "jitter frames")),
}
PLANNED = [("frames", "tight"), ("overlapping", "shuffled"), ("long overlapping", "default"), ("views", "ranks")]


def with_draws(sample):
    """A transform that notes what each of the three global generators gives it."""
    draws = [int(torch.randint(1000, ())), int(np.random.randint(1000)), random.randrange(1000)]
    return sample | {"draws": torch.tensor(draws)}


@cache
def dataset_named(name):
    return open_samples(**DATASETS[name], transform=with_draws)


def on_each_rank(make, dataset, options):
    if options.get("weights") == "by index":
        options = options | {"weights": np.arange(len(dataset)) % 4}
    ranks = options.get("world_size")
    return [make(dataset, **options, rank=rank) for rank in range(ranks)] if ranks else [make(dataset, **options)]


def content(batches):
    """For each sample of each batch: where it is from, whether it is padding, and its transform's draws."""
    keys = ("frame_index", "is_padding", "label", "draws")
    return [
        list(zip(batch["video_id"], batch["view_id"], *(batch[key].tolist() for key in keys), strict=True))
        for batch in batches
    ]


def indices(name, order, **options):
    """On each rank: its length, its first two epochs, and one that is named."""
    epochs = []
    for sampler in on_each_rank(vd.BatchSampler, dataset_named(name), ORDERS[order] | options):
        epochs += [list(sampler), list(sampler), len(sampler)]
        sampler.set_epoch(7)
        epochs.append(list(sampler))
    return in_brief(epochs)


def through_stock_loader(name, order, **options):
    dataset = dataset_named(name)
    samplers = on_each_rank(vd.BatchSampler, dataset, ORDERS[order] | options)
    loaders = [DataLoader(dataset, batch_sampler=sampler, collate_fn=vd.collate) for sampler in samplers]
    return in_brief([content(loader) for loader in loaders for _ in range(2)])


def through_own_loader(name, order):
    loaders = on_each_rank(vd.make_loader, dataset_named(name), ORDERS[order])
    return in_brief([content(loader) for loader in loaders for _ in range(2)])


def planned(name, order):
    return on_each_rank(vd.make_loader, dataset_named(name), ORDERS[order])[-1].report()["planned"]


def long_lane():
    """Past 200,000 samples, a lane is arranged by a trial on its beginning."""
    sampler = vd.BatchSampler(dataset_named("over a trial"), shuffle=True, batch_size=64)
    return in_brief(list(itertools.islice(sampler, 100)))


def split_runs(repeats):
    """Runs of 90 frames in little memory. With the repeats, which count as views do, each is split up to 512 ways."""
    dataset = open_samples(videos="long_2", frames="all", anchor="video", count=360 * repeats, output_size=(8, 6))
    samplers = [vd.BatchSampler(dataset, shuffle=True, batch_size=x, memory=y) for x, y in SPLITTING[repeats]]
    return [in_brief(list(itertools.islice(sampler, 40))) for sampler in samplers]


def plain_indices():
    """Without a sampler of ours, jitter and transforms draw from the global generators."""
    torch.manual_seed(3)
    np.random.seed(3)
    random.seed(3)
    return in_brief(content(DataLoader(dataset_named("jitter clips"), batch_size=5, collate_fn=vd.collate)))


def draw_in_place_of_a_batch(_samples):
    return int(torch.randint(1000, ()))


def collate_draws():
    """What a worker draws outside a transform, as a collate function that mixes samples does."""
    options = {"seed": 9, "num_workers": 1, "batch_size": 8, "multiprocessing_context": "fork"}
    loader = vd.make_loader(dataset_named("jitter videos"), collate_fn=draw_in_place_of_a_batch, **options)
    return [list(loader), list(loader)]


def record():
    return (
        {f"indices: {name}, {order}": indices(name, order) for name, order in BY_INDEX}
        | {f"content: {name}, {order}": through_stock_loader(name, order) for name, order in BY_CONTENT}
        | {f"planned: {name}, {order}": planned(name, order) for name, order in PLANNED}
        | {f"split runs: {repeats}": split_runs(repeats) for repeats in SPLITTING}
        | {"collate draws": collate_draws()}
        | {"long lane": long_lane(), "plain indices": plain_indices()}
    )


@pytest.mark.parametrize(("name", "order"), BY_INDEX)
def test_indices_come_in_the_released_order(name, order):
    then = recorded("orders")[f"indices: {name}, {order}"]
    assert indices(name, order, order_version=1) == then
    assert (indices(name, order) == then) == ((name, order) not in POORLY_MIXED)


@pytest.mark.parametrize(("name", "order"), sorted(POORLY_MIXED))
def test_only_epochs_that_mix_poorly_leave_the_released_order(name, order):
    def share_of_uniform(epoch, **options):
        samplers = on_each_rank(vd.BatchSampler, dataset_named(name), ORDERS[order] | options)
        for sampler in samplers:
            sampler.set_epoch(epoch)
        reports = [sampler.report() for sampler in samplers]
        return np.mean([x.mixing / x.uniform_mixing for x in reports]), [list(x) for x in samplers]

    for epoch in (0, 1, 7):
        (before, released), (now, batches) = share_of_uniform(epoch, order_version=1), share_of_uniform(epoch)
        assert batches == released or before < min(0.6, now)


@pytest.mark.parametrize(("name", "order"), BY_CONTENT)
def test_a_stock_loader_gives_the_released_starts_padding_and_draws(name, order):
    options = {"order_version": 1} if (name, order) in POORLY_MIXED else {}
    assert through_stock_loader(name, order, **options) == recorded("orders")[f"content: {name}, {order}"]


@pytest.mark.parametrize("order", ["default", "shuffled", "short epochs", "sample weights"])
def test_our_loader_gives_them_too(order):
    assert through_own_loader("jitter frames", order) == recorded("orders")[f"content: jitter frames, {order}"]


@pytest.mark.parametrize(("name", "order"), PLANNED)
def test_the_planned_mixing_and_decoding_are_as_released(name, order):
    then = dict(recorded("orders")[f"planned: {name}, {order}"])
    if "world_size" in ORDERS[order]:
        del then["uniform_mixing"]  # it was that of the rank's share, and is that of the whole epoch
    assert_holds(planned(name, order), then)


@pytest.mark.parametrize("repeats", SPLITTING)
def test_long_runs_are_split_as_released(repeats):
    assert split_runs(repeats) == recorded("orders")[f"split runs: {repeats}"]


def test_a_collate_function_in_a_worker_keeps_its_draws():
    assert collate_draws() == recorded("orders")["collate draws"]


def test_an_iteration_that_was_given_up_has_used_its_epoch():
    loader, named = (vd.make_loader(dataset_named("jitter videos"), **MIXED) for _ in range(2))
    for _ in loader:
        break
    named.set_epoch(1)
    assert content(loader) == content(named)


def test_a_very_long_lane_keeps_its_order():
    assert long_lane() == recorded("orders")["long lane"]


def test_plain_indices_keep_their_draws():
    assert plain_indices() == recorded("orders")["plain indices"]


def test_ranks_are_found_in_the_environment(monkeypatch):
    dataset = dataset_named("frames")
    given = list(vd.BatchSampler(dataset, **MIXED, rank=1, world_size=3))
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "3")
    assert list(vd.BatchSampler(dataset, **MIXED)) == given
