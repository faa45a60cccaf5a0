"""The option `pixels`, against the arrays that lossless videos were made of, and against RGB samples."""

import shutil
from contextlib import nullcontext

import av
import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset, mask, recipe, shown
from vidlabel_data.config.text import ConfigText
from vidlabel_data.selection.pinning import pin
from vidlabel_data.tools.bench import bench
from vidlabel_data.tools.check import check

WIDTH, HEIGHT, FRAMES = 48, 32, 6
EVERY_FRAME = {"release": "latest", "frames": "all"}
FLOATS = {"ToDtype": {"dtype": "float32", "scale": True}}


def lossless(folder, pix_fmt, bits, codec="ffv1", rotation=0, values=None, views=()):
    """A dataset of one video, and its stored (frames, H, W) values. RGB has them in each channel."""
    values = np.random.default_rng(0).integers(0, 2**bits, (FRAMES, HEIGHT, WIDTH)) if values is None else values
    path = folder / ("deep.mkv" if codec == "ffv1" else "deep.mov")
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options={"g": "3"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, pix_fmt
        if rotation:
            stream.set_display_rotation(-rotation)
        for picture in values:
            frame = av.VideoFrame(WIDTH, HEIGHT, pix_fmt)
            kind = np.dtype(">u2" if pix_fmt.endswith("be") else "<u2" if bits > 8 else "u1")
            for number, plane in enumerate(frame.planes):
                rows = np.frombuffer(memoryview(plane), kind).reshape(plane.height, -1)
                rows[:] = 2 ** (bits - 1)
                if pix_fmt.startswith("rgb"):
                    rows[:, : 3 * WIDTH] = picture.repeat(3, axis=1)
                elif pix_fmt == "yuyv422":
                    rows[:, : 2 * WIDTH : 2] = picture
                elif number == 0 or pix_fmt.startswith("gbr"):
                    rows[:, :WIDTH] = picture
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    dataset = vd.Dataset.create(folder / "dataset")
    dataset.add_labels(["car"])
    dataset.add_video(path, video_id="deep")
    for view in views:
        dataset.add_view(vd.View(video_id="deep", **view))
    dataset.add_annotations([box(0, (4, 4, 20, 20))], video_id="deep")
    dataset.build()
    return dataset, values


def images(dataset):
    return np.stack([sample["image"][0].numpy() for sample in dataset.__getitems__(range(len(dataset)))])


@pytest.mark.parametrize(
    ("pix_fmt", "bits", "codec"),
    [
        ("gray", 8, "ffv1"),
        ("gray10le", 10, "ffv1"),
        ("gray12le", 12, "ffv1"),
        ("gray16le", 16, "ffv1"),
        ("gray16be", 16, "png"),
        ("yuv420p", 8, "ffv1"),
        ("yuyv422", 8, "rawvideo"),
        ("yuv420p10le", 10, "ffv1"),
        ("yuv444p12le", 12, "ffv1"),
        ("yuv422p16le", 16, "ffv1"),
        ("gbrp12le", 12, "ffv1"),
        ("rgb24", 8, "png"),
        ("rgb48be", 16, "png"),
    ],
)
def test_gray16_is_what_the_file_stores_and_gray_its_range_in_bytes(tmp_path, pix_fmt, bits, codec):
    folder, values = lossless(tmp_path, pix_fmt, bits, codec)
    deep, gray = (images(vd.FrameDataset(folder, pixels=x, **EVERY_FRAME)) for x in ("gray16", "gray"))
    assert deep.dtype == np.uint16 and np.array_equal(deep, values)
    black, white = np.array([16, 235]) * 2 ** (bits - 8) if pix_fmt.startswith("yu") else (0, 2**bits - 1)
    assert gray.dtype == np.uint8 and abs(gray - np.clip((values - black) / (white - black), 0, 1) * 255).max() <= 0.5


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_crops_are_exact_and_bars_are_zero(tmp_path, rotation):
    view = {"view_id": "part", "region": {"x": 3, "y": 5, "width": 21, "height": 11}}
    folder, values = lossless(tmp_path, "yuv420p10le", 10, "ffv1", rotation, views=[view])
    found = images(vd.FrameDataset(folder, pixels="gray16", views="part", output_size=(21, 21), **EVERY_FRAME))
    expected = np.rot90(values, -rotation // 90, axes=(1, 2))[:, 5:16, 3:24]
    assert np.array_equal(found, np.pad(expected, [(0, 0), (5, 5), (0, 0)]))


@pytest.mark.parametrize("bits", [10, 16])
def test_a_resize_averages_at_the_files_depth(tmp_path, bits):
    folder, values = lossless(tmp_path, f"gray{bits}le", bits)
    found = images(vd.FrameDataset(folder, pixels="gray16", short_side=HEIGHT // 2, **EVERY_FRAME))
    assert abs(found - values.reshape(FRAMES, HEIGHT // 2, 2, -1, 2).mean(axis=(2, 4))).max() <= 1


def test_gray_is_the_brightness_of_rgb(street):
    rgb, gray = (vd.FrameDataset(street, pixels=x, short_side=40, **EVERY_FRAME)[7]["image"] for x in ("rgb", "gray"))
    expected = np.tensordot([0.299, 0.587, 0.114], rgb.numpy(), 1)
    assert gray.shape == (1, 40, 60) and abs(gray[0].numpy() - expected).mean() < 1


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    blob = np.zeros((64, 96), bool)
    blob[40:50, 50:70] = True
    points = {"keypoints": [[12, 40, 2], [28, 50, 2]]}
    rows = [row for n in range(24) for row in (box(n, (10, 36, 30 + n, 56), extra=points), mask(n, blob, "person"))]
    car = vd.Skeleton.named(["left_ear", "right_ear"]).on("car")
    folder = tmp_path_factory.mktemp("street")
    return make_dataset(folder, {"a": rows, "b": rows}, frames=24, labels=(car, "person"), pts=np.arange(24) ** 2)


@pytest.mark.parametrize("pixels", ["gray", "gray16"])
def test_held_cached_and_sent_frames_are_those_read_alone(street, tmp_path, pixels):
    options = {"pixels": pixels, "length": 3, "step": 2, "output_size": (96, 96), **EVERY_FRAME}
    clips = vd.ClipDataset(street, **options)
    alone = {(x["video_id"], int(x["frame_index"][0])): x["video"] for x in map(clips.__getitem__, range(len(clips)))}
    assert all(shown(video[0, :, 16:80]) == first for (_, first), video in alone.items())
    assert clips.samples.footage.frame_bytes[0] * 3 == alone["a", 0].nbytes
    vd.ClipDataset(street, **options | {"pixels": "rgb", "cache": tmp_path})[0]
    for cache, workers in ((None, 0), (tmp_path, 1), (tmp_path, 0)):
        dataset = vd.ClipDataset(street, cache=cache, **options)
        loader = vd.make_loader(dataset, batch_size=4, shuffle=True, memory=200_000, num_workers=workers)
        for batch in loader:
            for video, name, frames in zip(batch["video"], batch["video_id"], batch["frame_index"], strict=True):
                assert np.array_equal(video, alone[name, int(frames[0])])
        assert bool(loader.report()["measured"]["decoded_per_used"]) == (cache is None or workers == 1)


def test_gray_from_the_compact_cache(street, tmp_path):
    options = {"pixels": "gray", "output_size": (96, 96), **EVERY_FRAME}
    exact = images(vd.FrameDataset(street, **options))
    compact = images(vd.FrameDataset(street, cache=tmp_path, cache_format="compact", **options))
    assert abs(compact.astype(int) - exact).mean() < 2 and not compact[:, :16].any()


@pytest.mark.parametrize("middle", [[], [{"Pad": {"padding": 0}}]], ids=["folded", "unfolded"])
@pytest.mark.parametrize("device", [None, "cpu"])
def test_augmented_gray16_keeps_its_values(tmp_path, middle, device):
    pytest.importorskip("torchvision")
    folder, values = lossless(tmp_path, "gray16le", 16)
    augment = [*middle, {"RandomCrop": {"size": 16}}, {"RandomHorizontalFlip": {"p": 1}}, FLOATS]
    dataset = vd.FrameDataset(folder, pixels="gray16", augment=augment, **EVERY_FRAME)
    (batch,) = vd.make_loader(dataset, batch_size=FRAMES, device=device)
    for image, whole, matrix in zip(batch["image"], values, batch["source_matrix"], strict=True):
        right, top = matrix[:2, 2].round().int().tolist()
        assert np.array_equal((image[0] * 65535).round(), whole[top : top + 16, right - 16 : right][:, ::-1])


@pytest.mark.parametrize("pixels", ["gray", "gray16"])
def test_one_channel_is_augmented_as_torchvision_would(street, pixels):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    tail = [v2.RandomApply([v2.ColorJitter(0.4, 0.4)]), v2.RandomGrayscale(0.5), v2.RandomErasing(value="random")]
    for transforms in (tail[:2], tail, [v2.RGB(), v2.CenterCrop(32)], [v2.ToDtype(torch.uint8, scale=True)]):
        augment = vd.Augment(transforms)
        batches = (
            next(iter(vd.make_loader(vd.FrameDataset(street, pixels=pixels, transform=x, **EVERY_FRAME), batch_size=6)))
            for x in (augment, lambda sample, augment=augment: augment(sample))
        )
        together, one_by_one = (batch["image"] for batch in batches)
        assert (together.shape, together.dtype) == (one_by_one.shape, one_by_one.dtype)
        assert (together.float() - one_by_one.float()).abs().max() <= 1


def test_detection_targets_are_from_0_to_1(tmp_path):
    folder, values = lossless(tmp_path, "gray16le", 16)
    found, _ = vd.to_detection(vd.collate([vd.FrameDataset(folder, release="latest", pixels="gray16")[0]]))
    assert np.allclose(found[0][0], values[0] / 65535)


CROP, FLIP = {"RandomResizedCrop": {"size": [40, 56]}}, "RandomHorizontalFlip"
RECIPES = {
    "folded": [CROP, FLIP, {"ColorJitter": {"hue": 0.1}}, FLOATS],
    "turned": [CROP, {"RandomRotation": {"degrees": 40}}, FLIP, "RandomPerspective"],
    "mixed": ["RandomPhotometricDistort", "RandomZoomOut", "RandomIoUCrop", "RandAugment", FLIP, CROP],
    "grown": [{"RandomRotation": {"degrees": 40, "expand": True}}, {"GaussianBlur": {"kernel_size": 3}}, CROP],
}


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("recipe", RECIPES)
def test_without_pixels_the_labels_are_those_with_them(street, recipe, masks):
    pytest.importorskip("torchvision")
    options = {"release": "latest", "length": 2, "step": 8, "keypoints": True, "masks": masks}
    augment = vd.Augment.from_names(RECIPES[recipe])
    for how in ({"augment": RECIPES[recipe]}, {"transform": lambda sample: augment(sample)}):
        loaders = [
            vd.make_loader(vd.ClipDataset(street, pixels=x, **options, **how), batch_size=4) for x in ("rgb", "none")
        ]
        for seen, bare in zip(*loaders, strict=True):
            assert bare.pop("image_size").tolist() == [[56, 40]] * len(seen.pop("video"))
            assert_same(seen, bare)
        assert loaders[1].report()["measured"]["decoded_per_used"] == 0


def test_without_pixels_no_file_is_needed(tmp_path):
    folder = make_dataset(tmp_path, {"a": [box(n) for n in range(24)]}, frames=24, pts=np.arange(24) ** 2)
    path = tmp_path / "run.yaml"
    path.write_text(
        f"dataset: {folder.root}\nrelease: latest\npixels: none\nloader: {{batch_size: 4, shuffle: true}}\n"
    )
    with_files = vd.load_config(path).loader()
    batches = iter(with_files)
    next(batches)
    state, rest = with_files.state_dict(), list(batches)
    shutil.rmtree(tmp_path / "videos")
    pin(ConfigText(path))

    result = check(ConfigText(path), lambda _: nullcontext(lambda *_: None), decode=True)
    assert not result.errors and result.pinned
    assert [x.decoded_per_used for x in result.splits.values()] == [0]
    loader = vd.load_config(path).loader()
    loader.load_state_dict(state)
    for one, other in zip(rest, loader, strict=True):
        assert_same(one, other)
        assert "image" not in one and np.allclose(one["time_s"], one["frame_index"] ** 2 / 25)
    assert bench(loader, 5, lambda *_: None).decoded_per_used == 0
    with pytest.raises(vd.ConfigError, match="pixels was 'none'"):
        vd.load_config(path).dataset(pixels="gray")
    with pytest.raises(vd.ConfigError, match="pixels: none"):
        vd.to_detection(rest[0])


@pytest.mark.parametrize("pixels", ["gray", "gray16", "none"])
def test_a_preview_is_drawn(street, pixels):
    pytest.importorskip("PIL")
    sheet = vd.preview(vd.ClipDataset(street, release="latest", length=2, pixels=pixels), count=2)
    assert "clips of 2 frames" in sheet.title and "96x64" in sheet.title and np.asarray(sheet.image).any()


@pytest.mark.parametrize(
    "options",
    [
        {"pixels": "none", "cache": "frames"},
        {"pixels": "gray16", "backend": "decord"},
        {"pixels": "gray16", "cache": "frames", "cache_format": "compact"},
    ],
)
def test_pairs_without_meaning_are_refused(street, options):
    with pytest.raises(vd.ConfigError, match=f"pixels '{options['pixels']}'.*{list(options)[-1]}"):
        vd.FrameDataset(street, release="latest", **options)


def test_the_recipe_for_depth(tmp_path):
    folder, values = lossless(tmp_path, "gray12le", 12)
    path = recipe("depth", folder, tmp_path)
    path.write_text(path.read_text().replace("size: 96", "size: 24"))
    (batch,) = vd.load_config(path).loader()
    (x_step, _, left), (_, _, top), _ = batch["source_matrix"][0].round().int().tolist()
    shown_part = values[0, top : top + 24][:, left - (x_step < 0) + x_step * np.arange(24)]
    assert np.array_equal(batch["image"][0, 0] * 64 + 128, shown_part)


def test_the_recipe_for_labels_alone(tmp_path):
    folder = make_dataset(tmp_path, {"a": [box(frame, (40, 24, 50, 40)) for frame in range(16)]}, frames=16)
    shutil.rmtree(tmp_path / "videos")
    loader = vd.load_config(recipe("labels_alone", folder, tmp_path)).loader()
    (batch,) = loader
    centres = torch.cat([batch["boxes"].view(16, 2, 2).mean(1), torch.ones(16, 1)], 1)
    assert (centres @ batch["source_matrix"][0, 0].T - torch.tensor([45, 32, 1])).abs().max() < 1e-3
    assert "video" not in batch and loader.report()["measured"]["frames_decoded"] == 0
