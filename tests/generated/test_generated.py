"""A few dozen generated videos. `python -m tests.generated` goes through any number."""

import pytest

from tests.generated.judging import judge_recipe
from tests.generated.recipes import Part, Recipe, recipe_for
from vidlabel_data import VideoError, VideoReader


@pytest.mark.parametrize("seed", range(26))
def test_every_order_gives_the_frames_of_a_plain_decode(seed):
    recipe = recipe_for(seed)
    verdict = judge_recipe(recipe)
    assert verdict.kind in ("exact", "damaged"), f"{verdict} for {recipe}"


def test_parameter_sets_after_the_first_picture_are_not_taken_for_its_own():
    # With B-frames, x265 leaves the decoding time of a lone picture undefined.
    parts = (Part(frames=1, settings=("bframes=0",)), Part(frames=12, colours="bt709"))
    recipe = Recipe("libx265", "mkv", parts, edits=(("parameter_sets_apart", 0.1),))
    assert judge_recipe(recipe).kind == "exact"


def test_a_printed_recipe_is_the_recipe():
    recipes = [recipe_for(seed) for seed in range(200)]
    assert [eval(repr(recipe), {"Recipe": Recipe, "Part": Part}) for recipe in recipes] == recipes


def neighbour(read):
    return lambda reader, frames: read(reader, [4 if frame == 5 else frame for frame in frames])


def refusal(_):
    def refuse(reader, frames):
        raise VideoError("refused")

    return refuse


@pytest.mark.parametrize(
    ("method", "spoil", "kind"),
    [
        ("read", neighbour, "wrong"),
        ("read", refusal, "refused"),
        ("__len__", lambda length: lambda reader: length(reader) - 1, "length"),
    ],
)
def test_a_faulty_reader_is_found_out(monkeypatch, method, spoil, kind):
    monkeypatch.setattr(VideoReader, method, spoil(getattr(VideoReader, method)))
    assert judge_recipe(Recipe("libx264", "mp4", (Part(frames=8),))).kind == kind
