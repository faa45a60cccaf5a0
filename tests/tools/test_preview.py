"""Previews: which samples they choose, and that labels are drawn where they are."""

import numpy as np
import pytest
import torch
from PIL import Image

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker, mask
from tests.videos import decode_all
from vidlabel_data.cli import main
from vidlabel_data.tools.sheet.lettering import shortened, width_of
from vidlabel_data.tools.sheet.painter import colour_of

GROUND, PERSON = 100, "человек 人 " + "x" * 60
FLOATS = [{"ToDtype": {"dtype": "float32", "scale": True}}, {"Normalize": {"mean": [0.5] * 3, "std": [0.2] * 3}}]


def black_grey_white(number, size):
    image = np.full((size[1], size[0], 3), GROUND, np.uint8)
    image[:4], image[-4:] = 0, 255
    return image


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    """A car in each of 30 frames of `a` and `b`; a person in frame 7 of `b` alone."""
    pixels = np.zeros((64, 96), bool)
    pixels[20:50, 60:90] = True
    rows = {video: [box(frame, (8, 20, 40, 50), track_id=0) for frame in range(30)] for video in "ab"}
    rows["a"].append(marker(10, 12))
    rows["b"].append(mask(7, pixels, PERSON, keypoints=[[75, 30, 2], [66, 42, 2], [84, 42, 2]]))
    labels = ["car", vd.Skeleton.named(["nose", "left_ear", "right_ear"], [(0, 1), (0, 2)]).on(PERSON), "jump"]
    views = [
        {"view_id": name, "video_id": "b", "region": {"x": x, "y": 0, "width": 48, "height": 64}}
        for name, x in (("left", 0), ("right", 48))
    ]
    return make_dataset(
        tmp_path_factory.mktemp("yard"), rows, labels=labels, views=views, frames=30, draw=black_grey_white
    )


def frames(dataset, **options):
    return vd.FrameDataset(dataset, release="latest", **options)


def picture_in(preview):
    """The one frame on a sheet, found by its white stripe, and the factor by which it is enlarged."""
    sheet = np.asarray(preview.image).astype(int)
    white = sheet.min(axis=2) > 245
    bottom = np.flatnonzero(white.sum(axis=1) > 200)[-1] + 1
    left, right = np.flatnonzero(white[bottom - 1])[[0, -1]]
    scale = (right + 1 - left) // 96
    return sheet[bottom - 64 * scale : bottom, left : right + 1], scale


def test_an_ignored_object_is_crossed_out_in_grey(tmp_path):
    rows = [box(0, (8, 20, 40, 50)), box(0, (56, 20, 88, 50), ignore=True)]
    dataset = make_dataset(tmp_path, {"a": rows}, frames=1, draw=black_grey_white)
    picture, scale = picture_in(vd.preview(frames(dataset, ignored=True)))
    row = picture[35 * scale]
    assert row[8 * scale].tolist() == list(colour_of(0)) and row[56 * scale].tolist() == list(colour_of(-1))
    assert row[24 * scale].max() < GROUND + 5 and row[72 * scale].min() > GROUND + 40


@pytest.mark.parametrize("floats", [[], FLOATS])
@pytest.mark.parametrize("flip", [0, 1])
def test_labels_are_drawn_on_the_pixels_that_the_model_gets(yard, flip, floats):
    dataset = frames(yard, masks=True, keypoints=True, augment=[{"RandomHorizontalFlip": {"p": flip}}, *floats])
    shown = vd.preview(dataset, label="человек*")
    picture, scale = picture_in(shown)
    picture = picture[:, ::-1] if flip else picture

    def at(x, y):
        return picture[int(y * scale), int(x * scale)].tolist()

    assert shown.indices == [37] and ("float32" in shown.title) == bool(floats)
    assert at(50, 35) == at(24, 35) == pytest.approx([GROUND] * 3, abs=4)
    assert at(8, 35) == at(39.9, 35) == at(24, 49.9) == list(colour_of(0))
    assert at(87, 24) == pytest.approx(0.6 * GROUND + 0.4 * np.array(colour_of(1)), abs=4)
    assert at(75, 30) == [255, 255, 255] and at(70.5, 36) == pytest.approx(colour_of(1), abs=40)
    assert [at(66, 42), at(84, 42)] == [[0, 225, 255], [255, 70, 70]][:: -1 if flip else 1]


def test_filters_decode_only_what_is_shown(yard):
    read = []
    dataset = frames(yard, transform=lambda sample: read.append(int(sample["frame_index"])) or sample)
    assert vd.preview(dataset, label="jump").indices == sorted(read) == [10, 11, 12]
    assert vd.preview(dataset, label=["jump", PERSON], video="b").indices == [37]
    assert min(vd.preview(dataset, video="b*").indices) >= 30
    tiles = frames(yard, views="*")
    assert {tiles[index]["view_id"] for index in vd.preview(tiles, view="right").indices} == {"right"}
    assert [tiles[index]["view_id"] for index in vd.preview(tiles, label=PERSON).indices] == ["right"]


def test_a_seed_fixes_the_sheet_and_the_callers_generator_is_left_alone(yard):
    dataset = frames(yard, step=5, jitter=True, augment=[{"RandomResizedCrop": {"size": 24}}])
    state = torch.get_rng_state()
    first, again, other = (vd.preview(dataset, count=3, seed=seed)._repr_png_() for seed in (0, 0, -1))
    assert first == again != other and first.startswith(b"\x89PNG")
    assert torch.equal(state, torch.get_rng_state())


def test_clips_are_saved_with_every_frame_and_padding_is_dimmed(yard, tmp_path):
    def channels_first(sample):
        return sample | {"video": sample["video"].transpose(0, 1)}

    clips = vd.ClipDataset(yard, release="latest", length=5, stride=10, transform=channels_first)
    paths = vd.preview(clips).save_clips(tmp_path / "new")
    assert [path.name for path in paths] == ["sample-0.mp4", "sample-1.mp4"]
    video = decode_all(paths[0])
    middles = video[:, video.shape[1] // 2, video.shape[2] * 3 // 4].mean(axis=1)
    assert middles.tolist() == pytest.approx([GROUND] * 3 + [GROUND / 3] * 2, abs=6)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 3), (2000, 1500)])
def test_any_size_gives_a_sheet_that_fits_a_screen(yard, size):
    dataset = frames(yard, output_size=size, fit="stretch", masks=True, keypoints=True)
    width, height = vd.preview(dataset, count=4, label=[PERSON, "jump"]).image.size
    assert 600 < width < 1900 and 100 < height < 1400


def test_a_long_name_loses_its_middle():
    short = shortened("camera-" + "x" * 10_000 + "-0007", 150)
    assert short.startswith("camera-") and short.endswith("-0007") and 120 < width_of(short) <= 150
    assert width_of("a\n\x1b") == width_of(r"a\n\x1b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "jmp"}, "Did you mean 'jump'"),
        ({"video": "c"}, "matches no video"),
        ({"view": "left"}, "whole frames"),
        ({"label": "jump", "video": "b"}, "None of the 60 samples has label 'jump' and video 'b'"),
        ({"count": 0}, "from 1 to 200"),
        ({"split": "train"}, "only a config"),
    ],
)
def test_mistakes_are_named(yard, options, message):
    with pytest.raises(vd.ConfigError, match=message):
        vd.preview(frames(yard), **options)


def test_what_cannot_be_drawn_or_saved_is_refused(yard, tmp_path):
    for transform in (lambda x: (x["image"], x["label"]), lambda x: x | {"image": x["image"].flatten()}):
        with pytest.raises(vd.ConfigError, match="without"):
            vd.preview(frames(yard, transform=transform))
    shown = vd.preview(frames(yard), count=1)
    with pytest.raises(vd.ConfigError, match="PNG"):
        shown.save(tmp_path / "run.yaml")
    with pytest.raises(vd.ConfigError, match="single frames"):
        shown.save_clips(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_command_shows_a_configs_first_split(yard, tmp_path, capsys):
    config, sheet = tmp_path / "run.yaml", tmp_path / "out" / "sheet.png"
    splits = "{train: {videos: a}, val: {videos: b}}"
    config.write_text(f"dataset: {yard.root}\nrelease: latest\nclip: {{length: 4}}\nsplits: {splits}\n")
    with pytest.raises(SystemExit) as stop:
        main(["preview", str(config), "--label", "jump", "--count", "1", "--out", str(sheet), "--clips", str(tmp_path)])
    expected = vd.preview(config, "train", label="jump", count=1)
    assert not stop.value.code
    assert capsys.readouterr().out.splitlines() == [str(sheet), str(tmp_path / f"sample-{expected.indices[0]}.mp4")]
    assert np.array_equal(Image.open(sheet), expected.image)


@pytest.mark.parametrize("at", range(9))
def test_a_strip_shows_the_key_frame(yard, at):
    clips = vd.ClipDataset(yard, release="latest", videos="a", anchor="frame", length=9, at=at, pixels="none")
    preview = vd.preview(clips, count=1)
    below_the_legend = np.asarray(preview.image)[100:]
    assert (below_the_legend == colour_of(0)).all(axis=2).any() and "no pixels" in preview.title


def test_a_caption_is_written_above_its_clip(tmp_path):
    rows = [marker(0, 3, extra={"caption": "It jumps\ntwice."})]
    dataset = make_dataset(tmp_path, {"a": rows}, frames=4)
    (scene,) = vd.preview(frames(dataset, anchor="marker", extra="marker.caption"))._scenes
    assert scene.source == "a · It jumps twice."
