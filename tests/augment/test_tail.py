"""The tail against torchvision's own transforms under the same seeds."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from torchvision.transforms import v2

from vidlabel_data.augment.tail import split_tail
from vidlabel_data.augment.tail.running import run
from vidlabel_data.errors import ConfigError

FLOATS = v2.ToDtype(torch.float32, scale=True)
NORMALIZE = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
JITTER = v2.ColorJitter(0.4, 0.4, 0.4, 0.5)
LEVEL = 1 / 255 / 0.224
# The transforms, and how far a value may be from torchvision's.
RECIPES = {
    "floats": ([v2.ToImage(), FLOATS, NORMALIZE, v2.ToPureTensor()], 0),
    "unscaled": ([v2.ToDtype(torch.float32), v2.Normalize([128], [64])], 0),
    "half": ([v2.ToDtype(torch.bfloat16, scale=True), NORMALIZE, v2.RandomErasing()], 0),
    "and back": ([FLOATS, v2.RandomInvert(), v2.ToDtype(torch.uint8, scale=True), v2.RandomPosterize(3)], 0),
    "brightness": ([v2.ColorJitter(brightness=0.9)], 0),
    "blends": ([v2.ColorJitter(0.4, 0.4, 0.4)], 2),
    "hue": ([v2.ColorJitter(hue=0.5)], 1),
    "jitter": ([JITTER, FLOATS, NORMALIZE], 3.01 * LEVEL),
    "jitter on floats": ([FLOATS, JITTER], 1e-5),
    "jitter on other integers": ([v2.ToDtype(torch.int16, scale=True), JITTER, v2.RandomErasing(value=7)], 0),
    "distortion": ([v2.RandomPhotometricDistort(), v2.RandomChannelPermutation()], 3),
    "grey": ([v2.RandomGrayscale(0.5), v2.RandomSolarize(100), v2.RandomInvert()], 0),
    "one channel": ([v2.Grayscale(), JITTER, v2.GaussianBlur(3), v2.RandomErasing(value="random")], 1),
    "histograms": ([v2.RandomEqualize(), v2.RandomAutocontrast()], 0),
    "blur": ([v2.GaussianBlur((9, 5))], 1),
    "blur on floats": ([FLOATS, v2.RandomApply([v2.GaussianBlur(7)])], 1e-5),
    "erasing": ([v2.RandomErasing(0.8, value=(1, 2, 3)), FLOATS, v2.RandomErasing(0.8, value="random")], 0),
    "nested": ([v2.RandomApply([JITTER, v2.RandomApply([v2.RandomInvert()])], 0.8), v2.RandomGrayscale(0.3)], 3),
}
recipes = pytest.mark.parametrize(("transforms", "tolerance"), RECIPES.values(), ids=RECIPES)
kinds = pytest.mark.parametrize("shape", [(12, 3, 23, 31), (6, 2, 3, 23, 31)], ids=["frames", "clips"])


def noise(shape):
    pixels = torch.randint(0, 256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    pixels[..., :3, :] = pixels[..., :1, :3, :]  # greys, which have no hue
    return pixels


def seeded(function, pixels):
    """Each sample's result, and the generator's next number after it."""
    results = []
    for seed, sample in enumerate(pixels):
        torch.manual_seed(seed)
        results.append((function(sample), torch.rand(1).item()))
    return [result for result, _ in results], [number for _, number in results]


def drawn(transforms, pixels):
    before, tail = split_tail(transforms)
    assert not before
    draws, next_numbers = seeded(lambda sample: tail.draw(sample.shape), pixels)
    expected, their_next_numbers = seeded(v2.Compose(transforms), pixels)
    assert next_numbers == their_next_numbers
    return *pickle.loads(pickle.dumps((tail, draws))), torch.stack(expected)


def assert_close(found, expected, tolerance):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    distance = (found.double() - expected.double()).abs()
    assert distance.max() <= tolerance
    assert (distance > 1e-4).double().mean() < 0.005


@kinds
@recipes
def test_it_equals_torchvision(transforms, tolerance, shape):
    pixels = noise(shape)
    tail, draws, expected = drawn(transforms, pixels)
    assert_close(tail.apply(pixels, draws), expected, tolerance)
    assert torch.equal(pixels, noise(shape))


@recipes
def test_the_whole_batch_kernels_of_a_gpu_equal_torchvision(transforms, tolerance):
    pixels = noise((12, 2, 3, 23, 31))
    _, draws, expected = drawn(transforms, pixels)
    values, dtype = run(pixels, draws)
    assert_close(values.to(dtype), expected, tolerance)


@recipes
def test_a_sample_does_not_depend_on_its_batch(transforms, tolerance):
    pixels = noise((6, 3, 23, 31))
    tail, draws, _ = drawn(transforms, pixels)
    alone = [tail.apply(pixels[at : at + 1], draws[at : at + 1]) for at in range(6)]
    assert torch.equal(tail.apply(pixels, draws), torch.cat(alone))


@pytest.mark.parametrize("name", ["floats", "blends", "hue", "jitter", "grey", "blur on floats", "nested", "erasing"])
def test_draws_from_seeds_are_those_from_the_generator(name):
    tail, seeds, used = split_tail(RECIPES[name][0])[1], [2**64 - 1 - 7**at for at in range(22)], np.arange(22) % 5
    expected = []
    for seed, words in zip(seeds, used.tolist(), strict=True):
        torch.manual_seed(seed)
        torch.rand(words)
        expected.append(tail.draw((3, 8, 8)))
    state = torch.get_rng_state()
    assert tail.draw_seeded(seeds, used) == (None if name == "erasing" else expected)
    assert torch.equal(state, torch.get_rng_state())


def test_long_clips_go_block_by_block_into_the_memory_given():
    pixels, memory = noise((2, 5, 3, 150, 200)), torch.empty(2, 5, 3, 150, 200)
    tail, draws, expected = drawn([JITTER, FLOATS], pixels)
    assert tail.apply(pixels, draws, lambda shape, dtype: memory) is memory
    assert_close(memory, expected, 3.01 / 255)


def test_floats_are_taken_too_and_left_as_they_were():
    pixels = noise((4, 3, 23, 31)) / 255
    tail, draws, expected = drawn([JITTER, NORMALIZE], pixels)
    assert_close(tail.apply(pixels, draws), expected, 1e-4)
    assert torch.equal(pixels, noise((4, 3, 23, 31)) / 255)


def test_nothing_is_read_back_from_the_device():
    transforms = [JITTER, v2.RandomGrayscale(0.5), v2.GaussianBlur(3), FLOATS, NORMALIZE, v2.RandomErasing()]
    tail, draws, expected = drawn(transforms, noise((12, 3, 23, 31)))
    without_values = torch.empty((12, 3, 23, 31), dtype=torch.uint8, device="meta")
    assert tail.apply(without_values, draws).shape == expected.shape


class Subclass(v2.ColorJitter):
    pass


@pytest.mark.parametrize(
    "last_before",
    [
        v2.RandomHorizontalFlip(),
        Subclass(0.1),
        v2.Lambda(abs),
        v2.GaussianNoise(),
        v2.ToDtype({"others": torch.float32}),
        v2.RandomApply([FLOATS]),
        v2.RandomApply([v2.Grayscale()]),
        v2.RandomApply([JITTER, v2.RandomRotation(5)]),
    ],
)
def test_the_tail_starts_after_what_it_cannot_run(last_before):
    before, tail = split_tail([JITTER, last_before, FLOATS, NORMALIZE])
    assert (before, tail.transforms) == ([JITTER, last_before], (FLOATS, NORMALIZE))
    assert tail and not tail.is_random
    assert not split_tail([JITTER, last_before])[1]


def test_only_a_random_tail_needs_draws():
    pixels = noise((2, 3, 8, 8))
    assert torch.equal(split_tail([FLOATS])[1].apply(pixels), FLOATS(pixels))
    with pytest.raises(ValueError, match="2 samples need as many draws"):
        split_tail([JITTER])[1].apply(pixels)


def test_mistakes_are_named():
    with pytest.raises(ConfigError, match=r"Normalize fails on torch\.uint8 .* Put ToDtype before it"):
        split_tail([NORMALIZE])[1].apply(noise((2, 3, 8, 8)))


def test_an_empty_tail_does_not_import_torchvision():
    code = "import sys, vidlabel_data.augment.tail as t; sys.exit(t.split_tail([])[1] or 'torchvision' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.cuda
@kinds
@recipes
def test_on_a_gpu_it_is_as_close_and_no_sample_depends_on_its_batch(transforms, tolerance, shape):
    pixels = noise(shape)
    tail, draws, expected = drawn(transforms, pixels)
    with torch.autocast("cuda", torch.bfloat16):  # as a training loop may have it
        found = tail.apply(pixels.cuda(), draws)
    alone = [tail.apply(pixels[at : at + 1].cuda(), draws[at : at + 1]) for at in range(len(pixels))]
    assert torch.equal(found, torch.cat(alone))
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    level = 1.01 * LEVEL if expected.is_floating_point() else 1  # a GPU rounds its sums differently
    assert ((found.cpu().double() - expected.double()).abs() > tolerance + level).double().mean() < 0.001
