"""The loader's `device`. The CPU takes the same path as a GPU, but for the streams."""

import pickle
from collections import namedtuple
from dataclasses import dataclass
from functools import partial

import pytest
import torch

import vidlabel_data as vd
from tests.datasets import assert_same, visited
from vidlabel_data.augment.tail import Tail
from vidlabel_data.cli import main

AUGMENT = [
    {"RandomResizedCrop": {"size": 32}},
    "RandomHorizontalFlip",
    {"ColorJitter": {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}},
    {"ToDtype": {"dtype": "float32", "scale": True}},
    {"Normalize": {"mean": [0.5], "std": [0.25]}},
    "RandomErasing",
]
ORDER = {"batch_size": 8, "shuffle": True, "samples_per_epoch": 40}
Pair = namedtuple("Pair", "pixels rest")


@dataclass(frozen=True)
class Boxes:
    corners: torch.Tensor


def nested(samples):
    return Pair([x["image"] for x in samples], {"boxes": [Boxes(x["boxes"]) for x in samples], "name": "n"})


def note_type(sample):
    return sample | {"saw": str(sample["image"].dtype)}


def fails_on_frame_20(sample):
    if sample["frame_index"] == 20:
        raise KeyError("twenty")
    return sample


@pytest.fixture(scope="module")
def frames(street):
    return vd.FrameDataset(street, release="latest")


@pytest.fixture(scope="module")
def augmented(street):
    return vd.FrameDataset(street, release="latest", augment=AUGMENT)


@pytest.mark.parametrize(("workers", "context"), [(0, None), (2, None), (1, "forkserver")])
@pytest.mark.parametrize("clip", [{}, {"length": 3}], ids=["frames", "clips"])
def test_the_batches_are_those_without_a_device(street, clip, workers, context):
    dataset = (vd.ClipDataset if clip else vd.FrameDataset)(street, release="latest", augment=AUGMENT, **clip)
    options = ORDER | {"num_workers": workers, "multiprocessing_context": context}
    with_device, without = vd.make_loader(dataset, device="cpu", **options), vd.make_loader(dataset, **options)
    for one, other in zip(with_device, without, strict=True):
        assert isinstance(one, vd.Batch)
        assert_same(one, other)
    assert with_device.state_dict() == without.state_dict()


def test_workers_send_uint8_and_the_tail_runs_on_the_device(augmented, monkeypatch):
    given, apply = [], Tail.apply
    monkeypatch.setattr(Tail, "apply", lambda tail, x, *rest, **more: given.append(x) or apply(tail, x, *rest, **more))
    batches = list(vd.make_loader(augmented, device="meta", num_workers=1, **ORDER))
    assert [(x.dtype, x.device.type, len(x)) for x in given] == [(torch.uint8, "meta", 8)] * 5
    assert all(x.is_meta for batch in batches for x in batch.values() if isinstance(x, torch.Tensor))
    assert {batch["image"].dtype for batch in batches} == {torch.float32}


def test_a_transform_and_a_collate_function_see_the_tails_result(street, augmented):
    noting = vd.FrameDataset(street, release="latest", augment=AUGMENT, transform=note_type)
    assert next(iter(vd.make_loader(noting, device="meta", **ORDER)))["saw"] == ["torch.float32"] * 8
    loader = vd.make_loader(augmented, device="meta", collate_fn=lambda x: note_type(x[0]), **ORDER)
    assert next(iter(loader))["saw"] == "torch.float32"


def test_images_of_different_sizes_arrive_in_a_batch_of_any_form(street):
    mixed = vd.FrameDataset(street, release="latest", augment=[{"RandomResize": {"min_size": 16, "max_size": 48}}])
    batch = next(iter(vd.make_loader(mixed, device="meta", collate_fn=nested, **ORDER)))
    assert len({image.shape for image in batch.pixels}) > 1 and batch.rest["name"] == "n"
    assert all(x.is_meta for x in [*batch.pixels, *(boxes.corners for boxes in batch.rest["boxes"])])
    assert all(x.is_meta for x in vd.Batch(image=[torch.zeros(1), torch.zeros(2)]).to("meta")["image"])


def test_the_state_counts_only_batches_that_were_given(augmented):
    whole, loader = list(vd.make_loader(augmented, **ORDER)), vd.make_loader(augmented, device="cpu", **ORDER)
    for step, _ in enumerate(loader, 1):
        assert loader.step == step and loader.report()["measured"]["frames_used"] == 8 * step
        resumed = vd.make_loader(augmented, **ORDER, **{"device": "cpu"} if step % 2 else {})
        resumed.load_state_dict(loader.state_dict())
        resumed.set_epoch(0)
        assert visited(resumed) == visited(whole[step:])


def test_one_batch_is_prepared_ahead_but_the_first_comes_at_once(frames):
    made = []
    loader = vd.make_loader(frames, device="cpu", collate_fn=lambda x: made.append(1) or len(x), **ORDER)
    assert [len(made) for _ in loader] == [1, 3, 4, 5, 5]


def test_an_error_comes_after_the_batches_before_it(street):
    failing = vd.FrameDataset(street, release="latest", transform=fails_on_frame_20)
    loader, batches = vd.make_loader(failing, batch_size=5, device="cpu"), []
    with pytest.raises(KeyError, match="twenty"):
        batches.extend(loader)
    assert len(batches) == loader.step == 4


def test_a_used_loader_can_be_pickled(frames):
    loader = vd.make_loader(frames, device=torch.device("cpu"), **ORDER)
    list(loader)
    assert visited(pickle.loads(pickle.dumps(loader))) == visited(loader)


def test_a_config_names_the_device_and_its_lock_does_not(street, tmp_path):
    config = tmp_path / "run.yaml"
    config.write_text(f"dataset: {street.root}\nrelease: latest\nloader: {{device: 'cuda:99'}}\n")
    for command in ("check", "pin"):  # on a machine without that GPU
        with pytest.raises(SystemExit, match=r"^0$"):
            main([command, str(config)])
    assert "cuda" not in config.with_suffix(".lock").read_text()
    config.write_text(config.read_text().replace("cuda:99", "meta"))
    assert next(iter(vd.load_config(config).loader()))["image"].is_meta


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gpu", "torch does not know"),
        ("", "torch does not know"),
        (99, "'cuda:99', but torch .* finds"),
        ("xla", "no xla"),
    ],
)
def test_a_device_that_is_not_there_is_named(frames, name, words):
    with pytest.raises(vd.ConfigError, match=words):
        vd.make_loader(frames, device=name)


@pytest.mark.cuda
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("collate_fn", [None, partial(vd.collate)], ids=["tail", "collate_fn"])
def test_a_gpu_that_lags_behind_the_loop_still_reads_each_batch_whole(augmented, workers, collate_fn):
    options = ORDER | {"num_workers": workers, "samples_per_epoch": 160, "collate_fn": collate_fn}
    expected, found = list(vd.make_loader(augmented, **options)), []
    for batch in vd.make_loader(augmented, device="cuda", **options):
        assert all(x.is_cuda for x in batch.values() if isinstance(x, torch.Tensor))
        torch.cuda._sleep(50_000_000)  # the batch is dropped long before this copy runs
        found.append((batch["image"].clone(), batch["boxes"].clone()))
    for (image, boxes), batch in zip(found, expected, strict=True):
        assert torch.equal(boxes.cpu(), batch["boxes"])
        torch.testing.assert_close(image.cpu(), batch["image"], atol=4.1 / 255 / 0.25, rtol=0)


@pytest.mark.cuda
def test_the_loop_waits_for_a_slow_tail(augmented, monkeypatch):
    expected, apply = [x["image"] for x in vd.make_loader(augmented, device="cuda", **ORDER, seed=1)], Tail.apply
    torch.cuda.synchronize()
    monkeypatch.setattr(Tail, "apply", lambda *given, **more: torch.cuda._sleep(50_000_000) or apply(*given, **more))
    found = [x["image"].clone() for x in vd.make_loader(augmented, device="cuda", **ORDER, seed=1)]
    assert torch.equal(torch.cat(found), torch.cat(expected))


@pytest.mark.cuda
def test_the_cpu_never_waits_for_the_gpu(augmented):
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert len(list(vd.make_loader(augmented, device="cuda", **ORDER))) == 5
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.cuda
def test_predictions_find_their_source_from_a_batch_on_the_gpu(frames):
    batch = next(iter(vd.make_loader(frames, device="cuda", batch_size=4)))
    results = vd.to_source(batch, vd.to_detection(batch)[1])
    assert [x["boxes"].tolist() for x in results] == [[[at, 36, at + 20, 56]] for at in range(4)]
