"""An export finds its way back to a video whose file has the name of another's."""

import pytest

import vidlabel_data as vd
from tests.picture_folders import write_pictures
from tests.videos import write_video


def sequences(dataset, folder):
    """As in MOT, where each sequence's pictures are in `img1`."""
    folders = [write_pictures(folder / name / "img1", range(2), first=at) for at, name in enumerate("ab")]
    return [dataset.add_video(path, fps=25).video_id for path in folders]


def cameras(dataset, folder):
    paths = [write_video(folder / name / "clip.mp4", frames=2, first=at) for at, name in enumerate("ab")]
    return [video.video_id for video in dataset.add_videos(paths)]


@pytest.mark.parametrize("footage", [sequences, cameras])
@pytest.mark.parametrize("suffix", ["xml", "json", "csv"])
def test_each_video_gets_its_own_review(footage, suffix, tmp_path):
    dataset = vd.Dataset.create(tmp_path / "dataset")
    video_ids = footage(dataset, tmp_path)
    dataset.add_labels(["car"])
    row = {"label": "car", "start_frame": 0, "origin": "model"} | ({} if suffix == "csv" else {"box": (8, 8, 30, 30)})
    dataset.add_annotations([row | {"video_id": video_id} for video_id in video_ids])
    for done, video_id in enumerate(video_ids, 1):
        sent = vd.export_labels(dataset, tmp_path / "out" / f"review-{done}.{suffix}", videos=[video_id])
        vd.import_labels(dataset, sent.path, corrects=True)
        assert set(dataset.annotations(status="approved")["video_id"].to_pylist()) == set(video_ids[:done])
