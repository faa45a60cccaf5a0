"""The path that an export gives can be imported as it is."""

import pytest

import vidlabel_data as vd
from tests.interchange.export.scenes import MODEL, empty, fly, scene
from tests.interchange.helpers import pick, rows_of
from vidlabel_data.interchange.export.registry import WRITERS

FORMATS = [pytest.param(name, {}, marks=[pytest.mark.h5py] * name.endswith("slp")) for name in WRITERS]


@pytest.mark.parametrize(("name", "columns"), [*FORMATS, ("mot", MODEL | {"confidence": 0.5})])
def test_plainly_and_as_a_review(tmp_path, name, columns):
    writer, videos = WRITERS[name], ("v", "fish1")  # TRex names its files like the second
    bout = {"kind": "marker", "label": "fly", "start_frame": 2, "end_frame": 4, "origin": "human"}
    row = bout if writer.sort == "markers" else fly(2, track_id=1, **columns)
    dataset = scene(tmp_path, [row | {"video_id": x} for x in videos], labels=["fly"], videos=videos)
    is_folder = not writer.suffixes or name in ("mot", "cvat_video")
    out = tmp_path / ("out" if is_folder else f"v{writer.suffixes[0]}")
    path = vd.export_labels(dataset, out, format=name, images=False, cm_per_pixel=0.5 if "_cm_" in name else None).path
    # A tracker's results of one class do not name it.
    vd.import_labels(other := empty(tmp_path / "other", *videos), path, **{"label": "fly"} if columns else {})
    keys = ("video_id", "label", "start_frame", "end_frame")
    assert pick(rows_of(other), *keys) == pick(rows_of(dataset), *keys)
    assert +vd.import_labels(dataset, path, corrects=True).corrections == {"approved": len(videos)}


def test_a_runs_folder_chooses_among_the_runs_of_its_index(tmp_path):
    dataset = scene(tmp_path, [fly(2, track_id=1), fly(5, track_id=1)], labels=["fly"])
    runs = {x: vd.export_labels(dataset, tmp_path / "out", format="mosaic_tracks", frames=[x]).path for x in (2, 5)}
    for frame, run in runs.items():
        vd.import_labels(other := empty(tmp_path / str(frame)), run)
        assert pick(rows_of(other), "start_frame") == [(frame,)]
