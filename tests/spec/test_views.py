import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidlabel_data.errors import DatasetError
from vidlabel_data.spec.tiles import tile_views
from vidlabel_data.spec.view import Region, View

SIDES = st.integers(1, 4000)
REGIONS = st.builds(Region, x=st.integers(0, 4000), y=st.integers(0, 4000), width=SIDES, height=SIDES)
BOXES = st.tuples(*[st.floats(-1e4, 1e4)] * 4)


def view(**fields):
    return View(view_id="v", video_id="a", **fields)


@given(REGIONS, st.none() | st.tuples(SIDES, SIDES), BOXES)
def test_boxes_round_trip_and_the_region_fills_the_view(region, size, box):
    cropped = view(region=region, output_size=size)
    assert cropped.to_source_box(cropped.to_view_box(box)) == pytest.approx(box, abs=1e-7)
    assert cropped.to_view_box(cropped.to_source_box(box)) == pytest.approx(box, abs=1e-7)
    corners = (region.x, region.y, region.x + region.width, region.y + region.height)
    assert cropped.to_view_box(corners) == pytest.approx((0, 0, *(size or (region.width, region.height))))


@given(BOXES)
def test_without_a_region_boxes_stay(box):
    assert view().to_view_box(box) == view().to_source_box(box) == box


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ('"output_size": [2, 2]', "needs a region"),
        ('"frame_range": [3, 2]', "first <= last"),
        ('"frame_ranges": []', "must not be empty"),
        ('"frame_ranges": [[0, 5], [5, 9]]', "must not overlap"),
        ('"frame_range": [0, 1], "frame_ranges": [[3, 4]]', "not both"),
        ('"region": {"x": 0, "y": 0, "widht": 2, "height": 2}', "'region.widht'. Did you mean 'width'"),
    ],
)
def test_an_invalid_file_names_the_fault(fields, message):
    with pytest.raises(DatasetError, match=f"v.json is not valid.*{message}"):
        View.from_json(f'{{"view_id": "v", "video_id": "a", {fields}}}'.encode(), "v.json")


@given(st.integers(20, 90), st.integers(20, 90), st.integers(5, 20), st.floats(0, 0.8))
def test_tiles_cover_the_region_with_the_overlap_asked(width, height, side, overlap):
    tiles = tile_views(view(region=Region(x=3, y=5, width=width, height=height)), (side, side), overlap=overlap)
    covered, wanted = np.zeros((2, 120, 120), bool)
    wanted[5 : 5 + height, 3 : 3 + width] = True
    for tile in tiles:
        covered[tile.region.y : tile.region.y + side, tile.region.x : tile.region.x + side] = True
    np.testing.assert_array_equal(covered, wanted)
    assert (side - np.diff(sorted({tile.region.x for tile in tiles})) >= overlap * side).all()
    assert len({tile.view_id for tile in tiles}) == len(tiles)


def test_a_view_made_in_python_names_the_fault():
    with pytest.raises(DatasetError, match=r"View is not valid.*'region.widht'. Did you mean 'width'"):
        View(view_id="v", video_id="a", region={"x": 0, "y": 0, "widht": 2, "height": 2})
