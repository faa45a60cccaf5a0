"""What follows from a field's declaration."""

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker, mask
from vidlabel_data.batches import sizes
from vidlabel_data.batches.fields import FIELDS, Field

MIB = 2**20
EVERYTHING = {"masks": True, "keypoints": True, "follow": True, "output_size": (20, 10)}
EVERYTHING |= {"segments": True, "track_labels": True, "ignored": True, "anchor": "marker"}


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """24 masks on each frame, and one posed box."""
    pixels = np.zeros((64, 96), bool)
    pixels[40:50, :8] = True
    rows = [mask(n, np.roll(pixels, 3 * k, 1)) for n in range(8) for k in range(24)]
    rows += [box(n, label="person", track_id=0, keypoints=[(12, 40, 2)] * 5) for n in range(8)]
    rows.append(marker(0, 7, "person", track_id=0))
    person = vd.Skeleton(names=tuple("abcde")).on("person")
    return make_dataset(tmp_path_factory.mktemp("crowd"), {"a": rows}, labels=["car", person], frames=8)


def test_every_field_has_its_declared_type_and_shape(crowd):
    frames = vd.FrameDataset(crowd, release="latest", **EVERYTHING)
    clips = vd.ClipDataset(crowd, release="latest", length=6, **EVERYTHING)
    of_other_options = {"image_size", "audio", "has_audio", "member"}
    assert FIELDS.keys() - frames[0].keys() == {"video", "valid", "clip_position", *of_other_options}
    assert FIELDS.keys() - clips[0].keys() == {"image", *of_other_options}
    for dataset, time in ((frames, ()), (clips, (6,))):
        sample, known = dataset[0], {"H": 10, "W": 20, "C": 2, "K": 5}
        axes = {"sample": (), "frame": time, "object": (len(sample["boxes"]),), "segment": (1,)}
        for name, value in sample.items():
            if (field := FIELDS[name]).dtype is not None:
                assert value.numpy().dtype == field.dtype, name
                assert value.shape == (*axes[field.axis], *(known.get(x, x) for x in field.shape)), name


@pytest.mark.parametrize("options", [{}, {"masks": True, "keypoints": True, "segments": True, "track_labels": True}])
def test_the_estimate_of_a_sample_is_what_it_takes(crowd, options):
    clips = vd.ClipDataset(crowd, release="latest", length=4, **options)
    assert clips.sample_bytes == sum(x.nbytes for x in clips[0].values() if torch.is_tensor(x))


def test_the_default_prefetch_counts_masks(crowd, monkeypatch):
    monkeypatch.setattr(sizes, "free_shared_memory", lambda: float("inf"))
    frames = vd.FrameDataset(crowd, release="latest", masks=True, output_size=(512, 256))
    batch_bytes = 4 * (3 + 25) * 512 * 256
    assert vd.make_loader(frames, batch_size=4, num_workers=1).prefetch_factor == 128 * MIB // batch_bytes


@pytest.mark.parametrize(
    ("options", "loader", "message"),
    [
        ({"length": 100_000, "output_size": (16384, 16384)}, {}, "One sample would take 73.2 TiB"),
        ({"output_size": (4096, 4096)}, {"batch_size": 10**6, "samples_per_epoch": 10**6}, "One batch would take"),
        ({}, {"samples_per_epoch": 10**12}, "over the limit of 200,000,000 samples"),
        ({"short_side": 16000}, {}, "24000x16000, over the limit of 16,384"),
    ],
)
def test_absurd_sizes_are_refused_before_they_are_allocated(crowd, options, loader, message):
    with pytest.raises(vd.ConfigError, match=message):
        vd.make_loader(vd.ClipDataset(crowd, release="latest", **{"length": 1} | options), **loader)


def test_a_budget_beyond_64_bits_is_no_limit(crowd):
    frames = vd.FrameDataset(crowd, release="latest")
    assert len(list(vd.make_loader(frames, shuffle=True, memory="99999999999GiB"))) == 8


def test_a_new_field_of_points_moves_with_its_objects(crowd, monkeypatch):
    def centres(batch):
        return batch.boxes().reshape(-1, 2, 2).mean(axis=1)

    monkeypatch.setitem(FIELDS, "centres", Field("object", np.float32, (2,), None, "points", centres))
    augment = [{"RandomHorizontalFlip": {"p": 1}}, {"Resize": {"size": 32}}]
    sample = vd.FrameDataset(crowd, release="latest", keypoints=True, augment=augment)[0]
    assert len(sample["boxes"]) == 25 and sample["centres"].allclose(sample["boxes"].reshape(-1, 2, 2).mean(1))
