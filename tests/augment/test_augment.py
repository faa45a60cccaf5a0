"""`Augment` in datasets, configs and loaders."""

import copy
import inspect
import pickle
import sys

import numpy as np
import pytest
import torch
import torchvision.transforms
from torch.utils.data._utils.pin_memory import pin_memory
from torchvision import tv_tensors
from torchvision.transforms import v2

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset, mask
from vidlabel_data.batches.fields import names_where

FLOATS = {"ToDtype": {"dtype": "float32", "scale": True}}
NORMALISE = {"Normalize": {"mean": [0.5] * 3, "std": [0.25] * 3}}

OBJECT_KEYS = [x for x in names_where(axis="object") if x not in ("track_labels", "is_ignored")]


@pytest.fixture(scope="module")
def poses(tmp_path_factory):
    """Frames 0 to 3 have a masked car at the left and a person with keypoints in the middle."""
    pixels = np.zeros((64, 96), bool)
    pixels[40:50, 2:12] = True
    points = [[48, 22, 2], [42, 30, 2], [54, 31, 1]]
    rows = [mask(frame, pixels, track_id=0) for frame in range(4)]
    rows += [box(frame, (40, 20, 56, 44), "person", track_id=1, keypoints=points) for frame in range(4)]
    labels = ["car", vd.Skeleton.named(["nose", "left_ear", "right_ear"]).on("person")]
    return make_dataset(tmp_path_factory.mktemp("poses"), {"a": rows}, labels=labels, frames=8)


def clips(dataset, **options):
    return vd.ClipDataset(dataset, release="latest", length=2, masks=True, keypoints=True, frames="all", **options)


def test_an_object_that_leaves_the_picture_leaves_every_field(poses):
    plain = clips(poses)[0]
    untouched = copy.deepcopy(plain)
    cropped = vd.Augment([v2.CenterCrop(40), v2.RandomHorizontalFlip(1)])(plain)
    assert_same(plain, untouched)
    assert {key: len(cropped[key]) for key in OBJECT_KEYS} == dict.fromkeys(OBJECT_KEYS, 2)
    assert cropped["track_ids"].tolist() == [1, 1] and cropped["clip_position"].tolist() == [0, 1]
    assert cropped["keypoints"][0].tolist() == [[20, 10, 2], [14, 19, 1], [26, 18, 2]]
    for key, value in plain.items():
        assert type(cropped[key]) is type(value) and getattr(cropped[key], "dtype", 0) == getattr(value, "dtype", 0)


@pytest.mark.parametrize("kind", ["frames", "clips"])
def test_to_source_still_holds(poses, kind):
    augment = vd.Augment(
        [v2.Pad(9), v2.RandomHorizontalFlip(), v2.RandomRotation((90, 90), expand=True), v2.Resize(164)]
    )
    options = {"release": "latest", "masks": True, "keypoints": True, "transform": augment}
    dataset = vd.FrameDataset(poses, **options) if kind == "frames" else vd.ClipDataset(poses, length=2, **options)
    (batch,) = vd.make_loader(dataset, batch_size=4)
    for result in vd.to_source(batch, vd.to_detection(batch)[1]):
        car, person = (result["labels"].index(name) for name in ("car", "person"))
        assert result["boxes"][person].tolist() == pytest.approx([40, 20, 56, 44], abs=1e-3)
        assert result["keypoints"][person, 0].tolist() == pytest.approx([48, 22, 2], abs=1e-3)
        assert result["masks"][car].sum() == 100 and result["masks"][car, 40:50, 2:12].all()


ARGUMENTS = {
    "size": [48, 48],
    "degrees": 20,
    "padding": 4,
    "kernel_size": 3,
    "quality": [40, 80],
    "bits": 4,
    "threshold": 128,
    "sharpness_factor": 2,
    "min_size": 40,
    "max_size": 60,
    "target_size": [64, 64],
    "dtype": "float32",
    "mean": [0.5] * 3,
    "std": [0.25] * 3,
    "clamping_mode": "soft",
    "transforms": ["RandomHorizontalFlip", "RandomVerticalFlip"],
}
REFUSED = {
    *("AugMix", "ConvertBoundingBoxFormat", "CutMix", "ElasticTransform", "FiveCrop", "Lambda", "LinearTransformation"),
    *("MixUp", "SanitizeKeyPoints", "TenCrop", "ToPILImage", "ToTensor", "Transform", "UniformTemporalSubsample"),
}


def test_every_transform_of_torchvision_works_or_is_refused_by_name(poses):
    dataset = clips(poses)
    samples, worked = [dataset[0], dataset[3]], 0
    for name, kind in vars(v2).items():
        if name in REFUSED:
            with pytest.raises(vd.ConfigError, match=name):
                vd.Augment.from_names([name])
        elif isinstance(kind, type) and issubclass(kind, v2.Transform):
            needed = [x.name for x in inspect.signature(kind).parameters.values() if x.default is x.empty]
            entry = {name: {key: ARGUMENTS[key] for key in needed if key in ARGUMENTS}}
            augment = vd.Augment.from_names([FLOATS] * (name == "Normalize") + [entry, {"Resize": {"size": [32, 32]}}])
            augment.rehearse(96, 64)
            batch = vd.collate([augment(sample) for sample in samples * 3])
            assert batch["video"].shape[-2:] == batch["masks"].shape[-2:] == (32, 32), name
            assert len({len(batch[key]) for key in OBJECT_KEYS}) == 1, name
            worked += 1
    assert worked > 40


def test_pixels_are_those_of_torchvision_alone(poses):
    chain = [
        v2.ToImage(),
        v2.RandomResizedCrop(40),
        v2.RandomOrder([v2.ColorJitter(0.4, 0.4), v2.RandomApply([v2.RandomAffine(20)])]),
        v2.RandomZoomOut({tv_tensors.Video: 99, "others": 0}, p=1),
        v2.ToDtype({tv_tensors.Video: torch.float32, "others": None}, scale=True),
    ]
    sample = clips(poses)[0]
    for seed in range(5):
        torch.manual_seed(seed)
        ours = vd.Augment(v2.Compose(chain))(sample)["video"]
        torch.manual_seed(seed)
        assert torch.equal(ours, v2.Compose(chain)(tv_tensors.Video(sample["video"])))


def test_transforms_that_judge_boxes_remove_whole_objects(poses):
    sample = clips(poses)[0]
    assert vd.Augment([v2.SanitizeBoundingBoxes(min_size=12)])(sample)["track_ids"].tolist() == [1, 1]
    torch.manual_seed(0)
    crop = vd.Augment([v2.RandomIoUCrop(sampler_options=[0.0])], min_visibility=0)
    for _ in range(20):
        batch = vd.collate([crop(sample)])
        result = vd.to_source(batch, vd.to_detection(batch)[1])[0]
        for label, (x0, y0, x1, y1) in zip(result["labels"], result["boxes"].tolist(), strict=True):
            x, y = {"car": (7, 45), "person": (48, 32)}[label]
            assert x0 < x < x1 and y0 < y < y1
        assert result["labels"]


def test_own_functions_are_followed_or_refused(poses):
    sample = clips(poses)[0]
    halved = vd.Augment([lambda x: x / 255, lambda x: v2.functional.resize(x, [32, 48])])(sample)
    assert torch.equal(halved["boxes"], sample["boxes"] / 2) and halved["video"].max() <= 1
    with pytest.raises(vd.ConfigError, match="labels cannot follow"):
        vd.Augment([v2.Lambda(lambda x: x[..., :20])])(sample)


def test_a_config_names_transforms_with_nesting_enums_and_dtypes(poses, tmp_path):
    (tmp_path / "run.yaml").write_text(
        f"""
dataset: {poses.root}
release: latest
min_visibility: 0.9
augment:
  - RandomApply:
      p: 1
      transforms:
        - RandomHorizontalFlip: {{p: 1}}
        - RandomChoice: {{transforms: [Identity, {{GaussianBlur: {{kernel_size: 3}}}}]}}
  - CenterCrop: {{size: [64, 84]}}
  - Resize: {{size: [32, 42], interpolation: BICUBIC}}
  - ToPureTensor:
  - ToDtype: {{dtype: torch.float16, scale: true}}
  - Normalize: {{mean: [0.5, 0.5, 0.5], std: [0.25, 0.25, 0.25]}}
"""
    )
    sample = pickle.loads(pickle.dumps(vd.load_config(tmp_path / "run.yaml").dataset()))[0]
    assert sample["image"].dtype == torch.float16 and sample["image"].min() < -1
    assert sample["boxes"].tolist() == [[17, 10, 25, 22]]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("RandomHorizontalflip", "Did you mean 'RandomHorizontalFlip'"),
        ("os.system", "not a transform of torchvision"),
        ("functional", "not a transform of torchvision"),
        ("Resize", "Resize: missing 1 required positional argument: 'size'"),
        ({"Resize": {"sise": 3}}, "Did you mean 'size'"),
        ({"Resize": {"size": [10**5, 10**5]}}, "over the limit"),
        ({"Resize": {"size": 8, "interpolation": "linear"}}, "Did you mean 'bilinear'"),
        ({"RandomRotation": {"degrees": 9, "expand": "no"}}, "expand is 'no', but must be true or false"),
        ({"RandomHorizontalFlip": {"p": 2}}, "RandomHorizontalFlip: `p` should be"),
        ({"RandomHorizontalFlip": None, "RandomVerticalFlip": None}, "must be one name"),
        ({"RandomApply": {"transforms": ["Blur"]}}, r"augment\[0\], RandomApply: transforms\[0\]"),
        ({"RandomApply": {"transforms": "Identity"}}, "must be a list"),
        ({"RandomApply": {"transforms": [NORMALISE], "p": 0.001}}, "Put ToDtype before it"),
        ({"RandomChoice": {"transforms": [{"RandomCrop": {"size": 70}}, "Identity"]}}, "RandomCrop fails .* larger"),
    ],
)
def test_a_bad_entry_is_refused_when_the_dataset_is_made(poses, entry, message):
    with pytest.raises(vd.ConfigError, match=message):
        clips(poses, augment=[entry])


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (v2.RandomApply([v2.ElasticTransform()]), "bends the picture"),
        (v2.CutMix(num_classes=2), "training loop"),
        (torchvision.transforms.RandomHorizontalFlip(), "transforms.v2"),
        (v2.RandomHorizontalFlip, "such as"),
        ("RandomHorizontalFlip", "from_names"),
    ],
)
def test_what_labels_cannot_follow_is_refused(transform, message):
    with pytest.raises(vd.ConfigError, match=message):
        vd.Augment([transform])


def test_without_torchvision_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchvision", None)
    with pytest.raises(ImportError, match=r"vidlabel-data\[vision\]"):
        vd.Augment.from_names(["RandomHorizontalFlip"])


def test_draws_repeat_with_the_seed_and_change_with_the_epoch(poses):
    dataset = clips(poses, augment=[{"RandomResizedCrop": {"size": 32}}])
    here, in_worker = (vd.make_loader(dataset, batch_size=4, num_workers=workers) for workers in (0, 1))
    (first,), (again,), (second,) = here, in_worker, here
    assert_same(first, again)
    assert not torch.equal(first["video"], second["video"])


def test_batches_pin_and_move(poses, monkeypatch):
    """Without an accelerator nothing can be pinned, so this counts the tensors that torch's pinning reaches."""
    loader = vd.make_loader(clips(poses, augment=["RandomHorizontalFlip", FLOATS, NORMALISE]), batch_size=2)
    delivery = next(loader._deliveries(loader.batch_sampler.begin()))
    tensors = {key for key, value in delivery.batch.items() if isinstance(value, torch.Tensor)}
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor, *_: tensor.to("meta"))
    pinned, moved = pin_memory(delivery).batch, delivery.batch.to("meta", non_blocking=True)
    for batch in (pinned, moved):
        assert type(batch) is vd.Batch and batch["video_id"] == ["a", "a"]
        assert {key for key, value in batch.items() if getattr(value, "is_meta", False)} == tensors >= {*OBJECT_KEYS}


def test_a_torchvision_transform_outside_augment_is_refused(street):
    flip = v2.RandomHorizontalFlip()
    for transform in (flip, v2.Compose([vd.Augment([flip]), v2.RandomApply([flip])])):
        with pytest.raises(vd.ConfigError, match=r"RandomHorizontalFlip.*vd\.Augment"):
            vd.FrameDataset(street, release="latest", transform=transform)
    chain = v2.Compose([vd.Augment([flip]), lambda sample: sample | {"seen": True}])
    assert vd.FrameDataset(street, release="latest", transform=chain)[0]["seen"]


@pytest.mark.parametrize("style", ["torchvision", "detr"])
@pytest.mark.parametrize("flips", [["Horizontal"], ["Vertical"], ["Horizontal", "Vertical"]])
def test_to_source_puts_symmetric_keypoints_back_on_their_own_side(tmp_path, flips, style):
    names = {"mouse": ["nose", "left_ear", "right_ear"], "bird": ["left_wing", "right_wing", "tail"]}
    points = [[50, 40, 2], [44, 50, 1], [60, 52, 2]]
    rows = [box(frame, (42, 34, 70, 60), label, keypoints=points) for frame in (0, 1) for label in names]
    dataset = make_dataset(tmp_path, {"a": rows}, labels=[vd.Skeleton.named(x).on(n) for n, x in names.items()])
    options = {"labels": ["bird", "mouse"], "augment": [{f"Random{flip}Flip": {"p": 1}} for flip in flips]}
    batch = next(iter(vd.make_loader(vd.ClipDataset(dataset, release="latest", length=2, keypoints=True, **options))))
    targets = vd.to_detection(batch, style)[1]
    assert [result["keypoints"].tolist() for result in vd.to_source(batch, targets, style)] == [[points] * 2] * 2

    if len(flips) == 1:
        del batch["class_keypoint_flip"]
        with pytest.raises(vd.ConfigError, match="keypoints=True"):
            vd.to_source(batch, targets, style)
