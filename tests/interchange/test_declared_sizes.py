"""Small label files that stand for huge ones. Each is refused from its numbers alone, beside a sane twin."""

import inspect
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vidlabel_data as vd
from tests.interchange.helpers import dataset_of, rows_of, write
from tests.memory import peak_bytes
from vidlabel_data import limits

BILLIONS = 2 * 10**9


def cvat(folder, frames, task="", tracks=1):
    boxes = "".join(f'<box frame="{n}" keyframe="1" xtl="4" ytl="4" xbr="30" ybr="30"/>' for n in frames)
    track = f'<track label="a">{boxes}</track>'
    return write(folder / "a.xml", f"<annotations><meta><task>{task}</task></meta>{track * tracks}</annotations>")


def cvat_from(folder, first):
    return cvat(folder, [first, 9])


def cvat_to(folder, last):
    return cvat(folder, [0, last])


def cvat_tracks(folder, last):
    return cvat(folder, [0, last], tracks=100)


def cvat_task(folder, span):
    return cvat(folder, [0], "<start_frame>{}</start_frame><stop_frame>{}</stop_frame>".format(*span))


def cvat_empty_task(folder, last):
    return cvat(folder, [], f"<stop_frame>{last}</stop_frame>")


def sleap_analysis(folder, shape):
    import h5py

    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("tracks", shape, "f8", fillvalue=5)
    return folder / "a.h5"


def with_data_set(path, name, count):
    import h5py

    with h5py.File(path, "a") as file:
        file.create_dataset(name, (count,), "f8")
    return path


def sleap_project(folder, count):
    import sleap_io

    sleap_io.save_slp(sleap_io.Labels(), folder / "a.slp")
    return with_data_set(folder / "a.slp", "more_points", count)


def deeplabcut_hdf5(folder, count):
    import pandas

    columns = pandas.MultiIndex.from_product([["me"], ["nose"], ["x", "y"]], names=["scorer", "bodyparts", "coords"])
    pandas.DataFrame([[5.0, 6.0]], columns=columns).to_hdf(folder / "a.h5", key="poses", mode="w")
    return with_data_set(folder / "a.h5", "poses/more_values", count)


def deeplabcut_short_rows(folder, count):
    parts = "".join(f",p{n},p{n}" for n in range(count))
    return write(folder / "a.csv", f"bodyparts{parts}\ncoords{',x,y' * count}\n" + "0\n" * 100 * count)


def write_array(file, shape):
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    file.write(np.arange(10, dtype="<f8").tobytes())


def trex(folder, shape):
    with zipfile.ZipFile(folder / "a_id0.npz", "w") as archive:
        for key in ("time", "X#wcentroid", "Y#wcentroid"):
            with archive.open(f"{key}.npy", "w") as member:
                write_array(member, shape)
    return folder / "a_id0.npz"


def trex_short_columns(folder, length):
    columns = {f"pose{axis}{n}": [1.0] for axis in "XY" for n in range(100)}
    centres = {"X#wcentroid": [5.0], "Y#wcentroid": [5.0]}
    np.savez_compressed(folder / "a_id0.npz", time=np.zeros(length, np.uint8), **centres, **columns)
    return folder / "a_id0.npz"


def ultralytics(folder, count):
    row = {"frame": 0, "track_id": 1, "cls": 0, "conf": 1, "x1": 1, "y1": 1, "x2": 9, "y2": 9, "kpx0": 2, "kpy0": 2}
    table = pa.table({name: np.full(count, value, np.int8) for name, value in row.items()})
    paging = {"max_rows_per_page": 10**6} if "max_rows_per_page" in inspect.signature(pq.write_table).parameters else {}
    pq.write_table(table, folder / "a.predictions.parquet", **paging)
    return folder / "a.predictions.parquet"


def coco(folder, segmentation):
    image = {"id": 1, "file_name": "0.png"}
    annotation = {"image_id": 1, "category_id": 1, "segmentation": segmentation}
    document = {"images": [image], "categories": [{"id": 1, "name": "a"}], "annotations": [annotation]}
    return write(folder / "a.json", document)


def coco_zigzag(folder, corners):
    return coco(folder, [[value for n in range(corners) for value in (12_000 * (-1) ** n, 10 * n % 60)]])


def coco_runs(folder, counts):
    return coco(folder, {"size": [480, 640], "counts": counts})


def mot(folder, track):
    return write(folder / "a.txt", f"1,{track},4,4,20,20,1\n")


def case(make, sane, absurd, message, *marks):
    return pytest.param(make, sane, absurd, message, marks=marks, id=make.__name__)


@pytest.mark.filterwarnings("ignore::vidlabel_data.VidlabelWarning")
@pytest.mark.parametrize(
    ("make", "sane", "absurd", "message"),
    [
        case(cvat_from, 0, -BILLIONS, "at frame -2000000000"),
        case(cvat_to, 9, BILLIONS, "limit of 50,000,000 rows"),
        case(cvat_tracks, 2, 10**6, "limit of 50,000,000 rows"),
        case(cvat_task, (0, 9), (-BILLIONS, 9), "at frame -2000000000"),
        case(cvat_task, (0, 9), (0, BILLIONS), "limit of 50,000,000 rows"),
        case(cvat_empty_task, 9, BILLIONS, "limit of 50,000,000 frames"),
        case(sleap_analysis, (1, 2, 3, 9), (1, 2, 3, BILLIONS), "declares arrays of 89.4 GiB", pytest.mark.h5py),
        case(sleap_analysis, (1, 2, 3, 9), (1000, 2, 0, BILLIONS), "declares arrays", pytest.mark.h5py),
        case(sleap_project, 9, BILLIONS, "declares arrays", pytest.mark.h5py),
        case(deeplabcut_hdf5, 9, BILLIONS, "declares arrays", pytest.mark.h5py),
        case(deeplabcut_short_rows, 1, 2000, "declares arrays"),
        case(trex, (10,), (10**12,), "declares arrays"),
        case(trex, (10,), (10**12, 0), "declares arrays"),
        case(trex_short_columns, 3, 10**6, "declares arrays"),
        case(ultralytics, 1, 10**6, "declares arrays"),
        case(coco_zigzag, 6, 2000, "limit of 4,000,000 pixels"),
        case(coco_runs, [0, 640 * 480], "o" * 100_000, "does not end"),
        case(mot, 1, 1e30, "must be at most 2,147,483,647"),
    ],
)
def test_a_file_is_refused_before_it_is_unpacked(tmp_path, make, sane, absurd, message):
    dataset = dataset_of(tmp_path, v=0)  # of unknown length
    vd.import_labels(dataset, make(tmp_path, sane), video="v", cm_per_pixel=1, dry_run=True)
    path = make(tmp_path, absurd)

    def refuse():
        with pytest.raises(vd.LabelFileError, match=message):
            vd.import_labels(dataset, path, video="v", cm_per_pixel=1)

    assert peak_bytes(refuse) < 20 * 2**20


def test_a_pickled_array_is_measured_too(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        write_array(file, (10**12,))
    with pytest.raises(vd.LabelFileError, match="declares arrays"):
        vd.import_labels(dataset_of(tmp_path, "v"), tmp_path / "a.npy", allow_pickle=True)


@pytest.mark.h5py
def test_a_large_array_that_is_nearly_empty_is_read_if_it_fits(tmp_path, monkeypatch):
    import h5py

    points = np.full((100, 2, 50, 900), np.nan, np.float32)
    points[7, :, :, 800] = 50
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("tracks", data=points, chunks=(10, 2, 50, 900), compression="gzip", compression_opts=9)
    vd.import_labels(dataset := dataset_of(tmp_path, v=900), tmp_path / "a.h5", video="v")
    assert [(row["start_frame"], row["track_id"]) for row in rows_of(dataset)] == [(800, 7)]
    monkeypatch.setattr(limits, "total_memory", lambda: 2**20)
    with pytest.raises(vd.LabelFileError, match=r"this machine has 1\.0 MiB"):
        vd.import_labels(dataset, tmp_path / "a.h5", video="v")


def test_a_mask_is_not_drawn_on_a_gigantic_picture(tmp_path):
    with pytest.raises(vd.LabelFileError, match="limit of 134,217,728 pixels"):
        vd.import_labels(dataset_of(tmp_path, "v", size=(200_000, 200_000)), coco_zigzag(tmp_path, 6), video="v")


def test_a_mosaic_manifest_is_measured_like_a_config(tmp_path):
    write(tmp_path / "project/dataset.yaml", "roots: &all {<<: *all}")
    with pytest.raises(vd.LabelFileError, match="holds itself"):
        vd.import_labels(dataset_of(tmp_path, "v"), tmp_path / "project")
