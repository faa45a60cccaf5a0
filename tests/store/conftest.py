import pytest

from tests.videos import write_video
from vidlabel_data.spec.view import Region, View
from vidlabel_data.store import Dataset


@pytest.fixture(scope="session")
def two_videos(tmp_path_factory):
    """96x64 videos of 30 and 20 frames."""
    folder = tmp_path_factory.mktemp("footage")
    return write_video(folder / "a.mp4", frames=30), write_video(folder / "b.mp4", frames=20, first=100)


@pytest.fixture
def ds(tmp_path, two_videos):
    """Videos a and b, two labels, and a view of a that halves a 40x20 crop. No rows."""
    dataset = Dataset.create(tmp_path / "dataset")
    with dataset.transaction() as change:
        change.add_videos(two_videos)
        change.add_labels(["car", "bus"])
        region = Region(x=11, y=7, width=40, height=20)
        change.add_view(View(view_id="lane", video_id="a", region=region, output_size=(20, 10)))
    return dataset
