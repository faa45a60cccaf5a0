"""DeepLabCut's, TRex's and mosaic's files, with what lies around them."""

import os
import pickle
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from vidlabel_data.errors import LabelFileError, VidlabelWarning
from vidlabel_data.interchange import import_labels
from vidlabel_data.interchange.formats.poses import pieces
from vidlabel_data.interchange.geometry.pixel_centres import is_unshifted
from vidlabel_data.interchange.parsing.plain_pickle import load_plain
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.spec.keypoints import Skeleton

pytestmark = pytest.mark.filterwarnings("error:(?!.*reaches outside):vidlabel_data.VidlabelWarning")
SCORER = "DLC_resnet50_arenaMay4shuffle1_30000"
POSE = np.array([[6.0, 5.0], [14.0, 12.0], [25.0, 9.0]])
SCORED = np.column_stack([POSE, [0.9] * 3])


@pytest.fixture
def dataset(tmp_path):
    return dataset_of(tmp_path, "trial", "trial_DLCtest", size=(128, 64), frames=20)


def points(dataset):
    return np.array([row["keypoints"] for row in rows_of(dataset)])[..., :2]


def sheet(values, coords=("x", "y", "likelihood"), individuals=None, index=None):
    levels = {"scorer": [SCORER], "individuals": individuals, "bodyparts": ["snout", "neck", "tail"], "coords": coords}
    levels = {name: items for name, items in levels.items() if items}
    columns = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    return pd.DataFrame(np.reshape(values, (-1, len(columns))), index, columns)


def analysis(folder, video="trial", ending="", frames=20, **record):
    if record:
        (folder / f"{video}{SCORER}_meta.pickle").write_bytes(pickle.dumps({"data": record}))
    sheet([SCORED] * frames).to_csv(path := folder / f"{video}{SCORER}{ending}.csv")
    return path


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", [3, 5])
def test_a_pickle_gives_its_plain_data_and_runs_nothing(tmp_path, protocol):
    others = [MakesFolder(tmp_path / "ran"), np.eye(2), PurePosixPath("a"), pd.Series([1]).to_dict, {1}, Skeleton(())]
    loaded = load_plain(pickle.dumps({"others": others, "plain": [1, "a", (2.5, None)]}, protocol))
    assert loaded["plain"] == [1, "a", (2.5, None)] and not (tmp_path / "ran").exists()
    numbers = [np.int64(70), np.float32(2.5), np.bool_(True)]
    assert load_plain(pickle.dumps(numbers, protocol)) == [70, 2.5, True]


@pytest.mark.parametrize("ending", ["", "_el_filtered"])
def test_an_analysis_of_a_crop_is_moved_to_its_corner(tmp_path, dataset, ending):
    crop = list(np.array([70, 120, 20, 60]))
    path = analysis(
        tmp_path, ending=ending, cropping=True, cropping_parameters=crop, config=MakesFolder(tmp_path / "x")
    )
    with pytest.raises(LabelFileError, match="--offset 35,10"):
        import_labels(dataset, path, scale=0.5)
    import_labels(dataset, path)
    assert np.allclose(points(dataset), POSE + np.array([70.5, 20.5])) and not (tmp_path / "x").exists()


def test_an_analysis_of_a_smaller_copy_needs_its_scale(tmp_path, dataset):
    path = analysis(tmp_path, cropping=False, cropping_parameters=[0, 64, 0, 32], nframes=20, fps=25.0)
    with pytest.raises(LabelFileError, match=r"64x32.*--scale 2"):
        import_labels(dataset, path)
    import_labels(dataset, path, scale=2)
    assert np.allclose(points(dataset), (POSE + 0.5) * 2)


def test_an_analysis_of_another_length_or_with_a_damaged_record_warns(tmp_path, dataset):
    with pytest.warns(VidlabelWarning, match="video of 9 frames"):
        import_labels(dataset, analysis(tmp_path, frames=9), dry_run=True)
    write(tmp_path / f"trial{SCORER}_meta.pickle", "")
    with pytest.warns(VidlabelWarning, match="a crop would go unseen"):
        import_labels(dataset, analysis(tmp_path))


def test_the_video_is_the_name_before_the_scorer(tmp_path, dataset):
    assert import_labels(dataset, analysis(tmp_path, "trial_DLCtest")).videos == ["trial_DLCtest"]


def collected(root, folder="trial", name="img07.png", size=None):
    write(root / "config.yaml", "video_sets:\n  C:\\films\\trial.mp4:\n    crop: 70, 120, 20, 60\n")
    (images := root / "labeled-data" / folder).mkdir(parents=True)
    if size:
        Image.new("RGB", size).save(images / name)
    index = pd.MultiIndex.from_tuples([("labeled-data", folder, name)])
    sheet(POSE, ("x", "y"), index=index).to_csv(path := images / "CollectedData_lab.csv")
    return path


@pytest.mark.parametrize(("size", "corner"), [((128, 64), (0, 0)), ((50, 40), (70, 20))])
def test_the_images_size_tells_whether_the_configured_crop_was_used(tmp_path, dataset, size, corner):
    import_labels(dataset, collected(tmp_path, size=size))
    assert np.allclose(points(dataset), POSE + corner + 0.5) and rows_of(dataset)[0]["start_frame"] == 7


def test_a_crop_that_cannot_be_checked_warns(tmp_path, dataset):
    with pytest.warns(VidlabelWarning, match="--offset 70,20"):
        import_labels(dataset, collected(tmp_path))


@pytest.mark.parametrize(
    ("image", "cause"), [({"size": (40, 40)}, "40x40"), ({"name": "img0012c1.png"}, "random crops")]
)
def test_images_that_cannot_be_placed_are_refused(tmp_path, dataset, image, cause):
    with pytest.raises(LabelFileError, match=cause):
        import_labels(dataset, collected(tmp_path, **image))


def test_images_without_their_video_become_stills(tmp_path, dataset):
    summary = import_labels(dataset, collected(tmp_path, "gone", size=(50, 40)))
    assert pick(rows_of(dataset), "video_id", "start_frame") == [(*summary.videos_added, 0)]
    assert np.allclose(points(dataset), POSE + 0.5)


def test_images_whose_folder_is_the_video_go_by_their_place_in_it(tmp_path, dataset):
    path = collected(tmp_path, "walk", size=(48, 32))
    Image.new("RGB", (48, 32)).save(path.with_name("img06.png"))
    dataset.add_video(path.parent, fps=10)
    import_labels(dataset, path)
    assert pick(rows_of(dataset), "video_id", "start_frame") == [("walk", 1)]


def test_coordinates_other_than_x_and_y(tmp_path, dataset):
    sheet(SCORED, ("x", "y", "z")).to_csv(path := tmp_path / "trial.csv")
    with pytest.raises(LabelFileError, match="triangulated"):
        import_labels(dataset, path)
    sheet(SCORED, ("x", "y", "angle")).to_csv(path)
    with pytest.warns(VidlabelWarning, match="'angle'"):
        import_labels(dataset, path, dry_run=True)
    sheet([SCORED, np.full((3, 3), -1)], individuals=["here", "absent"]).to_csv(path)
    assert import_labels(dataset, path, box_policy="isotropic").left_out == {"no position": 1}


def trex(path, centres, **more):
    x, y = np.array(centres, np.float32).T / 2
    np.savez(path, cm_per_pixel=[0.5], video_size=[128, 64], **{"X#wcentroid": x, "Y#wcentroid": y}, **more)
    return path


def test_a_trex_folder_has_other_exports_too(tmp_path, dataset):
    (folder := tmp_path / "data").mkdir()
    trex(folder / "trial_id1.npz", [(40, 30)], **{"SPEED#smooth#wcentroid": [1], "frame_rate": [25]})
    for kind in ("posture", "recognition", "visual_field"):
        np.savez(folder / f"trial_{kind}_id1.npz", frames=[0])
    assert import_labels(dataset, folder).rows_added == 1


def test_trex_moves_the_origin_of_centres_but_not_of_keypoints(tmp_path, dataset):
    named = {"nose_X": [10, np.inf], "nose_Y": [20, np.inf], "poseX1": [30, np.inf], "poseY1": [40, np.inf]}
    path = trex(tmp_path / "trial_id0.npz", [(-44, -2), (-24, 8)], **named)
    with pytest.raises(LabelFileError, match="--offset 64,32"):
        import_labels(dataset, path)
    import_labels(dataset, path, offset=(64, 32), box_size=8)
    with_points, bare = rows_of(dataset)
    assert (with_points["keypoints"], bare["box"]) == ([[10.5, 20.5, 2], [30.5, 40.5, 2]], [36.5, 36.5, 44.5, 44.5])
    assert Skeleton.of(dataset.vocab.labels[0]).names == ("nose", "point1")


def study(root, producer, source):
    sequence = PurePosixPath(source).stem
    columns = {"frame": [3], "time": 0.1, "id": 0, "group": "", "sequence": sequence, "X": 15.0, "Y": 9.0}
    columns |= {f"pose{axis}{k}": point[at] for k, point in enumerate(POSE) for at, axis in enumerate("XY")}
    header = "abs_path,run_id,group,sequence,producer,std_format,source_abs_path"
    write(root / "tracks/index.csv", f"{header}\ntracks/t.parquet,r,,{sequence},{producer},mosaic_v1,{source}")
    pd.DataFrame(columns).to_parquet(root / "tracks/t.parquet")
    return root


@pytest.mark.parametrize(
    ("producer", "source", "shift"),
    [
        ("convert-deeplabcut", f"trial{SCORER}.h5", 0.5),
        ("convert-sleap_analysis_h5", "trial.analysis.h5", 0.5),
        ("litpose", "trial.csv", 0.5),
        ("convert-ultralytics_tracks", "trial.predictions.parquet", 0),
        ("", "trial.csv", 0),
    ],
)
def test_mosaics_tables_follow_their_producer(tmp_path, dataset, producer, source, shift):
    assert import_labels(dataset, study(tmp_path / "m", producer, source)).videos == ["trial"]
    assert np.allclose(points(dataset), POSE + shift)


def test_mosaics_table_of_labelled_images_has_lost_their_frames(tmp_path, dataset):
    with pytest.raises(LabelFileError, match=r"Import CollectedData_lab\.csv itself"):
        import_labels(dataset, study(tmp_path / "m", "convert-deeplabcut", "a/CollectedData_lab.csv"), video="trial")


def test_only_an_earlier_versions_imports_are_unshifted(tmp_path, dataset):
    import_labels(dataset, analysis(tmp_path))
    assert not is_unshifted(dataset.annotations()).any()
    imported = '{"vidlabel_data":{"source":"a#0"}}'
    rows = pa.table({"tool": ["sleap", "deeplabcut", "trex", "calms21", "sleap"], "extra": [*[imported] * 4, None]})
    assert is_unshifted(rows).tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("given", ["", "labels/behavior", "labels/behavior/index.csv"])
def test_mosaics_label_files_give_a_marker_for_each_run(tmp_path, dataset, given):
    folder, lines = tmp_path / "m/labels/behavior", ["abs_path,run_id,group,sequence,label_format"]
    events = {"ann": ([4, 2, 3, 3, 7, 3], [1, 1, 1, 1, 1, 2], [5, -1]), "no_focal_subject": ([9], [2], [-1, -1])}
    (folder / "r").mkdir(parents=True)
    for subject, (frames, labels, pair) in events.items():
        classes = {"label_ids": [0, 1, 2], "label_names": np.array(["none", "walk", "=bite"], object)}
        about = {"source_observation": "trial", "source_subject": subject, "fps": 25.0}
        pairs = [pair] * len(frames)
        np.savez(folder / f"r/{subject}.npz", frames=frames, labels=labels, individual_ids=pairs, **classes, **about)
        lines.append(f"labels/behavior/r/{subject}.npz,r,,trial__{subject},individual_pair_v1")
    write(folder / "index.csv", "\n".join(lines))
    import_labels(dataset, tmp_path / "m" / given)
    assert pick(rows_of(dataset), "label", "start_frame", "end_frame", "track_id", "subject") == [
        ("walk", 2, 4, 5, "ann"),
        ("=bite", 3, 3, 5, "ann"),
        ("walk", 7, 7, 5, "ann"),
        ("=bite", 9, 9, None, None),
    ]


def long_sheet():
    return sheet(np.random.default_rng(0).uniform(1, 60, (20, 3, 3, 3)), individuals=["a", "single", "b"])


def long_csv(folder):
    long_sheet().to_csv(folder / "trial.csv")
    return folder / "trial.csv"


def long_hdf5(storage):
    def make(folder):
        long_sheet().to_hdf(folder / "trial.h5", key="df", format=storage)
        return folder / "trial.h5"

    return pytest.param(make, marks=pytest.mark.h5py, id=storage)


def long_trex(folder):
    return trex(folder / "trial_id0.npz", np.arange(40).reshape(20, 2), poseX0=range(1, 10), poseY0=range(1, 21))


def long_parquet(folder):
    """Until its last row, its one keypoint looks made up, and it has one class and one track."""
    box, last = {"x1": 10, "y1": 20, "x2": 30, "y2": 40, "conf": 0.5}, np.arange(20) // 19
    columns = {"frame": range(20), "track_id": 9 - last, "cls": 1 - last, "kpx0": 20 + last, "kpy0": 30}
    pd.DataFrame(columns | box).to_parquet(folder / "trial.predictions.parquet")
    return folder / "trial.predictions.parquet"


@pytest.mark.parametrize("make", [long_csv, long_hdf5("fixed"), long_hdf5("table"), long_trex, long_parquet])
def test_pieces_give_the_rows_of_the_whole(tmp_path, dataset, monkeypatch, make):
    added = import_labels(dataset, path := make(tmp_path)).rows_added
    sizes, add = [], Reading.add_objects
    monkeypatch.setattr(pieces, "NUMBERS_AT_ONCE", 60)
    monkeypatch.setattr(Reading, "add_objects", lambda *a, **k: (sizes.append(len(a[2].frames)), add(*a, **k)))
    assert import_labels(dataset, path).left_out == {"already imported": added}
    assert sum(sizes) == added >= 20 and max(sizes) <= 4


def test_ultralytics_classes_can_be_named(tmp_path, dataset):
    import_labels(dataset, long_parquet(tmp_path), classes=write(tmp_path / "classes.txt", "cat\ndog\n"))
    assert [row["label"] for row in rows_of(dataset)] == ["dog"] * 19 + ["cat"]
