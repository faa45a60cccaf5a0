"""A release keeps its labelled frames as they were, whatever is labelled later."""

import json
import warnings
from pathlib import Path

import pytest

import vidlabel_data as vd
from tests.datasets import box, make_dataset
from tests.negatives.helpers import LEFT, coco, empty, labelled, negatives, without_table
from vidlabel_data.config.text import ConfigText
from vidlabel_data.selection.pinning import pin

WHOLE = vd.Region(x=0, y=0, width=96, height=64)
VIEWS = {"views": ["*.labelled"]}


def first_round(tmp_path, has_table):
    dataset = make_dataset(tmp_path, {"v": []}, labels=["cat"], frames=8)
    vd.import_labels(dataset, coco(tmp_path / "round1.json", [0], [1]))
    return dataset, dataset.build().release_id if has_table else without_table(dataset.build())


def second_round(tmp_path, dataset):
    vd.import_labels(dataset, coco(tmp_path / "round2.json", [4, 5], [6]))
    dataset.build()


def pinned(tmp_path, dataset, release):
    (path := tmp_path / "run.yaml").write_text(f"dataset: {dataset.root}\nrelease: {release}\nviews: ['*.labelled']\n")
    pin(ConfigText(path))
    return path


@pytest.mark.parametrize("has_table", [True, False])
def test_a_later_round_is_no_part_of_a_release(tmp_path, has_table):
    dataset, release = first_round(tmp_path, has_table)
    second_round(tmp_path, dataset)
    assert (negatives(dataset, release, **VIEWS), negatives(dataset, **VIEWS)) == ([1], [1, 6])
    assert empty(vd.load_config(pinned(tmp_path, dataset, release)).dataset()) == [1]
    assert vd.export_labels(dataset, tmp_path / "out.json", release=release, images=False).frames == 2
    for tile in vd.tile_views(dataset.views()["v.labelled"].model_copy(update={"region": WHOLE}), (96, 64)):
        dataset.add_view(tile)
    assert negatives(dataset, release, views="*-r0c0") == [1]
    dataset.add_video_table(release)
    assert negatives(dataset, release, **VIEWS) == [1]


@pytest.mark.parametrize("has_table", [True, False])
def test_a_locked_run_outlasts_its_views_and_later_rows(tmp_path, has_table):
    dataset, release = first_round(tmp_path, has_table)
    config = pinned(tmp_path, dataset, release)
    second_round(tmp_path, dataset)
    dataset.add_annotations([box(1, LEFT, "cat", origin="model")], video_id="v")
    dataset.delete_view("v.labelled")
    with warnings.catch_warnings(action="error"):
        assert empty(vd.load_config(config).dataset()) == [1]
    if has_table:
        assert negatives(dataset, release, **VIEWS) == [1]


def test_an_old_lock_that_was_written_after_the_later_round(tmp_path):
    dataset, release = first_round(tmp_path, has_table=False)
    second_round(tmp_path, dataset)
    config = pinned(tmp_path, dataset, release)
    lock = json.loads((path := config.with_suffix(".lock")).read_text())
    by_file = {"round1.json": [[0, 1]], "round2.json": [[4, 6]]}
    lock["views"]["v.labelled"]["extra"] = {"vidlabel_data": {"labelled_by": by_file}}
    path.write_text(json.dumps(lock))
    assert empty(vd.load_config(config).dataset()) == [1, 6]
    old = vd.load_config(config).loader(order_version=1)
    assert [int(batch["frame_index"]) for batch in old] == [0, 1, 4, 5, 6]


def test_what_cannot_be_known_is_refused(tmp_path):
    dataset = labelled(tmp_path, [box(0, LEFT, "cat")])
    release = dataset.build()
    dataset.mark_labelled("v", [3])
    with pytest.raises(vd.ConfigError, match=r"does not hold the labelled frames of 'v\.labelled'\. Build again"):
        negatives(dataset, **VIEWS)
    without_table(release)
    Path(dataset.root, "videos/v/annotations.parquet").unlink()
    with pytest.raises(vd.DatasetError, match="kept no copy"):
        negatives(dataset, **VIEWS)


@pytest.mark.parametrize("has_table", [True, False])
@pytest.mark.parametrize(
    ("filters", "row"),
    [
        ({"origins": ["human"]}, {"origin": "model"}),
        ({"statuses": ["approved"]}, {"status": "unreviewed"}),
        ({"view_ids": [None]}, {"view_id": "all"}),
    ],
)
def test_a_filter_of_the_build_makes_no_negative(tmp_path, filters, row, has_table):
    dataset = labelled(tmp_path)
    dataset.add_view(vd.View(view_id="all", video_id="v"))
    rows = [box(0, LEFT, "cat", status="approved"), box(2, LEFT, "cat", status="approved") | row]
    dataset.add_annotations([*rows, box(3, LEFT, "cat", status="rejected")], video_id="v")
    dataset.mark_labelled("v", range(4))
    release = dataset.build(**filters)
    if not has_table:
        without_table(release)
    assert negatives(dataset, **VIEWS) == [1, 3]
    assert negatives(dataset, labels=["dog"], **VIEWS) == [0, 1, 2, 3]
