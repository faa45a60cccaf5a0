import random

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import vidlabel_data as vd
from tests.datasets import assert_same, shown, visited

FRAME_BYTES = 3 * 64 * 96


def noisy(sample):
    return sample | {"noise": torch.tensor([torch.rand(()), np.random.rand(), random.random()])}


@pytest.fixture(scope="module")
def frames(street):
    return vd.FrameDataset(street, release="latest")


@pytest.mark.parametrize("shuffle", [False, True, "uniform"])
@pytest.mark.parametrize("workers", [0, 2])
def test_each_sample_comes_once_with_its_own_pixels(frames, shuffle, workers):
    loader = vd.make_loader(frames, batch_size=7, shuffle=shuffle, num_workers=workers)
    batches = list(loader)
    assert len(batches) == len(loader) == 26
    assert sorted(visited(batches, padding=True)) == [(video, None, frame) for video in "abc" for frame in range(60)]
    for batch in batches:
        assert [shown(image) for image in batch["image"]] == batch["frame_index"].tolist()
        assert batch["boxes"][:, 0].tolist() == batch["frame_index"].tolist()


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("workers", [0, 2])
def test_each_run_is_decoded_once(frames, shuffle, workers):
    loader = vd.make_loader(frames, batch_size=4, shuffle=shuffle, num_workers=workers)
    list(loader)
    assert 180 <= loader.report()["measured"]["frames_decoded"] <= 180 + 12 * (workers > 1)  # a cut splits a run


@pytest.mark.parametrize("shuffle", [False, True])
def test_views_and_overlapping_clips_share_a_decode(street, shuffle):
    clips = vd.ClipDataset(street, release="latest", views="*", length=3, step=1)
    loader = vd.make_loader(clips, batch_size=2, shuffle=shuffle)
    assert len(set(visited(loader))) == 116
    measured = loader.report()["measured"]
    assert measured["frames_used"] == 348 and measured["frames_decoded"] <= (60 + 5 * 4 if shuffle else 60)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("held", [1, 5, 20])
def test_held_frames_stay_within_the_budget(frames, shuffle, held):
    loader = vd.make_loader(frames, batch_size=4, shuffle=shuffle, memory=held * FRAME_BYTES)
    for batch in loader:
        assert [shown(image) for image in batch["image"]] == batch["frame_index"].tolist()
    report = loader.report()
    assert report["measured"]["held_bytes"] <= report["planned"]["held_bytes"] <= held * FRAME_BYTES


def test_the_direct_batch_equals_collated_samples(street):
    clips = vd.ClipDataset(street, release="latest", views="*", length=3, masks=True, output_size=(32, 32))
    direct = vd.make_loader(clips, batch_size=5, shuffle=True, num_workers=1)
    by_sample = vd.make_loader(clips, batch_size=5, shuffle=True, collate_fn=list)
    for batch, samples in zip(direct, by_sample, strict=True):
        assert isinstance(batch, vd.Batch)
        assert_same(batch, vd.collate(samples))


def test_a_batch_moves_to_a_device(frames):
    batch = next(iter(vd.make_loader(frames, batch_size=2))).to("meta")
    assert {value.device.type for value in batch.values() if torch.is_tensor(value)} == {"meta"}


def test_epochs_differ_and_repeat(frames):
    loader = vd.make_loader(frames, batch_size=16, shuffle=True, num_workers=1, persistent_workers=True)
    first, second = visited(loader), visited(loader)
    assert first != second and loader.epoch == 1
    next(iter(loader))
    loader.set_epoch(0)
    assert visited(loader) == first
    assert visited(vd.make_loader(frames, batch_size=16, shuffle=True, seed=1)) != first


def test_random_transforms_follow_the_draw_and_spare_the_global_generator(street):
    dataset = vd.FrameDataset(street, release="latest", videos="a", transform=noisy)

    def noise(**options):
        batches = list(vd.make_loader(dataset, batch_size=8, shuffle=True, **options))
        values = torch.cat([batch["noise"] for batch in batches]).tolist()
        return sorted(zip(visited(batches), map(tuple, values), strict=True))

    state = torch.get_rng_state()
    assert noise() == noise(num_workers=2) != noise(seed=1)
    assert torch.equal(state, torch.get_rng_state())
    assert len({values for _, values in noise(samples_per_epoch=120)}) == 120


def test_the_batch_sampler_works_in_any_loader_with_any_workers(frames):
    sampler = vd.BatchSampler(frames, batch_size=8, shuffle=True, num_workers=1, memory=30 * FRAME_BYTES)
    batches = list(DataLoader(frames, batch_sampler=sampler, num_workers=2, collate_fn=vd.collate))
    assert len(set(visited(batches))) == 180
    assert all(shown(image) == n for x in batches for image, n in zip(x["image"], x["frame_index"], strict=True))


@pytest.mark.parametrize("shuffle", [False, True, "uniform"])
@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_share_an_epoch(frames, shuffle, drop_last):
    options = {"batch_size": 4, "shuffle": shuffle, "drop_last": drop_last, "num_workers": 5, "world_size": 7}
    ranks = [list(vd.BatchSampler(frames, rank=rank, **options)) for rank in range(7)]
    assert {len(batches) for batches in ranks} == {6 if drop_last else 7}
    real = [key for batches in ranks for batch in batches for key in batch if not key.plan.is_padding[key.row]]
    assert len(real) == len(set(real)) == (168 if drop_last else 180)


def test_the_rank_comes_from_torchrun(frames, monkeypatch):
    expected = list(vd.BatchSampler(frames, batch_size=8, rank=1, world_size=2))
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert list(vd.make_loader(frames, batch_size=8).batch_sampler) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batchsize": 2}, "Did you mean 'batch_size'"),
        ({"batch_size": 500, "drop_last": True}, "leaves no batch"),
        ({"balance": True}, "need shuffle"),
        ({"shuffle": True, "weights": [1, 2]}, "each of the 180"),
        ({"shuffle": True, "weights": {"jmp": 2}}, "Did you mean 'jump'"),
        ({"rank": 2, "world_size": 2}, "rank is 2"),
    ],
)
def test_mistakes_are_named(frames, options, message):
    with pytest.raises(vd.ConfigError, match=message):
        vd.make_loader(frames, **options)


def test_a_budget_beyond_the_machine_warns(frames, monkeypatch):
    monkeypatch.setattr("vidlabel_data.batches.sizes.total_memory", lambda: 2**20)
    with pytest.warns(vd.VidlabelWarning, match="Lower `memory`"):
        vd.make_loader(frames, shuffle=True)


@pytest.fixture(scope="module")
def footage(shared, tmp_path_factory):
    dataset = vd.Dataset.create(tmp_path_factory.mktemp("footage") / "dataset")
    for path in sorted((shared / "samples/videos").glob("h264_720p_*.mp4")):
        dataset.add_video(path)
    dataset.build()
    options = {"release": "latest", "frames": "all", "output_size": (96, 64)}
    datasets = [
        vd.FrameDataset(dataset, step=9, **options),
        vd.ClipDataset(dataset, length=4, stride=5, step=50, **options),
    ]
    return [
        (x, dict(zip(visited([vd.collate(y)]), y, strict=True)))
        for x in datasets
        for y in [x.__getitems__(range(len(x)))]
    ]


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_real_footage_shuffled_equals_reading_in_order(footage, context):
    for dataset, in_order in footage:
        loader = vd.make_loader(dataset, batch_size=8, shuffle=True, num_workers=2, multiprocessing_context=context)
        batches = list(loader)
        pixels = "image" if dataset.clip is None else "video"
        assert sorted(visited(batches)) == sorted(in_order) and len(dataset.video_ids) == 4
        for place, image in zip(visited(batches), torch.cat([x[pixels] for x in batches]), strict=True):
            assert torch.equal(image, in_order[place][pixels])


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda sample: None, "a sample is a NoneType"),
        (lambda sample: (sample["image"], sample["label"]), "a sample is a tuple"),
        (lambda sample: sample | {"boxes": sample["boxes"][:0].numpy()}, "different numbers of objects"),
    ],
)
def test_a_transform_that_breaks_the_sample_is_named(street, transform, message):
    dataset = vd.FrameDataset(street, release="latest", videos="a", transform=transform)
    with pytest.raises(vd.ConfigError, match=message):
        next(iter(vd.make_loader(dataset, batch_size=2, collate_fn=None)))


def test_padding_stays_marked_when_a_transform_makes_a_new_dict(street):
    dataset = vd.FrameDataset(street, release="latest", videos="a", transform=lambda sample: {"x": sample["image"]})
    loaders = [vd.make_loader(dataset, batch_size=4, rank=rank, world_size=7) for rank in range(7)]
    is_padding = torch.cat([batch["is_padding"] for loader in loaders for batch in loader])
    assert (~is_padding).sum() == len(dataset) < len(is_padding)


def test_a_rank_straight_from_the_environment_is_refused(street):
    with pytest.raises(vd.ConfigError, match=r"rank is '0'.*integers"):
        vd.make_loader(vd.FrameDataset(street, release="latest"), rank="0", world_size="2")
