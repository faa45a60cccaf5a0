import pytest

from tests.datasets import box, make_dataset, marker


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    """Three videos of 60 frames in runs of 12. A car in every frame; two views of `a`."""
    rows = {
        video: [box(frame, (frame, 36, frame + 20, 56), track_id=0) for frame in range(60)] + [marker(20, 29)]
        for video in "abc"
    }
    views = [
        {"view_id": "left", "video_id": "a", "region": {"x": 0, "y": 0, "width": 48, "height": 64}},
        {"view_id": "right", "video_id": "a", "region": {"x": 48, "y": 0, "width": 48, "height": 64}},
    ]
    return make_dataset(tmp_path_factory.mktemp("street"), rows, views=views)
