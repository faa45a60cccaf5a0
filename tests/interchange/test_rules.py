"""The rules that the core applies to every format, through a small format of the tests' own."""

import json
import warnings

import numpy as np
import pytest
from PIL import Image

import vidlabel_data as vd
from tests.interchange.helpers import dataset_of, pick, rows_of, write
from vidlabel_data.interchange import registry
from vidlabel_data.interchange.format import Format
from vidlabel_data.interchange.geometry.inset import Inset
from vidlabel_data.interchange.geometry.pixel_centres import is_unshifted
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.rows import Objects, Shape
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.masks import decode_mask, encode_mask

FIELDS = Fields("objects", read="frame|label|box|points", harmless="area")
BOX = {"frame": 1, "label": "a", "box": [10, 20, 30, 40]}


def read(reading):
    found = json.loads(reading.path.read_text())
    reading.cover("v", **found.get("facts", {}))
    reading.check_fields(FIELDS, {name for item in found["objects"] for name in item})
    shapes = [
        Shape(x["frame"], reading.label(x["label"], Skeleton.named(["nose"])), 0, x["box"], x.get("points", ()))
        for x in found["objects"]
    ]
    reading.add_objects("v", Objects.of(shapes), from_pixel_centre=found.get("centred", False))
    reading.mark_inspected("v", range(4))


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setitem(registry.FORMATS, "own", Format("own", "sleap", lambda file: file.has_suffix(".own"), read))
    data = dataset_of(tmp_path, "v")

    def load(*objects, options=None, **more):
        return vd.import_labels(data, write(tmp_path / "v.own", {"objects": objects, **more}), **options or {})

    load.data = data
    return load


def test_an_unknown_field_warns_by_name_and_all_are_listed(load):
    with pytest.warns(vd.VidlabelWarning, match="its objects have 'angle', which"):
        summary = load(BOX | {"angle": 90, "area": 400})
    assert summary.fields_left_out == {"objects": ["angle", "area"]}


@pytest.mark.parametrize(("facts", "said"), [({"frame_count": 50}, "50 frames.* 100"), ({"fps": 30}, "at 30 .* 25")])
def test_another_length_or_rate_warns(load, facts, said):
    with pytest.warns(vd.VidlabelWarning, match=said):
        load(BOX, facts=facts)


def test_rounded_facts_pass(load):
    with warnings.catch_warnings(action="error"):
        assert load(BOX, facts={"frame_count": 101, "fps": 24.975, "size": [640, 480]}).rows_added == 1


@pytest.mark.parametrize(
    ("size", "options", "said"),
    [
        ((320, 240), {}, "pass --scale 2"),
        ((100, 50), {}, "--offset X,Y"),
        ((480, 640), {}, "orientation"),
        ((320, 240), {"scale": 0.5}, "scale of 0.5 .* do not explain"),
        ((100, 50), {"offset": "600,0"}, "offset of 600,0 do not explain"),
    ],
)
def test_another_size_is_refused_with_the_flag_that_explains_it(load, size, options, said):
    with pytest.raises(vd.LabelFileError, match=said):
        load(BOX, facts={"size": size}, options=options)


def test_the_half_pixel_comes_before_the_scale_and_the_offset(load):
    options = {"scale": 2, "offset": (100, 5)}
    load(BOX | {"points": [[12, 22, 2]]}, centred=True, facts={"size": [50, 50]}, options=options)
    assert pick(rows_of(load.data), "box", "keypoints", "shifted") == [([120, 45, 160, 85], [[125, 50, 2]], 0.5)]
    assert is_unshifted(load.data.annotations()).tolist() == [False]


def test_rows_without_the_mark_count_as_their_tool_does(load):
    load(BOX)
    assert is_unshifted(load.data.annotations()).tolist() == [True]


@pytest.mark.parametrize("scale", [1, 2, 3, 0.5])
def test_a_mask_moves_as_its_picture_would(scale):
    mask = (np.random.default_rng(0).random((12, 20)) < 0.4).astype(np.uint8)
    mask[:3], mask[:, :5] = 0, 0
    expected = Image.new("L", (50, 40))
    expected.paste(Image.fromarray(mask).resize((int(20 * scale), int(12 * scale)), Image.NEAREST), (7, 9))
    moved = Inset((7, 9), (scale, scale)).mask(encode_mask(mask), (50, 40))
    assert np.array_equal(decode_mask(moved), np.array(expected))


def test_a_frame_that_lost_one_of_two_objects_is_not_complete(load):
    load(BOX, {"frame": 1, "label": "b", "box": [5, 5, 5, 9]})
    assert load.data.find_view("v.labelled").windows == [(0, 0), (2, 3)]


def test_a_file_of_two_formats_is_refused_with_both_names(load, monkeypatch):
    monkeypatch.setitem(registry.FORMATS, "rival", Format("rival", "x", lambda file: file.has_suffix(".own"), read))
    with pytest.raises(vd.LabelFileError, match=r"'own', 'rival'.*--format"):
        load(BOX)
    assert load(BOX, options={"format": "own"}).rows_added == 1


@pytest.mark.parametrize("names", [("Mouse", "mouse"), ("caf\xe9", "cafe\u0301"), ("a b", "a\xa0b"), ("a b", "a_b")])
def test_labels_that_look_alike_warn(load, names):
    load.data.add_labels([names[0]])
    with pytest.warns(vd.VidlabelWarning, match="looks like"):
        load(BOX | {"label": names[1]})
