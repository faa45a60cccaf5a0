"""Every pair of options keeps the promises, or is refused by name.

`VIDLABEL_COMBINATIONS=5 pytest tests/combinations` tries five times as many configurations.
"""

import json
import os
from itertools import islice

import pytest
import torch

import vidlabel_data as vd
from tests.combinations.options import AXES, OF_DATASETS, OF_LOADERS, REFUSED, covering, options_of, plainest
from tests.combinations.scenes import judge, make_scenes
from vidlabel_data.errors import ConfigError

CHOICES = [x for seed in range(int(os.environ.get("VIDLABEL_COMBINATIONS", "1"))) for x in covering(seed)]

pytestmark = pytest.mark.filterwarnings("ignore::vidlabel_data.errors.VidlabelWarning")


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return make_scenes(folder := tmp_path_factory.mktemp("scenes")), folder


def name_of(choice):
    return ",".join(f"{axis}={value}" for axis, value in choice.items() if value != next(iter(AXES[axis])))


def dataset_of(root, choice, cache):
    options = options_of(choice, OF_DATASETS) | {"release": "latest"}
    if choice.get("cache", "no") != "no":
        options["cache"] = cache
    kind = vd.ClipDataset if "length" in options else vd.FrameDataset
    if choice.get("mix", "no") == "no":
        return kind(root, **options)
    other = {"videos": ["two_*"], "labels": ["rest", "person", "jump", "car"]}
    return vd.mix([kind(root, videos=["one_*"], **options), kind(root, **options | other)], weights=[3, 1])


def members(items):
    return [x for item in items for x in (item if isinstance(item, list) else [item])]


def assert_same(ours, expected):
    for one, other in zip(ours, expected, strict=True):
        assert one.keys() == other.keys()
        for key, value in one.items():
            if isinstance(value, torch.Tensor):
                torch.testing.assert_close(value, other[key], rtol=0, atol=0, equal_nan=True, msg=key)
            else:
                assert value == other[key], key


@pytest.mark.parametrize("choice", CHOICES, ids=name_of)
def test_the_promises(scenes, choice, tmp_path):
    (root, folder), options = scenes, options_of(choice, OF_DATASETS)
    dataset = dataset_of(root, choice, tmp_path)
    order = options_of(choice, OF_LOADERS) | {"batch_size": 3, "samples_per_epoch": 11, "seed": len(name_of(choice))}

    def loader_of(dataset=dataset, rank=0, **more):
        return vd.make_loader(dataset, rank=rank, world_size=2, **order | more)

    batches = list(loader_of())
    ranks = [list(loader_of(rank=rank, collate_fn=members, device=None)) for rank in (0, 1)]
    assert [*map(len, ranks[0])] == [*map(len, ranks[1])]
    assert_same(map(vd.collate, ranks[0]), batches)  # and a cache is warm by now
    samples, alone = members(ranks[0] + ranks[1]), members([dataset[0], dataset[-1]])
    assert sum(not x["is_padding"] and x.get("member", 0) == 0 for x in samples) == 11
    for sample in samples + alone:
        judge(sample, options, folder)
    assert vd.collate(alone).keys() == batches[0].keys()

    stopped, resumed = loader_of(), loader_of()
    first = list(islice(stopped, 1))
    resumed.load_state_dict(json.loads(json.dumps(stopped.state_dict())))
    assert_same([*first, *resumed], batches)

    is_left_to_chance = choice["clip"] == "range" or choice["together"] in ("near", "parts")
    if not is_left_to_chance and {choice[x] for x in ("jitter", "augment", "weights", "mix")} == {"no"}:
        (batch,) = islice(vd.make_loader(dataset, batch_size=2), 1)
        assert_same([batch], [vd.collate([dataset[0], dataset[1]])])
    if choice["cache"] == "raw" and choice["augment"] == "no":
        plain = dataset_of(root, choice | {"cache": "no"}, None)
        assert_same(loader_of(plain), batches)


def test_pairs_without_a_meaning_are_refused_by_name(scenes, tmp_path):
    for pair, words in REFUSED.items():
        with pytest.raises(ConfigError) as refusal:
            vd.make_loader(dataset_of(scenes[0], choice := plainest(pair), tmp_path), **options_of(choice, OF_LOADERS))
        assert all(word in str(refusal.value) for word in words), sorted(pair)
