"""The card's planes are the software decoder's, in every order, and its RGB is within the documented levels."""

from collections import Counter
from dataclasses import replace

import av
import pytest

from tests.generated.making import make
from tests.generated.recipes import recipe_for
from tests.video.kinds import KINDS
from tests.video.nvdec.judging import judge
from tests.videos import write_video

pytestmark = pytest.mark.filterwarnings("ignore::vidlabel_data.VidlabelWarning")
HEVC = {"codec": "libx265", "size": (160, 144), "gop": 8, "bframes": 3}  # the card takes no smaller HEVC
PATHS = {
    "b_frames.mkv": "card",
    "pyramid.mp4": "card",
    "edit_list.mp4": "card",
    "resized_midway.mp4": "mixed",
    "interlaced.mp4": "cpu",
    "h264.ts": "cpu",
    "vp9_odd.webm": "cpu",
    "mjpeg.mov": "cpu",
}


def tagged(matrix, color_range):
    def prepare(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, color_range

    return {"prepare": prepare}


@pytest.mark.parametrize("name", PATHS)
def test_kinds_of_file_are_exact_on_the_path_that_they_take(any_card, made, name):
    assert judge(made(name), most_frames=26).path == PATHS[name]


@pytest.mark.parametrize(
    "options",
    [
        *[{"rotation": degrees} for degrees in (90, 180, 270)],
        *[tagged(*tags) for tags in ((1, 1), (1, 2), (6, 2), (9, 1))],
        {"size": (90, 50)},
        HEVC,
        HEVC | {"pix_fmt": "yuv420p10le"},
    ],
)
def test_rotations_colours_and_codecs_are_exact_on_the_card(any_card, tmp_path, options):
    assert judge(write_video(tmp_path / "a.mp4", frames=10, **options)).path == "card"


def test_large_crops_are_within_the_levels_too(any_card, tmp_path):
    assert judge(write_video(tmp_path / "a.mp4", frames=4, size=(512, 512))).path == "card"


def count_paths(subject, paths, **options):
    counts = Counter(judge(path, **options).path for path in paths)
    print(f"{subject}: {dict(counts)}")  # shown by `pytest -rP`
    return counts


@pytest.mark.cuda
def test_every_kind_of_file_is_exact(made):
    counts = count_paths("Kinds of file", map(made, KINDS))
    assert counts["card"] >= 12 and counts["cpu"] >= 24


@pytest.mark.cuda
def test_every_sample_is_exact(shared):
    paths = [path for path in (shared / "samples/videos").iterdir() if path.suffix != ".md"]
    assert count_paths("Samples", paths, most_frames=40)["card"] >= 8


@pytest.mark.cuda
@pytest.mark.parametrize("first", range(0, 1200, 200))
def test_generated_videos_are_exact(tmp_path, first):
    def videos():
        for seed in range(first, first + 200):
            recipe = recipe_for(seed)
            if recipe.codec not in ("libx264", "libx265") or recipe.suffix not in ("mp4", "mov", "mkv"):
                continue
            if recipe.codec == "libx265":
                parts = tuple(replace(part, size=(part.size[0] + 96, part.size[1] + 96)) for part in recipe.parts)
                recipe = replace(recipe, parts=parts)
            (folder := tmp_path / str(seed)).mkdir()
            try:
                yield make(recipe, folder)
            except av.FFmpegError:
                continue

    assert count_paths(f"Generated from seed {first}", videos())["card"] >= 10
