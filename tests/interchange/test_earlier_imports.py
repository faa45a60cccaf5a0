"""Importing a file again into a dataset that has it from a version that read it otherwise."""

import pytest

from tests.interchange.helpers import dataset_of, pick, rows_of, write
from vidlabel_data.errors import LabelFileError, VidlabelWarning
from vidlabel_data.interchange import import_labels

POINTS = [[(100.25, 110.5), (200.125, 150.75), (160, 130)], [(102.5, 111), (201, 152.375), (161, 131)]]


def sheet(path, points=POINTS):
    lines = ["scorer" + ",me" * 6, "bodyparts,a,a,b,b,c,c", "coords" + ",x,y" * 3]
    lines += [",".join(map(str, [frame, *sum(pose, ())])) for frame, pose in enumerate(points)]
    return write(path, "\n".join(lines))


def as_old(dataset, change):
    """Rewrite each row by `change(row, its part of extra)`, with a digest of the first release's length."""
    rows = rows_of(dataset)
    dataset.delete_annotations(video_id="v")
    for row in rows:
        ours = {key: row[key] for key in ("keypoints", "source") if key in row}
        ours["source"] = ours["source"].partition("#")[0] + "#0123456789"
        change(row, ours)
        kept = (
            "video_id",
            "kind",
            "label",
            "start_frame",
            "end_frame",
            "track_id",
            "x0",
            "y0",
            "x1",
            "y1",
            "tool",
            "origin",
        )
        if not row.get("ignore"):
            dataset.add_annotations([{key: row[key] for key in kept} | {"extra": {"vidlabel_data": ours}}])
    return dataset


@pytest.fixture
def old(tmp_path):
    def unshift(row, ours):
        row |= {name: row[name] - 0.5 for name in ("x0", "y0", "x1", "y1")} | {"track_id": 7}
        ours["keypoints"] = [[x, y, 2] for x, y in POINTS[row["start_frame"]]]

    dataset = dataset_of(tmp_path, "v", frames=2)
    import_labels(dataset, sheet(tmp_path / "v.csv"))
    return as_old(dataset, unshift)


@pytest.mark.parametrize("name", ["v.csv", "v.copy.csv"])
def test_rows_without_the_half_pixel_are_known_and_can_be_replaced(tmp_path, old, name):
    before = rows_of(old)
    with pytest.warns(VidlabelWarning, match="earlier version.*--replace"):
        summary = import_labels(old, sheet(tmp_path / name))
    assert (summary.left_out, rows_of(old)) == ({"already imported": 2}, before)
    assert import_labels(old, tmp_path / name, replace=True).replaced == 2
    assert [row["keypoints"][0][:2] for row in rows_of(old)] == [[100.75, 111], [103, 111.5]]


@pytest.mark.parametrize(
    "points",
    [[POINTS[0], [*POINTS[1][:2], (165, 131)]], [POINTS[0]], POINTS[::-1]],
    ids=["a point inside the box", "fewer rows", "other frames"],
)
def test_a_changed_file_is_not_taken_for_the_old_one(tmp_path, old, points):
    with pytest.raises(LabelFileError, match=r"or was read by an earlier version\. Pass"):
        import_labels(old, sheet(tmp_path / "v.csv", points))


def test_old_objects_under_another_label_are_not_doubled_in_silence(tmp_path, old):
    with pytest.warns(VidlabelWarning, match="2 rows equal ones that the video 'v' already has"):
        import_labels(old, sheet(tmp_path / "v.copy.csv"), label="mouse")


def test_a_small_change_to_a_file_that_this_version_read_is_a_conflict(tmp_path):
    dataset = dataset_of(tmp_path, "v", frames=2)
    import_labels(dataset, path := sheet(tmp_path / "v.csv"))
    with pytest.raises(LabelFileError, match=r"other content or options\. Pass"):
        import_labels(dataset, path, offset=(0.25, 0))


def test_objects_to_ignore_that_were_left_out_make_no_other_file(tmp_path):
    def truth(last_track):
        lines = ["1,1,10,10,20,20,1,1,1", "1,2,50,10,20,20,0,7,1", f"2,{last_track},11,10,20,20,1,1,1"]
        return write(tmp_path / "v/gt/gt.txt", "\n".join(lines))

    dataset = dataset_of(tmp_path, "v", frames=2)
    import_labels(dataset, truth(1))
    as_old(dataset, lambda row, ours: None)
    with pytest.warns(VidlabelWarning, match="earlier version"):
        import_labels(dataset, truth(1))
    assert pick(rows_of(dataset), "start_frame", "track_id") == [(0, 1), (1, 1)]
    with pytest.raises(LabelFileError, match="Pass --replace"):
        import_labels(dataset, truth(3))


def test_the_same_boxes_under_another_label_are_not_doubled_in_silence(tmp_path):
    dataset = dataset_of(tmp_path, "v", frames=2)
    import_labels(dataset, sheet(tmp_path / "v.csv"))
    with pytest.warns(VidlabelWarning, match="2 rows equal ones"):
        import_labels(dataset, sheet(tmp_path / "v.copy.csv"), label="mouse")


def test_a_renamed_label_comes_back_only_with_rows_and_a_warning(tmp_path):
    dataset = dataset_of(tmp_path, "v", frames=2)
    import_labels(dataset, path := sheet(tmp_path / "v.csv"), label="cat")
    dataset.rename_label("cat", "lynx")
    assert import_labels(dataset, path, label="cat").left_out == {"already imported": 2}
    assert list(dataset.vocab.names) == ["lynx"]
    with pytest.warns(VidlabelWarning, match="pass --rename cat=lynx"):
        import_labels(dataset, path, label="cat", replace=True)
    assert pick(rows_of(dataset), "label") == [("cat",), ("cat",)]
