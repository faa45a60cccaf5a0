"""The converters that pass through a track table, and mosaic's own tables."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from vidlabel_data.errors import LabelFileError, VidlabelWarning
from vidlabel_data.interchange import import_labels
from vidlabel_data.interchange.mosaic.track_tables import CORE, SCHEMAS
from vidlabel_data.interchange.registry import FORMATS
from vidlabel_data.spec.keypoints import Skeleton, track_names

# DeepLabCut, SLEAP and TRex count from the first pixel's centre, so their points gain half a pixel.
DLC = """scorer,m,m,m,m,m,m,m,m,m
bodyparts,nose,nose,nose,earL,earL,earL,earR,earR,earR
coords,x,y,likelihood,x,y,likelihood,x,y,likelihood
0,99.5,99.5,1,199.5,149.5,0.5,159.5,179.5,0.75
1,,,,,,,,,
2,99.5,199.5,1,0,0,0,299.5,199.5,1
3,50,59.5,1,,,,NaN,9,1
"""


@pytest.fixture
def dataset(tmp_path):
    return dataset_of(tmp_path, "a", "b")


def test_each_converter_declares_its_schema():
    assert {name: format.schema for name, format in FORMATS.items() if format.schema} == {
        **dict.fromkeys(["deeplabcut", "sleap_analysis_h5", "ultralytics_tracks"], "mosaic_v1"),
        **dict.fromkeys(["calms21_npy", "calms21_json"], "mosaic_v1"),
        **{"trex_npz": "trex_v2", "trex_npz_scaled": "trex_v2", "trex_npz_cm": "mosaic_cm_v1"},
    }


def test_schemas_require_and_forbid_columns():
    columns = [*CORE, "X", "Y", "SPEED"]
    SCHEMAS["trex_v2"].validate(columns, "t", strict=True)
    with pytest.raises(LabelFileError, match="forbids the columns 'SPEED'"):
        SCHEMAS["mosaic_v1"].validate(columns, "t")
    with pytest.raises(LabelFileError, match=r"requires the columns 'poseX\*', 'poseY\*'"):
        SCHEMAS["trex_v1"].validate(columns, "t", strict=True)
    with pytest.warns(VidlabelWarning, match="requires the columns 'frame'"):
        SCHEMAS["mosaic_cm_v1"].validate(columns[1:], "t")


def test_deeplabcut_points_lines_and_gaps(tmp_path, dataset):
    summary = import_labels(dataset, write(tmp_path / "aDLC_resnet50_x.csv", DLC), box_size=10)
    assert pick(rows_of(dataset), "start_frame", "box", "keypoints", "scores", "confidence") == [
        (0, [90, 92, 210, 188], [[100, 100, 2], [200, 150, 2], [160, 180, 2]], [1, 0.5, 0.75], 0.75),
        (2, [80, 195, 320, 205], [[100, 200, 2], [0, 0, 0], [300, 200, 2]], [1, 0, 1], 1),
        (3, [45.5, 55, 55.5, 65], [[50.5, 60, 2], [0, 0, 0], [0, 0, 0]], [1, 0, 0], 1),
    ]
    assert summary.left_out == {"no position": 1} and "10 px" in str(summary)
    assert Skeleton.of(dataset.vocab.labels[0]) == Skeleton(("nose", "earL", "earR"), (), ((1, 2),))


def test_min_score_and_policy_shape_the_box(tmp_path, dataset):
    import_labels(dataset, write(tmp_path / "a.csv", DLC), min_score=0.6, box_policy={"margin": 0})
    assert rows_of(dataset)[0]["box"] == [100, 100, 160, 180]


def test_a_label_has_one_list_of_keypoints(tmp_path, dataset):
    dataset.add_labels(["animal"])
    import_labels(dataset, write(tmp_path / "a.csv", DLC))
    with pytest.raises(LabelFileError, match=r"'snout'.*'nose'.*--rename animal=NEW"):
        import_labels(dataset, write(tmp_path / "b.csv", DLC.replace("nose", "snout")))


def test_deeplabcut_rows_that_were_cut_out_do_not_shift_the_rest(tmp_path, dataset):
    import_labels(dataset, write(tmp_path / "a.csv", DLC.replace("1,,,,,,,,,\n", "")))
    assert [row["start_frame"] for row in rows_of(dataset)] == [0, 2, 3]


def test_collected_data_takes_frames_and_videos_from_image_paths(tmp_path, dataset):
    text = "scorer,,,k,k,k,k\nindividuals,,,Bo,Bo,single,single\nbodyparts,,,nose,nose,corner,corner\n"
    text += "coords,,,x,y,x,y\nlabeled-data,a,img042.png,50,50,90,90\nlabeled-data,b,img007.png,60,60,,\n"
    import_labels(dataset, write(tmp_path / "CollectedData_k.csv", text), label="rat")
    assert pick(rows_of(dataset), "video_id", "start_frame", "label", "name") == [
        ("a", 42, "rat", "Bo"),
        ("a", 42, "landmarks", "single"),
        ("b", 7, "rat", "Bo"),
    ]


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.makedirs, (self.path, 0o777, True)


@pytest.mark.parametrize("storage", ["fixed", "table"])
@pytest.mark.h5py
def test_deeplabcut_hdf5_equals_its_csv_and_runs_no_pickle_unasked(tmp_path, dataset, storage):
    import_labels(dataset, write(tmp_path / "a.csv", DLC))
    table = pd.read_csv(tmp_path / "a.csv", header=[0, 1, 2], index_col=0)
    table.to_hdf(path := tmp_path / "a.h5", key="df_with_missing", format=storage)
    assert import_labels(dataset, path).left_out["already imported"] == 3
    code = MakesFolder(tmp_path / "ran")
    for note in (code, np.bytes_(pickle.dumps(code, protocol=4))):  # the second has NULs in it
        table.to_hdf(path, key="df_with_missing", format=storage, mode="w")
        with pd.HDFStore(path) as store:
            store.get_node("df_with_missing")._v_attrs.note = note
        with pytest.raises(LabelFileError, match="--allow-pickle"):
            import_labels(dataset, path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("dims", [None, '["Frames", "tracks", "node", "coords"]'])
@pytest.mark.h5py
def test_sleap_analysis_axes(tmp_path, dataset, dims):
    import h5py

    points = np.full((4, 3, 2, 2), np.nan)  # frame, track, node, xy
    points[1, 2] = [[99.5, 109.5], [119.5, 129.5]]
    with h5py.File(tmp_path / "project.000.analysis.h5", "w") as file:
        file["tracks"] = points if dims else points.transpose(1, 3, 2, 0)
        file["tracks"].attrs.update({"dims": dims} if dims else {})
        file.update(node_names=[b"head", b"tail"], track_names=[b"x", b"y", b"z"], video_path="D:\\films\\b.avi")
    import_labels(dataset, tmp_path / "project.000.analysis.h5")
    assert pick(rows_of(dataset), "video_id", "start_frame", "track_id", "name", "keypoints", "box") == [
        ("b", 1, 2, "z", [[100, 110, 2], [120, 130, 2]], [80, 90, 140, 150])
    ]


@pytest.mark.h5py
def test_sleap_project_prefers_corrections_and_keeps_negatives(tmp_path, dataset):
    import sleap_io as sio

    skeleton, tracks = sio.Skeleton(["head", "tail"], [(0, 1)], name="fly"), [sio.Track("m"), sio.Track("f")]
    videos = [sio.Video(f"/gone/{name}.mp4", open_backend=False) for name in "ab"]
    points = np.array([[99.5, 99.5], [np.nan, np.nan]])
    predicted = [sio.PredictedInstance.from_numpy(points + 9, skeleton, np.ones(2) / 2, track=t) for t in tracks]
    corrected = sio.Instance.from_numpy(points, skeleton, track=tracks[0])
    frames = [
        sio.LabeledFrame(videos[0], 5, [*predicted, corrected]),
        sio.LabeledFrame(videos[1], 7, [], is_negative=True),
    ]
    sio.save_slp(sio.Labels(frames, videos, [skeleton], tracks), str(tmp_path / "project.slp"))
    summary = import_labels(dataset, tmp_path / "project.slp")
    assert pick(rows_of(dataset), "label", "start_frame", "origin", "keypoints", "confidence") == [
        ("fly", 5, "human", [[100, 100, 2], [0, 0, 0]], None),
        ("fly", 5, "model", [[109, 109, 2], [0, 0, 0]], 0.5),
    ]
    assert track_names(dataset.annotations()) == {"a": {0: "m", 1: "f"}}
    assert (summary.left_out.total(), dataset.views()["b.labelled"].windows) == (1, [(7, 7)])


@pytest.mark.parametrize(("x", "keypoints"), [(20, None), (12, [[12, 30, 2]])])
def test_ultralytics_keeps_its_boxes_and_drops_a_made_up_keypoint(tmp_path, dataset, x, keypoints):
    row = {"x1": 10, "y1": 20, "x2": 30, "y2": 40, "conf": 0.5, "cls": 2, "kpx0": x, "kpy0": 30, "kpp0": 0.5}
    rows = [row | {"frame": 3, "track_id": 17}, row | {"frame": 8, "track_id": 4}]
    pd.DataFrame(rows).to_parquet(tmp_path / "a.predictions.parquet")
    import_labels(dataset, tmp_path / "a.predictions.parquet", rename={"class_2": "car"})
    assert pick(rows_of(dataset), "start_frame", "track_id", "name", "label", "box", "confidence", "keypoints") == [
        (3, 1, "17", "car", [10, 20, 30, 40], 0.5, keypoints),
        (8, 0, "4", "car", [10, 20, 30, 40], 0.5, keypoints),
    ]


@pytest.mark.parametrize("suffix", [".json", ".npy"])
def test_calms21_gives_tracks_and_bouts(tmp_path, dataset, suffix):
    keypoints = 100 + np.arange(4 * 2 * 2 * 7.0).reshape(4, 2, 2, 7)
    record = {"keypoints": keypoints.tolist(), "annotations": [3, 3, 0, 3]}
    content, path = {"annotator-id_0": {"task1/train/a": record, "task1/train/c": record}}, tmp_path / f"x{suffix}"
    if suffix == ".npy":
        np.save(path, content)
        with pytest.raises(LabelFileError, match="--allow-pickle"):
            import_labels(dataset, path)
    else:
        write(path, content)
    with pytest.raises(LabelFileError, match="matches 'task1__train__c'"):
        import_labels(dataset, path, allow_pickle=True)
    summary = import_labels(dataset, path, video="a", allow_pickle=True)
    assert (summary.added, summary.left_out) == ({"box": 8, "marker": 3}, {"of another video": 8})
    assert pick(rows_of(dataset, kind="marker"), "label", "start_frame", "end_frame") == [
        ("other", 0, 1),
        ("attack", 2, 2),
        ("other", 3, 3),
    ]
    last = rows_of(dataset, kind="box")[-1]
    assert (last["name"], last["keypoints"][2]) == ("intruder", [*keypoints[3, 1, :, 2], 2])


def trex_file(tmp_path, **facts):
    centres = {"X#wcentroid": [50, np.inf], "Y#wcentroid": [25, np.inf], "X": [1, 1], "Y": [1, 1]}
    np.savez(tmp_path / "a_fish3.npz", frame=[7.0, 8.0], **centres, **facts)
    np.savez(tmp_path / "a_vi_probs.npz", probs=[1])
    return tmp_path / "a_fish3.npz"


@pytest.mark.parametrize(
    ("facts", "options", "format"),
    [
        ({"cm_per_pixel": [0.5]}, {}, "trex_npz"),
        ({}, {"cm_per_pixel": 0.5}, "trex_npz_scaled"),
        ({}, {"cm_per_pixel": 0.5, "format": "trex_npz_cm"}, "trex_npz_cm"),
    ],
)
def test_trex_centimetres_become_pixels(tmp_path, dataset, facts, options, format):
    summary = import_labels(dataset, trex_file(tmp_path, **facts).parent, **options)
    assert list(summary.formats.values()) == [format]
    assert pick(rows_of(dataset), "start_frame", "track_id", "box") == [(7, 3, [84.5, 34.5, 116.5, 66.5])]
    assert import_labels(dataset, tmp_path.glob("*.npz"), **options).left_out["already imported"] == 1


@pytest.mark.parametrize(
    ("facts", "options", "cause"),
    [
        ({}, {}, "records no scale"),
        ({}, {"format": "trex_npz_cm"}, "records no scale"),
        ({"cm_per_pixel": [0.0]}, {}, "must be above 0"),
        ({"cm_per_pixel": [0.5]}, {"cm_per_pixel": 0.4}, "0.5, but --cm-per-pixel is 0.4"),
        ({"cm_per_pixel": [0.5], "video_size": [320, 240]}, {}, "320x240, but the video 'a' is 640x480"),
    ],
)
def test_trex_refusals(tmp_path, dataset, facts, options, cause):
    with pytest.raises(LabelFileError, match=cause):
        import_labels(dataset, trex_file(tmp_path, **facts), **options)


def mosaic_dataset(folder, entries, tracks="tracks", **columns):
    lines = ["abs_path,run_id,group,sequence,std_format"]
    for run, sequence, schema in entries:
        (folder / tracks / run).mkdir(parents=True, exist_ok=True)
        row = {"frame": 2, "time": 0.1, "id": 0, "group": "", "sequence": sequence, "X": 100, "Y": 50}
        pd.DataFrame([row | columns]).to_parquet(folder / tracks / run / f"{sequence}.parquet")
        lines.append(f"{tracks}/{run}/{sequence}.parquet,{run},none,{sequence},{schema}")
    write(folder / tracks / "index.csv", "\n".join(lines))
    return write(folder / "dataset.yaml", f"roots: {{tracks: {tracks}}}").parent


@pytest.mark.parametrize("given", ["", "moved/t/index.csv", "moved/t/r1/a.parquet"])
def test_mosaic_tables_take_their_schema_from_the_index(tmp_path, dataset, given):
    path = mosaic_dataset(tmp_path / "m", [("r1", "a", "mosaic_cm_v1")], "moved/t") / given
    with pytest.raises(LabelFileError, match="centimetres"):
        import_labels(dataset, path)
    import_labels(dataset, path, cm_per_pixel=0.5)
    assert pick(rows_of(dataset), "start_frame", "box") == [(2, [184, 84, 216, 116])]


def test_a_loose_table_needs_its_schema_stated(tmp_path, dataset):
    folder = mosaic_dataset(tmp_path / "m", [("r1", "a", "mosaic_v1")])
    path = (folder / "tracks/r1/a.parquet").rename(tmp_path / "a.parquet")
    with pytest.raises(LabelFileError, match="--schema"):
        import_labels(dataset, path)
    assert import_labels(dataset, path, track_schema="trex_v2").rows_added == 1


def test_legacy_tables_give_keypoints_in_number_order_and_no_centres(tmp_path, dataset):
    poses = {"poseX10": 30, "poseY10": 40, "poseX2": 10, "poseY2": 20, "poseX3": 5}
    with pytest.warns(VidlabelWarning, match="usually has"):
        import_labels(dataset, mosaic_dataset(tmp_path / "m", [("r1", "a", "")], **poses))
    assert rows_of(dataset)[0]["keypoints"] == [[10, 20, 2], [30, 40, 2]]


def test_runs_must_be_chosen_and_families_not_mixed(tmp_path, dataset):
    entries = [("r1", "a", "mosaic_v1"), ("r1", "b", "trex_v2"), ("r2", "a", "mosaic_v1"), ("r2", "b", "mosaic_cm_v1")]
    folder = mosaic_dataset(tmp_path / "m", entries)
    with pytest.raises(LabelFileError, match="--run"):
        import_labels(dataset, folder)
    with pytest.raises(LabelFileError, match="different families"):
        import_labels(dataset, folder, run="r2", cm_per_pixel=1)
    assert import_labels(dataset, folder, run="r1").track_schemas == ["mosaic_v1", "trex_v2"]


def test_a_blank_in_deeplabcuts_index_does_not_renumber_the_frames(tmp_path, dataset):
    path = write(tmp_path / "a.csv", "scorer,s,s\nbodyparts,n,n\ncoords,x,y\n10,50,50\n11,50,50\n,50,50\n")
    with pytest.raises(LabelFileError, match="data row 3 has no number"):
        import_labels(dataset, path)
