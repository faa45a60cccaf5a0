"""Groups keep the loader's promises."""

import json
import os
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset, shown, visited
from tests.groups.kinds import AUGMENT, KINDS, clips, frames
from vidlabel_data.cli import main
from vidlabel_data.errors import VidlabelError, VidlabelWarning
from vidlabel_data.frame_keys import video_key

each_kind = pytest.mark.parametrize("kind", KINDS)
ORDER = {"batch_size": 5, "shuffle": True, "seed": 3}


def assert_same_epoch(one, other):
    for pair in zip(one, other, strict=True):
        assert_same(*pair)


def measured(dataset, **options):
    loader = vd.make_loader(dataset, **ORDER | options)
    list(loader)
    return loader.report()


class Marked(vd.ClipDataset):
    def __getitem__(self, index):
        return [member | {"index": torch.tensor(index)} for member in super().__getitem__(index)]


@each_kind
def test_every_way_in_gives_the_same_flat_batches(scenes, kind):
    pytest.importorskip("torchvision")
    options = KINDS[kind] | {"augment": AUGMENT, "jitter": True, "step": 16}
    dataset = clips(scenes, **options)
    count, expected = len(dataset[0]), list(vd.make_loader(dataset, **ORDER))
    assert expected[0]["video"].shape == (5 * count, 4, 3, 24, 24)
    assert expected[0]["member"].tolist() == [*range(count)] * 5
    assert sum(len(x["member"]) for x in expected) == count * len(dataset)
    assert_same_epoch(vd.make_loader(dataset, **ORDER, device="cpu"), expected)
    stock = DataLoader(dataset, batch_sampler=vd.BatchSampler(dataset, **ORDER), collate_fn=vd.collate)
    assert_same_epoch(stock, expected)
    assert_same_epoch(map(vd.collate, vd.make_loader(dataset, **ORDER, collate_fn=list)), expected)
    subclassed = list(vd.make_loader(Marked(scenes, release="latest", length=4, stride=2, **options), **ORDER))
    assert all(x.pop("index").view(-1, count).diff().eq(0).all() for x in subclassed)
    assert_same_epoch(subclassed, expected)


@pytest.mark.parametrize("kind", ["apart", "crop", "camera"])
@pytest.mark.parametrize(
    "options",
    [
        {"anchor": "frame", "step": 9, "stride": (1, 4), "at": -1, "jitter": True},
        {"anchor": "frame", "step": 9, "stride": 1, "fps": 9, "short": "drop", "pixels": "gray"},
        {"anchor": "marker", "stride": 4, "jitter": True, "background": 0.3, "segments": True},
        {"anchor": "video", "count": 2, "stride": 30, "short": "stretch", "masks": True},
    ],
)
def test_with_other_options(scenes, kind, options):
    dataset = clips(scenes, videos="s1_*", **KINDS[kind] | options)
    samples, batches = dataset.samples, list(vd.make_loader(dataset, **ORDER))
    keys = dataset.selection.crops.video_keys(samples.members.frames_used(samples, np.arange(len(samples))))
    for batch in batches:
        for video_id, clip, numbers in zip(batch["video_id"], batch["video"], batch["frame_index"], strict=True):
            assert kind == "crop" or [*map(shown, clip)] == numbers.tolist()
            assert np.isin(video_key(dataset.video_ids.index(video_id), numbers), keys).all()  # so a cache has them
    assert sum(len(x["member"]) for x in batches) == len(dataset) * len(dataset[0])
    assert options.get("short") != "drop" or all(x["valid"].all() for x in batches)


def test_torchs_own_collation_is_flat_too(tmp_path):
    source = make_dataset(tmp_path, {"a": [box(1), box(2)]}, views=[{"view_id": "v", "video_id": "a"}], frames=4)
    (batch,) = DataLoader(frames(source, views="v", **KINDS["repeat"]), batch_size=2)
    assert [shown(x) for x in batch["image"]] == [1, 1, 2, 2] and batch["member"].tolist() == [0, 1, 0, 1]


@each_kind
def test_ranks_are_equal_and_a_resume_is_exact(scenes, kind):
    dataset = clips(scenes, **KINDS[kind], jitter=True)
    whole = list(vd.make_loader(dataset, **ORDER))
    ranks = [list(vd.make_loader(dataset, **ORDER, rank=rank, world_size=3)) for rank in range(3)]
    assert len({len(x) for x in ranks}) == 1
    assert Counter(visited(x for rank in ranks for x in rank)) == Counter(visited(whole))

    loader, resumed = (vd.make_loader(dataset, **ORDER) for _ in range(2))
    next(batches := iter(loader)), next(batches)
    resumed.load_state_dict(state := json.loads(json.dumps(loader.state_dict())))
    assert_same_epoch(resumed, whole[2:])
    with pytest.raises(VidlabelError, match="together"):
        vd.make_loader(clips(scenes, **KINDS[kind] | {"together": None}, jitter=True), **ORDER).load_state_dict(state)


def test_spawned_workers(scenes):
    dataset = clips(scenes, **KINDS["camera"])
    batches = list(vd.make_loader(dataset, **ORDER, num_workers=1, multiprocessing_context="spawn"))
    assert_same_epoch(batches, vd.make_loader(dataset, **ORDER))


@pytest.mark.parametrize("augment", [[], AUGMENT], ids=["plain", "folded"])
@pytest.mark.parametrize("make", [frames, clips])
def test_members_share_a_decode(scenes, make, augment):
    if augment:
        pytest.importorskip("torchvision")

    def decoded(**options):
        return measured(make(scenes, augment=augment, **options), batch_size=16)["measured"]["frames_decoded"]

    alone = decoded()
    assert decoded(**KINDS["repeat"]) == decoded(**KINDS["crop"]) == alone
    assert decoded(**KINDS["camera"]) <= 1.1 * alone


@each_kind
def test_memory_counts_all_members(scenes, kind):
    pytest.importorskip("torchvision")
    whole = [{"RandomResizedCrop": {"size": 32, "scale": (0.6, 0.9)}}]
    dataset = frames(scenes, **KINDS[kind] | {"output_size": (32, 32)}, augment=whole, step=2)
    tight, free = measured(dataset, memory="40kB"), measured(dataset)
    assert 0 < tight["measured"]["held_bytes"] <= tight["planned"]["held_bytes"] <= 40_000
    assert free["measured"]["held_bytes"] > 40_000
    assert 0.6 < tight["measured"]["decoded_per_used"] / tight["planned"]["decoded_per_used"] < 1.15
    assert dataset.sample_bytes >= sum(x["image"].nbytes for x in dataset[0])


@each_kind
@pytest.mark.parametrize("form", ["raw", "compact"])
def test_a_filled_cache_has_every_member(scenes, kind, form, tmp_path):
    options = KINDS[kind] | {"videos": "s1_*", "step": 20, "clip": {"length": 2}}
    config = tmp_path / "c.yaml"
    cached = {"dataset": str(scenes.root), "release": "latest", "cache": "cache", "cache_format": form}
    config.write_text(json.dumps(cached | options))
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["cache", str(config), "--workers", "0"])
    loader = vd.load_config(config).loader(**ORDER)
    plain = clips(scenes, length=2, stride=1, **{key: x for key, x in options.items() if key != "clip"})
    for batch, expected in zip(loader, vd.make_loader(plain, **ORDER), strict=True):
        errors = (batch["video"].float() - expected["video"]).abs().mean(dim=(1, 2, 3, 4))
        assert errors.max() <= (0 if form == "raw" else 9)
    assert loader.report()["measured"]["frames_decoded"] == 0


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("augment", [[], ["RandomHorizontalFlip", "RandomHorizontalFlip"]])
def test_a_group_is_skipped_as_a_whole(tmp_path, batch_size, augment):
    if augment:
        pytest.importorskip("torchvision")
    source = make_dataset(tmp_path, {name: [box(3), box(6)] for name in ("s1_a", "s1_b", "s2_a", "s2_b")}, frames=8)
    dataset, path = frames(source, **KINDS["camera"], verify=False, augment=augment), tmp_path / "videos/s2_b.mp4"
    data = bytearray(path.read_bytes())
    begin, end = data.index(b"mdat") + 4, data.index(b"moov") - 4
    data[begin:end] = bytes(end - begin)
    rewrite(path, data)
    loader = vd.make_loader(dataset, batch_size=batch_size, on_error="skip", max_skipped=1)
    with pytest.warns(VidlabelWarning, match="s2_b"):
        batches = list(loader)
    assert [x for batch in batches for x in batch["video_id"]] == ["s1_a", "s1_b"] * 4
    assert torch.cat([x["is_padding"] for x in batches]).tolist() == [False] * 4 + [True] * 4
    assert [(x.index, x.video_id) for x in loader.skipped] == [(2, "s2_b"), (3, "s2_b")]
    for batch in batches:
        for image, matrix, number in zip(batch["image"], batch["source_matrix"], batch["frame_index"], strict=True):
            assert shown(image if matrix[0, 0] > 0 else image.flip(-1)) == number


def rewrite(path, data):
    """As damage that leaves the file's size and time alone."""
    before = path.stat()
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_balance_counts_groups(scenes):
    dataset = frames(scenes, **KINDS["camera"], classes="markers")
    loader = vd.make_loader(dataset, batch_size=50, shuffle=True, balance=True, samples_per_epoch=100)
    assert torch.cat([x["label"] for x in loader]).bincount().tolist() == [100, 100]


@each_kind
def test_check_and_preview(scenes, kind, tmp_path, capsys):
    config = tmp_path / "c.yaml"
    config.write_text(json.dumps({"dataset": str(scenes.root), "release": "latest", "step": 9} | KINDS[kind]))
    for command in ("pin", "check"):
        with pytest.raises(SystemExit, match=r"^0$"):
            main([command, str(config)])
    printed = "".join(capsys.readouterr())
    assert "no sample" not in printed and "together" in config.with_suffix(".lock").read_text()
    preview = vd.preview(config, count=2, video="s2_b")
    assert len(preview.indices) == 2 and "groups of" in preview.title and preview.image.width
