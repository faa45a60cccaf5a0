"""Importing, exporting and tiling keep the first release's names and defaults."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

import vidlabel_data as vd
from tests.released.stored_files import DATASET, assert_holds, recorded

FORMATS = [
    *("boris_aggregated_csv", "boris_pandas_pickle", "calms21_json", "calms21_npy", "class_folders", "class_list"),
    *("coco", "cvat_video", "deeplabcut", "mosaic-pose-annotations", "mosaic_tracks", "mot", "sleap_analysis_h5"),
    *("sleap_slp", "trex_npz", "trex_npz_cm", "trex_npz_scaled", "ultralytics_tracks"),
]
COLUMNS = ["start_frame", "kind", "label", "track_id", "x0", "y0", "x1", "y1", "origin", "tool", "author", "status"]
DEFAULTS = {
    **{"replace": False, "dry_run": False, "allow_pickle": False, "rename": {}, "frame_offset": 0, "origin": None},
    **{"author": None, "status": "unreviewed", "box_policy": None, "box_size": 32, "min_score": None, "label": None},
    **{"root": None, "subjects": {}, "cm_per_pixel": None, "track_schema": None, "strict_schema": False},
    **{"run": None, "revision": None},
}


def new_dataset(folder):
    dataset = vd.Dataset.create(folder / "dataset")
    dataset.add_video(shutil.copy(DATASET / "footage" / "ann_1.mp4", folder))
    return dataset


def imported(folder, **options):
    """A track of bare centres, whose boxes come from the defaults."""
    dataset, path = new_dataset(folder), folder / "ann_1_id3.npz"
    centres = {"X#wcentroid": [20.0, 22.0], "Y#wcentroid": [16.0, 18.0]}
    np.savez(path, frame=[4, 5], cm_per_pixel=[1.0], **centres)
    summary = vd.import_labels(dataset, path, **options)
    facts = vars(summary) | {"formats": list(summary.formats.values()), "rows_added": summary.rows_added, "notes": []}
    return {"summary": facts, "rows": dataset.annotations().select(COLUMNS).to_pylist()}


def exported(folder):
    dataset = shutil.copytree(DATASET, folder / "stored")  # an export is recorded in its dataset
    summary = vd.export_labels(dataset, folder / "out.json", format="coco", videos=["bob_1"], images=False)
    return vars(summary) | {"path": summary.path.name, "left_out": summary.left_out.total()}


def tiles():
    whole = vd.View(view_id="road", video_id="ann_1", region=vd.Region(x=1, y=2, width=47, height=29))
    return {tile.view_id: [tile.region.x, tile.region.y] for tile in vd.tile_views(whole, (16, 15))}


def record():
    with tempfile.TemporaryDirectory() as folder:
        return {"imported": imported(Path(folder)), "exported": exported(Path(folder)), "tiles": tiles()}


@pytest.mark.filterwarnings("ignore::vidlabel_data.VidlabelWarning")
@pytest.mark.parametrize("options", [{}, DEFAULTS], ids=["left out", "given"])
def test_import_options_keep_their_names_and_defaults(options, tmp_path):
    released = recorded("labels")["imported"]
    # One correction: TRex counts from the first pixel's centre, and that release copied its numbers.
    rows = [row | {name: row[name] + 0.5 for name in ("x0", "y0", "x1", "y1")} for row in released["rows"]]
    assert_holds(imported(tmp_path, **options), released | {"rows": rows})


def test_formats_keep_their_names(tmp_path):
    """A name that is nearly right is answered with the right one."""
    dataset, path = vd.Dataset.create(tmp_path / "dataset"), tmp_path / "labels"
    path.touch()
    for name in FORMATS:
        with pytest.raises(vd.LabelFileError, match=f"'{name}'"):
            vd.import_labels(dataset, path, format=f"{name}?")


def test_an_export_reports_as_released(tmp_path):
    """But for the video's 8 masks, which were left out then. One of them is alone in its frame."""
    then = recorded("labels")["exported"]
    gained = {"frames": then["frames"] + 1, "objects": then["objects"] + 8, "left_out": then["left_out"] - 8}
    assert_holds(exported(tmp_path), then | gained)


def test_tiles_keep_their_ids_and_places():
    assert tiles() == recorded("labels")["tiles"]
