"""The leading geometric transforms, folded into reading, against torchvision run on each whole sample."""

import random
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import torch
from torchvision.transforms import v2

import vidlabel_data as vd
from tests.datasets import assert_same, box, make_dataset, mask
from vidlabel_data.augment.head.head import split_head
from vidlabel_data.loading.indices import Request
from vidlabel_data.video.pyav.picture import Picture

CROP, FLIP, UPSIDE_DOWN = v2.RandomResizedCrop(32, scale=(0.3, 1)), v2.RandomHorizontalFlip(), v2.RandomVerticalFlip()
COLOUR = [v2.ColorJitter(0.3, 0.3), v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.5] * 3, [1] * 3)]
RECIPES = {
    "crop and flip": [CROP, FLIP],
    "with colour": [v2.ToImage(), v2.Compose([FLIP, CROP, UPSIDE_DOWN]), *COLOUR],
    "evaluation": [v2.Resize(40), v2.CenterCrop(33)],
    "short side": [v2.RandomShortestSize([36, 44, 50]), UPSIDE_DOWN, v2.RandomCrop((32, 36)), FLIP],
    "a flip alone": [FLIP],
    "a middle": [CROP, FLIP, v2.RandomAffine(15, interpolation=v2.InterpolationMode.BILINEAR), *COLOUR],
    "padding": [FLIP, v2.RandomCrop(70, pad_if_needed=True), v2.Resize(30)],
    "colour alone": COLOUR,
}
DATASETS = {
    "frames": {"keypoints": True, "step": 3},
    "masks": {"keypoints": True, "masks": True, "step": 5, "short_side": 48},
    "clips": {"length": 2, "stride": 2, "keypoints": True, "jitter": True},
    "overlapping clips": {"length": 3, "step": 2},
    "letterbox": {"output_size": (60, 60), "step": 3},
    "follow": {"follow": {"scale": 2}, "output_size": (48, 48), "length": 2, "step": 6},
}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    pixels = np.zeros((64, 96), bool)
    pixels[40:50, 2:12] = True
    points = [[48, 22, 2], [42, 30, 2], [54, 31, 1]]
    rows = [mask(frame, pixels, track_id=0) for frame in range(24)]
    rows += [
        box(frame, (40, 20 + frame, 56, 44 + frame // 2), "person", track_id=1, keypoints=points) for frame in range(24)
    ]
    labels = ["car", vd.Skeleton.named(["nose", "left_ear", "right_ear"]).on("person")]
    return make_dataset(tmp_path_factory.mktemp("scenes"), {"a": rows, "b": rows}, labels=labels, frames=24)


def opened(dataset, transforms, is_folded=True, **options):
    augment = vd.Augment(transforms)
    kind = vd.ClipDataset if "length" in options else vd.FrameDataset
    return kind(dataset, release="latest", transform=augment if is_folded else lambda x: augment(x), **options)


def epoch(dataset, **options):
    return list(vd.make_loader(dataset, **{"batch_size": 4, "shuffle": True} | options))


def levels_apart(folded, plain):
    """After checking that all but the pixels are the same."""
    assert folded.keys() == plain.keys()
    for key, value in plain.items():
        if key in ("image", "video"):
            assert (folded[key].shape, folded[key].dtype) == (value.shape, value.dtype)
            levels = (folded[key].float() - value.float()).abs().mean() * (255 if value.is_floating_point() else 1)
        elif torch.is_tensor(value):
            torch.testing.assert_close(folded[key], value, rtol=1e-6, atol=1e-6, msg=lambda text: f"{key}: {text}")  # noqa: B023
        else:
            assert folded[key] == value
    return float(levels)


def random_head(chance):
    side = lambda: chance.randint(8, 90)  # noqa: E731
    makers = [
        lambda: v2.RandomResizedCrop(
            (side(), side()),
            scale=(chance.uniform(0.05, 1), 1),
            ratio=chance.choice([(0.75, 4 / 3), (2, 3), (0.2, 0.3)]),
        ),
        lambda: v2.RandomHorizontalFlip(chance.random()),
        lambda: v2.RandomVerticalFlip(),
        lambda: v2.RandomCrop((side() // 2, side() // 2)),
        lambda: v2.CenterCrop((side() // 2, side() // 2)),
        lambda: v2.Resize(side(), max_size=chance.choice([None, 100])),
        lambda: v2.Resize(None, max_size=side()),
        lambda: v2.Resize((side(), side())),
        lambda: v2.RandomResize(20, 20 + side()),
        lambda: v2.RandomShortestSize([side(), side()], chance.choice([None, 80])),
        lambda: v2.ScaleJitter((side() + 40, side() + 40), (0.5, 1.5)),
    ]
    return [chance.choice(makers)() for _ in range(chance.randint(1, 4))]


@pytest.mark.parametrize("seed", range(60))
def test_a_head_draws_and_plays_what_torchvision_does(seed):
    chance = random.Random(seed)
    sizes = np.array([[chance.randint(40, 99), chance.randint(40, 99)] for _ in range(8)])
    seeds = np.array([chance.getrandbits(64) for _ in sizes], np.uint64)
    head, _ = split_head(random_head(chance), sizes)
    moves = head.draw(sizes, seeds)
    wholes = {
        row: torch.randint(256, (1, 3, height, width), dtype=torch.uint8) for row, (width, height) in enumerate(sizes)
    }
    played = [torch.empty((1, 3, height, width), dtype=torch.uint8) for width, height in moves.windows.size]
    moves.finish(played, wholes)
    for row, pixels in wholes.items():
        torch.manual_seed(int(seeds[row]))
        expected, following = v2.Compose([v2.Identity(), *head.transforms])(pixels), torch.rand(1)
        assert played[row].equal(expected)
        torch.manual_seed(int(seeds[row]))
        assert torch.rand(moves.words_owed[row] + 1)[-1] == following


def test_thousands_of_resized_crops_are_torchvisions():
    crop, picture = v2.RandomResizedCrop(224, scale=(0.3, 1)), torch.empty((3, 256, 456))
    moves = split_head([crop], np.array([[456, 256]]))[0].draw(
        np.tile([456, 256], (5000, 1)), np.arange(5000, dtype=np.uint64)
    )
    for seed, ((left, top), (right, bottom)) in enumerate(moves.windows.corners.tolist()):
        torch.default_generator.manual_seed(seed)
        assert crop.make_params([picture]) == {"top": top, "left": left, "height": bottom - top, "width": right - left}


@pytest.mark.parametrize("kind", DATASETS)
@pytest.mark.parametrize("recipe", RECIPES)
def test_labels_are_the_same_and_pixels_differ_by_resampling(scenes, recipe, kind):
    folded, plain = (epoch(opened(scenes, RECIPES[recipe], x, **DATASETS[kind])) for x in (True, False))
    levels = [levels_apart(*pair) for pair in zip(folded, plain, strict=True)]
    starts_from_the_image = kind == "overlapping clips" or recipe in ("a flip alone", "padding", "colour alone")
    assert np.mean(levels) <= (0.001 if starts_from_the_image else 6)


@pytest.mark.parametrize("recipe", RECIPES)
def test_plain_indices_take_the_global_generators_draws(scenes, recipe):
    results = []
    for is_folded in (True, False):
        frames = opened(scenes, RECIPES[recipe], is_folded, keypoints=True)
        torch.manual_seed(1)
        results.append((vd.collate([frames[5], *frames.__getitems__([30, 2, 2, 7])]), torch.rand(1)))
    (folded, following), (plain, expected) = results
    assert levels_apart(folded, plain) < 6 and following == expected


@pytest.mark.parametrize("recipe", ["with colour", "short side", "a middle"])
@pytest.mark.parametrize("kind", ["frames", "clips", "letterbox"])
def test_pixels_do_not_depend_on_how_they_are_read(scenes, recipe, kind):
    dataset = opened(scenes, RECIPES[recipe], **DATASETS[kind])

    def by_frame(**options):
        samples = [x for batch in epoch(dataset, collate_fn=list, **options) for x in batch]
        return {(x["video_id"], str(x["frame_index"]), str(x["source_matrix"])): x for x in samples}

    expected = by_frame()
    for options in ({"shuffle": "uniform"}, {"memory": 60_000}, {"shuffle": False, "batch_size": 1}):
        for name, sample in by_frame(**options).items():
            assert_same(sample, expected[name])
    for whole, collated in zip(epoch(dataset), epoch(dataset, collate_fn=lambda x: vd.collate(x)), strict=True):
        assert_same(whole, collated)


def test_threads_never_take_the_same_draw(scenes):
    def crop(index):
        return frames[index]["source_matrix"].flatten().tolist()

    frames = opened(scenes, [CROP, FLIP])
    torch.manual_seed(0)
    in_turn = list(map(crop, [0] * 120))
    torch.manual_seed(0)
    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(crop, [0] * 120)) == sorted(in_turn)


def test_held_draws_are_cut_when_their_run_is_decoded(scenes):
    loader = vd.make_loader(opened(scenes, [CROP, FLIP]), batch_size=4)
    assert len(list(loader)) == 12
    measured = loader.report()["measured"]
    assert measured["frames_decoded"] == 48 and 0 < measured["held_bytes"] <= 23 * 3 * 32 * 32


def test_with_a_cache_the_crop_starts_from_the_image(scenes, tmp_path):
    plain = epoch(opened(scenes, [CROP, FLIP], False, short_side=48))
    for options in ({"cache": tmp_path}, {"cache": tmp_path}):  # cold and warm
        folded = epoch(opened(scenes, [CROP, FLIP], short_side=48, **options))
        assert not any(levels_apart(*pair) for pair in zip(folded, plain, strict=True))


@pytest.mark.parametrize(
    "transforms",
    [
        [v2.RandomResizedCrop(32, interpolation=v2.InterpolationMode.NEAREST)],
        [v2.Resize(20, antialias=False)],
        [v2.Resize(8), v2.Resize((64, 96))],
    ],
)
def test_resampling_that_is_itself_the_effect_stays_torchvisions(scenes, transforms):
    folded, plain = (epoch(opened(scenes, transforms, x, step=6)) for x in (True, False))
    assert not any(levels_apart(*pair) for pair in zip(folded, plain, strict=True))


@pytest.mark.parametrize("short_side", [64, 40, 100])
def test_a_box_stays_on_its_object(tmp_path, short_side):
    """Brightness gives the square's place to a fraction of a pixel."""
    picture = np.zeros((128, 192, 3), np.uint8)
    picture[50:77, 81:112] = 255
    with av.open(str(tmp_path / "square.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"qp": "0"}, width=192, height=128)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")) + stream.encode())
    dataset = vd.Dataset.create(tmp_path / "dataset")
    dataset.add_labels(["car"])
    dataset.add_video(tmp_path / "square.mp4", video_id="a")
    dataset.add_annotations([box(0, (81, 50, 112, 77))], video_id="a")
    dataset.build()
    frames = opened(dataset, [v2.RandomResizedCrop(48, scale=(0.6, 1)), FLIP, UPSIDE_DOWN], short_side=short_side)
    (batch,) = epoch(frames, batch_size=40, samples_per_epoch=40)
    light, place = batch["image"][:, 1].double(), torch.arange(48) + 0.5
    centres = (
        torch.stack([light.sum(1) @ place.double(), light.sum(2) @ place.double()], 1) / light.sum((1, 2))[:, None]
    )
    assert (centres - batch["boxes"].view(-1, 2, 2).mean(1)).abs().max() < 0.5


def test_boxes_at_exactly_min_visibility_fall_as_they_do_unfolded(tmp_path):
    rows = [box(0, (x, y, x + 8, y + 4)) for x in range(0, 88, 3) for y in range(0, 60, 3)]
    dataset = make_dataset(tmp_path, {"a": rows}, frames=1)
    folded, plain = (epoch(opened(dataset, [CROP, FLIP], x), samples_per_epoch=24) for x in (True, False))
    assert max(levels_apart(*pair) for pair in zip(folded, plain, strict=True)) < 6


@pytest.mark.parametrize("batch_size", [3, 40])
def test_a_stand_in_has_the_draws_of_the_sample_that_it_replaces(tmp_path, batch_size):
    dataset = make_dataset(tmp_path, {video: [box(frame) for frame in range(8)] for video in "ab"}, frames=8)
    datasets = [opened(dataset, RECIPES["with colour"], x) for x in (True, False)]
    (tmp_path / "videos/b.mp4").write_bytes(b"gone")
    with pytest.warns(vd.VidlabelWarning):
        folded, plain = (
            epoch(x, batch_size=batch_size, shuffle=False, on_error="skip", max_skipped=1) for x in datasets
        )
    assert max(levels_apart(*pair) for pair in zip(folded, plain, strict=True)) < 6
    assert sum(batch["is_padding"].sum() for batch in folded) == 8


def test_a_replaced_transform_takes_effect(scenes):
    frames = opened(scenes, [CROP])
    assert frames[0]["image"].shape == (3, 32, 32)
    frames.transform = vd.Augment([v2.CenterCrop(20)])
    assert epoch(frames)[0]["image"].shape == (4, 3, 20, 20)


def test_later_changes_to_its_transforms_do_not_reach_an_augment(scenes):
    def made():
        crop, turn, jitter = v2.RandomResizedCrop(32), v2.RandomRotation(20), v2.ColorJitter(0.5)
        sometimes = v2.RandomApply([jitter])
        frames = opened(scenes, [v2.Compose([crop, turn]), sometimes], step=6)
        return frames, crop, turn, jitter, sometimes

    frames, crop, turn, jitter, sometimes = made()
    crop.size, turn.degrees, jitter.brightness, sometimes.p = (16, 16), [0, 0], (0.1, 0.2), 1
    for batch, expected in zip(epoch(frames), epoch(made()[0]), strict=True):
        assert_same(batch, expected)


@pytest.mark.parametrize("first", [v2.PILToTensor(), v2.ToPureTensor(), v2.ConvertImageDtype(torch.uint8)], ids=repr)
def test_a_conversion_that_does_nothing_leaves_the_crop_folded(scenes, first):
    assert_same(*(epoch(opened(scenes, [*start, CROP, FLIP], step=6))[0] for start in ([first], [])))


@pytest.mark.parametrize("recipe", ["with colour", "a middle"])
def test_the_tail_that_a_reader_leaves_undone_gives_the_same_batch(scenes, recipe):
    frames = opened(scenes, RECIPES[recipe], keypoints=True)
    delivery = frames.__getitems__(
        Request(next(iter(vd.BatchSampler(frames, batch_size=4, shuffle=True))), False, True)
    )
    assert delivery.batch["image"].dtype == torch.uint8
    assert_same(delivery.finish(delivery.batch), epoch(frames)[0])


@pytest.mark.parametrize("region", [(0, 0, 400, 300), (1, 1, 400, 300), (2, 3, 401, 299), (3, 2, 399, 301)])
def test_the_colour_of_a_large_crop_is_within_a_pixel_of_its_place(region):
    planes = np.full((480, 416), 128, np.uint8)
    planes[320:400].reshape(160, 208)[60:100, 80:120] = 200  # a blue square around (200, 160), as bright as the grey
    picture = Picture(av.VideoFrame.from_ndarray(planes, format="yuv420p"))
    blue = picture.render(region, (200, 150), is_folded=True)[2].astype(float)
    blue -= blue[0, 0]
    centre = [blue.sum(axis) @ (np.arange(size) + 0.5) / blue.sum() for axis, size in enumerate((200, 150))]
    assert centre == pytest.approx((np.array([200, 160]) - region[:2]) * (200, 150) / region[2:], abs=0.6)


def test_under_float64_as_the_default_the_draws_are_still_torchvisions(scenes):
    torch.set_default_dtype(torch.float64)
    try:
        pairs = zip(*(epoch(opened(scenes, RECIPES["with colour"], x, step=6)) for x in (True, False)), strict=True)
        assert max(levels_apart(*pair) for pair in pairs) < 6
    finally:
        torch.set_default_dtype(torch.float32)
