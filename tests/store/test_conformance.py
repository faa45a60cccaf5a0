"""Against datasets and answers made by pyvidlabel."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.store.datasets import writable_copy
from vidlabel_data.spec.masks import decode_mask
from vidlabel_data.store import Dataset


@pytest.fixture
def corpus(shared):
    return shared / "conformance"


def expected(corpus, name):
    return json.loads((corpus / "expected" / name).read_text())


@pytest.mark.parametrize("depth", ["shallow", "deep"])
def test_every_invalid_case_gives_exactly_its_codes(corpus, depth):
    cases = json.loads((corpus / "invalid/expected.json").read_text())
    found = {case: Dataset.open(corpus / "invalid" / case).validate(deep=depth == "deep") for case in cases}
    codes = {case: sorted([issue.level, issue.code] for issue in issues) for case, issues in found.items()}
    assert codes == {case: answers[depth] for case, answers in cases.items()}


def test_the_valid_dataset_has_one_warning(corpus):
    assert [issue.code for issue in Dataset.open(corpus / "dataset").validate(deep=True)] == ["box_outside_frame"]


def test_clips(corpus):
    dataset = Dataset.open(corpus / "dataset")
    for case in expected(corpus, "clips.json"):
        release = dataset.release(case["release"])
        rows = release.clip(case["video_id"], case["start"], case["end"], view_id=case["view_id"])
        assert rows["annotation_id"].to_pylist() == case["annotation_ids"]


def test_rows_given_in_view_pixels_are_stored_alike(corpus, tmp_path):
    dataset = writable_copy(corpus / "dataset", tmp_path)
    masks = np.load(corpus / "expected/view_inputs.npz")
    for case in expected(corpus, "view_inputs.json"):
        which = {"video_id": case["video_id"], "annotation_id": case["annotation_id"]}
        (original,) = dataset.annotations(**which).to_pylist()
        dataset.delete_annotations(**which, kind=original["kind"])  # not the rest of its object
        geometry = {"box": case["box"]} if case["box"] else {"mask": masks[str(case["annotation_id"])]}
        row = {k: v for k, v in original.items() if k not in ("x0", "y0", "x1", "y1", "mask", "mask_codec")}
        dataset.add_annotations([row | geometry], coords="view")
        (again,) = dataset.annotations(**which).to_pylist()
        if not case["box"]:
            np.testing.assert_array_equal(decode_mask(again.pop("mask")), decode_mask(original.pop("mask")))
        assert again == original


def test_a_rebuild_gives_the_same_release(corpus, tmp_path):
    dataset = writable_copy(corpus / "dataset", tmp_path)
    shutil.rmtree(tmp_path / "compiled")
    ids = expected(corpus, "releases.json")
    for name, options in {"all": {"row_group_size": 32}, "view": {"view_ids": ["shrunk"]}}.items():
        ours, theirs = dataset.build(**options), Dataset.open(corpus / "dataset").release(ids[name])
        assert pq.read_table(ours.table_location).equals(pq.read_table(theirs.table_location), check_metadata=True)
        assert (ours.vocab, ours.info.extra) == (theirs.vocab, theirs.info.extra)
        our_file, their_file = (pq.read_metadata(x.table_location) for x in (ours, theirs))
        assert our_file.num_row_groups == their_file.num_row_groups
        if our_file.created_by == their_file.created_by:  # the version of PyArrow is part of the bytes
            assert ours.release_id == ids[name]


def test_videos_are_found_under_a_root(corpus):
    dataset = Dataset.open(corpus / "dataset")
    found = [dataset.resolve_video_path(video_id, [corpus / "videos"]) for video_id in dataset.video_ids]
    assert found == sorted(str(path) for path in (corpus / "videos").iterdir())


def test_index_corrects_a_count_that_included_discarded_packets(corpus, tmp_path):
    dataset = writable_copy(corpus / "dataset", tmp_path)
    dataset.delete_annotations(video_id="trimmed", frames=(91, 99))
    dataset.index_videos(["trimmed"], roots=[corpus / "videos"])
    assert dataset.metadata("trimmed").frame_count == len(dataset.frame_index("trimmed").pts) == 91
    assert list(dataset.index_videos(roots=[corpus / "videos"])) == ["rot90"]
