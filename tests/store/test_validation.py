"""What the conformance cases do not cover: our own codes, the wording, and malformed input of any kind."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.store.datasets import box, edit_json
from vidlabel_data.errors import DatasetError
from vidlabel_data.limits import ROWS
from vidlabel_data.spec.table import ANNOTATION_COLUMNS
from vidlabel_data.store import parquet
from vidlabel_data.store.validation import repeats


@pytest.fixture
def ds(ds):
    ds.add_annotations([box(frame, annotation_id=frame, track_id=1) for frame in range(5)], "a")
    ds.add_annotations([box(mask=np.ones((10, 20)))], view_id="lane", coords="view")
    return ds


def codes(ds):
    return [issue.code for issue in ds.validate(deep=True)]


def store(ds, table):
    pq.write_table(table, ds.location("videos/a/annotations.parquet"))


def replaced(table, name, values):
    return table.set_column(table.column_names.index(name), name, values)


def test_a_message_names_the_video_the_count_and_some_rows(ds):
    edit_json(ds.location("videos/a/metadata.json"), frame_count=1)
    (message,) = [issue.message for issue in ds.validate() if issue.code == "frame_out_of_range"]
    assert message.startswith("video 'a' has 4 rows with an end_frame past the video's last frame, 0")
    assert message.endswith("(annotation_id=3, start_frame=3, end_frame=3) and more.")


def test_an_id_listed_twice(ds):
    edit_json(ds.location("manifest.json"), videos=["a", "b", "a"])
    assert codes(ds) == ["manifest_duplicate"]


def test_wrong_column_types_are_reported_and_mended_by_the_next_write(ds):
    table = ds.annotations()
    store(ds, replaced(table, "track_id", table["track_id"].cast(pa.float64())))
    (issue,) = ds.validate()
    assert (issue.level, issue.code) == ("error", "column_type")
    assert "track_id is double, not int32" in issue.message
    ds.add_annotations([box(9)], "a")
    assert codes(ds) == []


def test_another_column_order_warns_and_builds_the_same_release(ds):
    release_id = ds.build().release_id
    store(ds, ds.annotations().select(ANNOTATION_COLUMNS[::-1]).take([5, 4, 3, 2, 1, 0]))
    assert codes(ds) == ["column_layout"]
    assert ds.build().release_id == release_id


def test_a_further_column_is_not_dropped_by_a_write(ds):
    store(ds, ds.annotations().append_column("note", pa.array(["keep me"] * 6)))
    with pytest.raises(DatasetError, match="'note'"):
        ds.add_annotations([box(9)], "a")


@pytest.mark.parametrize("name", ANNOTATION_COLUMNS)
def test_no_column_makes_it_crash(ds, name):
    table = ds.annotations()
    not_utf8 = pa.array([b"\xff"] * 6).view(pa.string())
    for values in (pa.nulls(6), pa.array([[1]] * 6), pa.array([-1e300] * 6), pa.array([2**62] * 6), not_utf8):
        store(ds, replaced(table, name, values))
        assert codes(ds)
    for broken in (table.drop_columns([name]), table.append_column(name, table[name])):
        store(ds, broken)
        assert {"missing_column", "unknown_column"} & set(codes(ds))


def test_no_damage_to_a_table_makes_it_crash(ds):
    path, random = Path(ds.location("videos/a/annotations.parquet")), np.random.default_rng(0)
    sound, found = np.frombuffer(path.read_bytes(), np.uint8), set()
    for _ in range(100):
        damaged = sound.copy()
        damaged[random.integers(len(sound), size=3)] = random.integers(256, size=3)
        path.write_bytes(damaged.tobytes())
        found.update(codes(ds))
    assert "bad_parquet" in found


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("manifest.json", "bad_manifest"),
        ("vocab.json", "bad_vocab"),
        ("views/lane.json", "bad_view"),
        ("videos/a/metadata.json", "bad_metadata"),
        ("videos/a/frame_index.json", "bad_frame_index"),
        ("videos/a/annotations.parquet", "bad_parquet"),
    ],
)
def test_no_file_makes_it_crash(ds, name, code):
    path = Path(ds.location(name))
    for content in (b"", b"[]", b"\xff\xfe{", b"[" * 100_000):
        path.write_bytes(content)
        assert code in codes(ds)
    path.unlink()
    path.mkdir()
    assert code in codes(ds)


def test_huge_numbers_and_names_do_not_make_it_crash(ds):
    for name in ("views/lane.json", "videos/a/metadata.json", "videos/a/frame_index.json"):
        path = Path(ds.location(name))
        sound = json.loads(path.read_text())
        huge = 10**400
        shapes = {"frame_range": [0, huge], "pts": [-huge, huge], "keyframes": [huge], "width": huge}
        shapes |= {"frame_count": huge, "region": {"x": huge, "y": 0, "width": 1, "height": 1}}
        for key, value in shapes.items():
            path.write_text(json.dumps(sound | {key: value}))
            assert isinstance(ds.validate(), list)
        path.write_text(json.dumps(sound))
    edit_json(ds.location("manifest.json"), videos=["a", "b", "x" * 5000])
    assert codes(ds) == ["missing_video_dir"]


def test_too_many_rows_are_refused_before_reading(ds, monkeypatch):
    monkeypatch.setattr(parquet, "ROWS", replace(ROWS, most=6))
    with pytest.raises(DatasetError, match="7 rows, over the limit"):
        ds.add_annotations([box(9)], "a")
    monkeypatch.setattr(parquet, "ROWS", replace(ROWS, most=5))
    assert codes(ds) == ["bad_parquet"]


@pytest.mark.parametrize("in_memory", [10, 10_000])
def test_repeated_ids_are_found_in_memory_and_on_disk(monkeypatch, in_memory):
    monkeypatch.setattr(repeats, "IDS_IN_MEMORY", in_memory)
    with repeats.RepeatFinder() as finder:
        for ids in (np.arange(-50, 50), np.arange(49, 300), np.array([2**63 - 1, -50]), np.array([2**63 - 1])):
            finder.add(ids)
        assert sorted(finder.repeats()) == [-50, 49, 2**63 - 1]
