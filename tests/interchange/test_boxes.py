import numpy as np
import pytest

from vidlabel_data.errors import LabelFileError
from vidlabel_data.interchange import BoxPolicy

GONE = (np.nan, np.nan)
ENDS = {"head_index": 0, "tail_index": 1}


@pytest.mark.parametrize(
    ("method", "ends", "points", "expected"),
    [
        ("tight", {}, [(100, 100), (200, 150), (160, 180)], [90, 92, 120, 96]),
        ("tight", {}, [(100, 200), GONE, (300, 200)], [80, 200, 240, 0]),
        ("tight", {}, [(5, 10), (635, 400)], [0, 0, 640, 439]),
        ("tight", {}, [(700, 100), (720, 150)], [640, 95, 0, 60]),
        ("isotropic", {}, [(100, 100), (200, 150), (160, 180)], [61.581255, 61.581255, 176.837491, 156.837491]),
        ("isotropic", ENDS, [(100, 100), (160, 180), (200, 150)], [70, 70, 160, 140]),
        ("isotropic", {}, [(10, 470)], [0, 450, 30, 30]),
        ("oriented", ENDS, [(100, 100), (160, 180), (300, 120)], [57, 59, 146, 162]),
        ("oriented", ENDS, [GONE, (100, 100), (160, 180)], [70, 70, 120, 140]),
        ("oriented", ENDS, [(100, 100), (100, 100), (400, 300)], [80, 80, 340, 240]),
    ],
)
def test_boxes_are_those_that_mosaic_derives(method, ends, points, expected):
    x0, y0, x1, y1 = BoxPolicy(method=method, **ends).boxes(np.array([points], float), (640, 480))[0]
    assert [x0, y0, x1 - x0, y1 - y0] == pytest.approx(expected, abs=1e-6)


def test_oriented_needs_head_and_tail():
    with pytest.raises(LabelFileError, match="head_index"):
        BoxPolicy(method="oriented", head_index=0).boxes(np.ones((1, 2, 2)), (9, 9))
