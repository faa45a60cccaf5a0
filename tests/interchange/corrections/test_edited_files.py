"""Exports as people hand them back: in part, rounded, with edited remarks or cells, or after another review."""

import csv
from xml.etree import ElementTree

import pytest

import vidlabel_data as vd
from tests.interchange.corrections import editors
from tests.interchange.corrections.editors import Bout, Thing, edit_json, predicted
from tests.interchange.corrections.test_corrections import BELOW, LEFT, PAIR, annotated, correct, export, live
from tests.interchange.helpers import files_of, pick, rows_of, write
from vidlabel_data.errors import ConfigError, LabelFileError


def test_a_part_of_a_file_that_lists_no_frames_needs_its_frames_named(tmp_path):
    dataset = predicted(tmp_path, [Thing(n, "cat", 0, LEFT) for n in range(20)], frames=20)
    path = export(dataset, tmp_path / "v.txt")
    write(path, "\n".join(path.read_text().splitlines()[:5]))
    files = files_of(dataset)
    with pytest.raises(LabelFileError, match=r"--frames 0-4.*--frames 0-19"):
        correct(dataset, path)
    assert files_of(dataset) == files
    assert correct(dataset, path, frames="0-5") == {"approved": 5, "rejected": 1}
    assert annotated(dataset) == [0, 1, 2, 3, 4, 5]
    assert (correct(dataset, path, frames=range(20)), correct(dataset, path)) == ({"rejected": 14}, {})
    with pytest.raises(ConfigError, match="needs corrects"):
        vd.import_labels(dataset, path, frames="0-5")


def test_a_review_may_be_taken_in_as_far_as_it_has_come(tmp_path):
    dataset = predicted(tmp_path, PAIR)
    export(dataset, tmp_path / "out.json")
    # As in SLEAP, frame 1 left the file with its last object.
    path = editors.coco([*PAIR[:2], *PAIR[4:], Thing(6, "cat", 0, LEFT)], tmp_path / "back", [0, 2, 3, 6])
    assert correct(dataset, path, frames="0-1") == {"approved": 2, "rejected": 2} and annotated(dataset) == [0, 1]
    assert correct(dataset, path) == {"approved": 4, "added": 1} and annotated(dataset) == [0, 1, 2, 3, 6]


@pytest.mark.parametrize(("coarse", "least_move"), [(round, 2), (int, 2), (lambda x: round(x, 1), 0.2)])
def test_an_editor_that_rounds_all_numbers_changes_nothing(tmp_path, coarse, least_move):
    dataset = predicted(
        tmp_path, [Thing(n, "cat", 0, (10.87 + n, 10.44, 40.76, 40.31), ((15.46, 15), (30, 35.55))) for n in range(3)]
    )

    def resave(document):
        document["annotations"][0]["bbox"][0] += least_move
        for item in document["annotations"]:
            item.update({key: list(map(coarse, item[key])) for key in ("bbox", "keypoints")})

    assert correct(dataset, edit_json(export(dataset, tmp_path / "a.json"), resave)) == {"approved": 2, "replaced": 1}


def test_a_move_of_one_whole_pixel_is_no_rounding(tmp_path):
    dataset = predicted(tmp_path, PAIR[:1])
    path = edit_json(export(dataset, tmp_path / "a.json"), lambda x: x["annotations"][0].update(bbox=[11, 10, 30, 30]))
    assert correct(dataset, path) == {"replaced": 1}


def test_edited_attributes_are_taken_back_and_blank_ones_are_no_edit(tmp_path):
    dataset = predicted(tmp_path, PAIR[:4], extra={"vidlabel_data": {"attributes": {"age": 2, "sex": "f"}}})
    tree = ElementTree.parse(path := export(dataset, tmp_path / "out.xml"))
    hidden, male, *_ = boxes = tree.findall("track/box[@outside='0']")
    hidden.set("occluded", "1")
    male.find("attribute[@name='sex']").text = "m"
    for box in boxes:
        ElementTree.SubElement(box, "attribute", name="tagged").text = "false"
    tree.write(path)
    assert (correct(dataset, path), correct(dataset, path)) == ({"approved": 2, "replaced": 2}, {})
    assert [(x["occluded"], x["attributes"]["sex"]) for x in rows_of(dataset, origin="human")] == [
        (True, "f"),
        (False, "m"),
    ]


def test_a_moved_object_keeps_attributes_that_the_format_could_not_hold(tmp_path):
    dataset = predicted(tmp_path, PAIR[:1], extra={"vidlabel_data": {"attributes": {"sex": "f"}}})
    export(dataset, tmp_path / "out.txt")
    assert correct(dataset, editors.mot([PAIR[0]._replace(box=(12, 10, 40, 40))], tmp_path / "back")) == {"replaced": 1}
    assert live(dataset, "attributes") == [({"sex": "f"},)]


def test_in_a_table_of_bouts_the_edited_cell_counts(tmp_path):
    dataset = predicted(tmp_path, [Bout(n, n + 1, "groom", 0) for n in (0, 2, 4, 6)], frames=12)
    for track, name in enumerate(["ann", "bob"]):
        dataset.add_annotations(PAIR[track].row(extra={"vidlabel_data": {"name": name}}), video_id="v")
    lines = list(csv.DictReader(export(dataset, tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    edits = [{"start_frame": "1"}, {"end_s": "0.2"}, {"subject": "bob"}, {"track": "1"}]
    table = [lines[0], *((line | edit).values() for line, edit in zip(lines, edits, strict=True))]
    path = write(tmp_path / "back.csv", "\n".join(map(",".join, table)))
    assert (correct(dataset, path), correct(dataset, path)) == ({"replaced": 4}, {})
    assert pick(rows_of(dataset, origin="human"), "start_frame", "end_frame", "track_id", "subject") == [
        (1, 1, 0, "ann"),
        (2, 4, 0, "ann"),
        (4, 5, 1, "bob"),
        (6, 7, 1, "bob"),
    ]
    with pytest.raises(LabelFileError, match="out of date"):  # both were edited
        correct(dataset, write(path, path.read_text().replace("groom,2,3", "groom,2,7")))


def test_two_people_who_add_the_same_missed_animal_add_it_once(tmp_path):
    dataset = predicted(tmp_path, PAIR)
    for name, frames in (("ann", "0-2"), ("bob", "2-3")):
        export(dataset, tmp_path / f"{name}.json", frames=frames)
    ann = editors.coco([*PAIR[:5], Thing(2, "cat", None, BELOW)], tmp_path / "back/ann", range(3))
    bob = editors.coco([*PAIR[4:], Thing(2, "cat", None, (52, 70, 80, 100))], tmp_path / "back/bob", [2, 3])
    assert correct(dataset, ann) == {"approved": 5, "rejected": 1, "added": 1}
    with pytest.warns(vd.VidlabelWarning, match="1 of its objects or bouts were corrected in another review"):
        summary = vd.import_labels(dataset, bob, corrects=True)
    assert +summary.corrections == {"approved": 3} and "approved since the file has them: 1" in str(summary)
    assert len(rows_of(dataset, origin="human")) == 1


@pytest.mark.parametrize(("name", "item"), [("out.json", PAIR[0]), ("out.csv", Bout(0, 1, "groom", None))])
def test_a_video_that_was_removed_since_is_passed_over(tmp_path, name, item):
    dataset = predicted(tmp_path, [item], videos="vw")
    dataset.add_annotations(item.row(), video_id="w")
    path = export(dataset, tmp_path / name)
    dataset.remove_video("w")
    with pytest.warns(vd.VidlabelWarning, match="no video 'w'"):
        assert correct(dataset, path) == {"approved": 1}
    assert dataset.video_ids == ["v"]


def test_a_table_of_bouts_names_the_arena_of_each(tmp_path):
    dataset = predicted(tmp_path, [Bout(6, 7, "sing", None)])
    for name in ("left", "right", "quiet"):
        dataset.add_view(vd.View(view_id=name, video_id="v"))
    for name in ("left", "right"):
        dataset.add_annotations(Bout(0, 1, "groom", None).row(), view_id=name)
    path = export(dataset, tmp_path / "out.csv")
    write(path, path.read_text("utf-8-sig").replace("right", "quiet") + "v,left,,groom,3,4\nv,,,groom,4,5\n")
    assert (correct(dataset, path), correct(dataset, path)) == ({"approved": 2, "replaced": 1, "added": 2}, {})
    assert set(live(dataset, "start_frame", "view_id")) == {
        (0, "left"),
        (0, "quiet"),
        (3, "left"),
        (4, None),
        (6, None),
    }
