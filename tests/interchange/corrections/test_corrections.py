"""What `import --corrects` makes of particular edits, files and histories."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import vidlabel_data as vd
from tests.interchange.corrections import editors
from tests.interchange.corrections.editors import Bout, Thing, edit_json, predicted
from tests.interchange.helpers import files_of, pick, rows_of, write
from tests.negatives.helpers import frames_of, negatives
from vidlabel_data.cli import app
from vidlabel_data.errors import ConfigError, LabelFileError

LEFT, RIGHT, BELOW = (10, 10, 40, 40), (100, 10, 130, 40), (50, 70, 80, 100)
POSE = ((15.0, 15.0), (30.0, 35.0))
PAIR = [Thing(n, "cat", track, box) for n in range(4) for track, box in enumerate((LEFT, RIGHT))]


def export(dataset, path, **options):
    return vd.export_labels(dataset, path, images=False, **options).path


def correct(dataset, path, **options):
    return dict(+vd.import_labels(dataset, path, corrects=True, **options).corrections)


def live(dataset, *keys):
    return pick(rows_of(dataset, status=["approved", "unreviewed"]), *keys or ("start_frame", "track_id", "x0"))


def annotated(dataset, **options):
    dataset.build()
    samples = frames_of(dataset, frames="all", reviewed=True, labels=["cat", "dog"], **options)
    return [int(x["frame_index"]) for x in samples if x["annotated"]]


def test_the_command_counts_each_outcome(tmp_path):
    dataset = predicted(tmp_path, PAIR)
    export(dataset, tmp_path / "out.json")
    things = [*PAIR[:5], PAIR[5]._replace(box=(101, 10, 130, 40)), Thing(0, "dog", 5, BELOW)]
    result = CliRunner().invoke(
        app, ["import", dataset.root, str(editors.coco(things, tmp_path / "a", range(4))), "--corrects"]
    )
    assert "approved: 5\nreplaced: 1\nadded: 1\nrejected: 2\n" in result.output
    assert negatives(dataset, dataset.build().release_id, reviewed=True, labels=["cat", "dog"]) == [3]


def test_a_swap_keeps_the_numbers_of_the_frames_before_it(tmp_path):
    dataset = predicted(tmp_path, PAIR)

    def swap(document):
        for item in document["annotations"][2:]:
            item["track_id"] = str(1 - int(item["track_id"]))

    assert correct(dataset, edit_json(export(dataset, tmp_path / "a.json"), swap)) == {"approved": 2, "replaced": 6}
    assert live(dataset) == [(0, 0, 10), (0, 1, 100), *((n, *x) for n in (1, 2, 3) for x in ((0, 100), (1, 10)))]


def test_a_copied_annotation_is_a_new_object_although_it_has_an_id(tmp_path):
    dataset = predicted(tmp_path, [Thing(0, "cat", None, LEFT)])

    def copy(document):
        document["annotations"].insert(0, document["annotations"][0] | {"id": 9, "bbox": [12, 10, 30, 30]})

    assert correct(dataset, edit_json(export(dataset, tmp_path / "a.json"), copy)) == {"approved": 1, "added": 1}


def test_objects_that_a_person_joins_become_a_track(tmp_path):
    things = [Thing(n, "cat", None, LEFT) for n in range(3)]
    dataset = predicted(tmp_path, things)
    export(dataset, tmp_path / "out.xml")
    path = editors.cvat_video([x._replace(track=x.frame // 2) for x in things], tmp_path / "a")
    assert correct(dataset, path) == {"approved": 1, "replaced": 2}
    assert live(dataset, "track_id") == [(0,), (0,), (None,)]


def test_parts_that_did_not_come_back_are_no_change_and_stay_with_a_relabelled_object(tmp_path):
    things = [Thing(n, "cat", n, LEFT, POSE, (12, 12, 20, 20)) for n in range(3)]
    dataset = predicted(tmp_path, things, extra={"note": "mine"})
    export(dataset, tmp_path / "out.json")
    bare = [x._replace(points=(), mask=(), track=None) for x in things]
    path = editors.coco([bare[0], bare[1]._replace(label="dog"), bare[2]._replace(box=BELOW)], tmp_path / "a", range(3))
    assert correct(dataset, path) == {"approved": 1, "replaced": 1, "added": 1, "rejected": 1}
    assert live(dataset, "kind", "label", "track_id", "keypoints")[2:4] == [
        ("box", "dog", 1, [[15, 15, 2], [30, 35, 2]]),
        ("mask", "dog", 1, None),
    ]
    assert json.loads(rows_of(dataset, label="dog")[0]["extra"])["note"] == "mine"
    with pytest.warns(vd.VidlabelWarning, match="1 objects that were moved had a mask or keypoints"):
        correct(dataset, editors.coco([bare[0]._replace(box=(11, 10, 40, 40))], tmp_path / "b", [0]))


def test_a_box_that_the_editor_cut_to_the_picture_is_unchanged(tmp_path):
    with pytest.warns(vd.VidlabelWarning, match="outside"):
        dataset = predicted(tmp_path, [Thing(0, "cat", 0, (-5, 10, 20, 130))])
    export(dataset, tmp_path / "out.xml")
    assert correct(dataset, editors.cvat_video([Thing(0, "cat", 0, (0, 10, 20, 120))], tmp_path / "a")) == {
        "approved": 1
    }


def test_an_untracked_box_and_its_new_mask_stay_one_object(tmp_path):
    dataset = predicted(tmp_path, [thing := Thing(0, "cat", None, LEFT)])
    export(dataset, tmp_path / "out.json")
    path = editors.coco([thing._replace(mask=(12, 12, 20, 20))], tmp_path / "a", [0])
    assert (correct(dataset, path), correct(dataset, path)) == ({"replaced": 1}, {})
    (sample,) = frames_of(dataset, dataset.build().release_id, masks=True)
    assert (sample["boxes"].tolist(), int(sample["masks"].sum())) == ([[*LEFT]], 64)


@pytest.mark.parametrize("name", ["out.json", "out.xml"])
def test_masks_without_a_box_or_a_track_come_back_unchanged(tmp_path, name):
    dataset = predicted(tmp_path, PAIR[:2])
    masks = [Thing(n, "cat", track, BELOW, mask=BELOW).row()[1] for n, track in enumerate([None, None, 5, 5])]
    dataset.add_annotations(masks, video_id="v")
    assert correct(dataset, export(dataset, tmp_path / name)) == {"approved": 6}


def test_frames_that_the_file_lacks_stay_and_those_that_it_gains_count(tmp_path):
    dataset = predicted(tmp_path, PAIR)
    export(dataset, tmp_path / "out.json")
    path = editors.coco([*PAIR[:2], Thing(6, "cat", 0, LEFT)], tmp_path / "a", [0, 1, 6, 7])
    summary = vd.import_labels(dataset, path, corrects=True)
    assert +summary.corrections == {"approved": 2, "rejected": 2, "added": 1} and "as they were: 2" in str(summary)
    assert annotated(dataset) == [0, 1, 6, 7]


def test_a_file_of_pictures_that_lists_none_rejects_nothing(tmp_path):
    dataset = predicted(tmp_path, PAIR)
    export(dataset, tmp_path / "out.json")
    assert correct(dataset, editors.coco([], tmp_path / "a", []), video="v", format="coco") == {}
    assert annotated(dataset) == []


def test_a_table_without_bouts_rejects_those_of_the_named_video(tmp_path):
    dataset = predicted(tmp_path, [Bout(0, 1, "groom", None)])
    path = write(tmp_path / "back.csv", export(dataset, tmp_path / "out.csv").read_text().splitlines()[0])
    with pytest.raises(LabelFileError, match="--video"):
        correct(dataset, path)
    assert correct(dataset, path, video="v") == {"rejected": 1}


def test_only_the_frames_that_went_out_to_cvat_are_marked(tmp_path):
    dataset = predicted(tmp_path, PAIR)
    export(dataset, tmp_path / "out.xml", frames=range(2))
    assert correct(dataset, editors.cvat_video(PAIR[:2], tmp_path / "a")) == {"approved": 2, "rejected": 2}
    assert annotated(dataset) == [0, 1] and len(rows_of(dataset, status="unreviewed")) == 4


def test_unsure_rows_that_stayed_behind_are_untouched(tmp_path):
    dataset = predicted(tmp_path, PAIR[:3])
    (unsure,) = dataset.add_annotations(PAIR[3].row(confidence=0.1), video_id="v")
    export(dataset, tmp_path / "out.xml", min_confidence=0.5)
    path = editors.cvat_video([*PAIR[:3], PAIR[3]._replace(box=(102, 10, 130, 40))], tmp_path / "a")
    with pytest.warns(vd.VidlabelWarning, match="kept without one"):
        assert correct(dataset, path) == {"approved": 3, "added": 1}
    assert pick(rows_of(dataset, annotation_id=unsure), "status") == [("unreviewed",)]
    assert annotated(dataset) == annotated(dataset, min_confidence=0.5) == [0, 1]
    dataset.set_status("rejected", annotation_id=unsure)
    correct(dataset, path)
    assert live(dataset)[2:] == [(1, 0, 10), (1, 1, 102)] and annotated(dataset) == [0, 1]


def test_a_frame_whose_object_cannot_be_read_stays_unreviewed(tmp_path):
    dataset = predicted(tmp_path, PAIR[:4])
    export(dataset, tmp_path / "out.json")
    path = editors.coco([*PAIR[:3], PAIR[3]._replace(box=(100, 10, 100, 10))], tmp_path / "a", range(2))
    assert correct(dataset, path) == {"approved": 3} and annotated(dataset) == [0]


def test_a_review_of_boxes_says_nothing_of_behaviours(tmp_path):
    dataset = predicted(tmp_path, PAIR)
    correct(dataset, export(dataset, tmp_path / "out.json"))
    dataset.rename_label("cat", "lynx")
    dataset.add_annotations(Bout(6, 7, "groom", None).row(origin="human"), video_id="v")
    assert negatives(dataset, dataset.build().release_id, classes="markers") == []


def test_labels_that_were_renamed_since_are_followed(tmp_path):
    dataset = predicted(tmp_path, PAIR)
    export(dataset, tmp_path / "out.json")
    dataset.rename_label("cat", "lynx")
    dataset.rename_label("dog", "wolf")
    path = editors.coco([*PAIR[:-1], PAIR[-1]._replace(label="dog", track=4)], tmp_path / "a", range(4))
    assert correct(dataset, path) == {"approved": 7, "replaced": 1}
    assert dataset.vocab.names == ["lynx", "wolf", "groom", "sing"] and live(dataset, "label")[-1] == ("wolf",)


def test_a_replacement_stays_in_its_view(tmp_path):
    dataset = predicted(tmp_path, PAIR[1:2])
    dataset.add_view(vd.View(view_id="left", video_id="v", region=vd.Region(x=0, y=0, width=60, height=60)))
    dataset.add_annotations(PAIR[0]._replace(track=1).row(), view_id="left")
    export(dataset, tmp_path / "out.json")
    correct(dataset, editors.coco([PAIR[0]._replace(box=(11, 10, 40, 40)), PAIR[1]], tmp_path / "a", [0]))
    assert set(live(dataset, "view_id", "track_id", "x0")) == {("left", 1, 11), (None, 1, 100)}


def test_mot_without_its_list_of_names_keeps_its_classes(tmp_path):
    dataset = predicted(tmp_path, [PAIR[0], PAIR[1]._replace(label="dog")])
    path = write(tmp_path / "back/gt.txt", export(dataset, tmp_path / "gt.txt").read_text())
    with pytest.warns(vd.VidlabelWarning, match="MOTChallenge's names"):
        assert correct(dataset, path, video="v") == {"approved": 2}
    assert "pedestrian" not in dataset.vocab.names


def test_two_exports_that_fit_need_a_choice(tmp_path):
    dataset = predicted(tmp_path, PAIR[::2])
    dataset.add_annotations(PAIR[1].row(confidence=0.1), video_id="v")
    export(dataset, tmp_path / "all.json")
    sure = vd.export_labels(dataset, tmp_path / "sure.json", images=False, min_confidence=0.5).record
    path, files = editors.coco(PAIR[::2], tmp_path / "back", range(4)), files_of(dataset)
    with pytest.raises(LabelFileError, match=rf"{sure} \('sure.json'.*--export"):
        correct(dataset, path)
    assert files_of(dataset) == files
    assert correct(dataset, path, export=sure, dry_run=True) == {"approved": 4}
    named = editors.coco(PAIR[::2], tmp_path / "again/all", range(4))
    assert correct(dataset, named, dry_run=True) == {"approved": 4, "rejected": 1}
    assert correct(dataset, editors.coco([PAIR[1], *PAIR[::2]], tmp_path / "again/sure", range(4))) == {"approved": 5}


def test_an_old_copy_does_not_undo_a_later_round(tmp_path):
    dataset = predicted(tmp_path, PAIR[:1])

    def moved(path, left):
        return edit_json(export(dataset, path), lambda x: x["annotations"][0].update(bbox=[left, 10, 30, 30]))

    assert correct(dataset, first := moved(tmp_path / "one.json", 11)) == {"replaced": 1}
    assert correct(dataset, moved(tmp_path / "two.json", 12)) == {"replaced": 1}
    with pytest.warns(vd.VidlabelWarning, match="corrected in another review"):
        assert correct(dataset, first) == {}
    assert live(dataset) == [(0, 0, 12)]


def test_a_bad_file_among_several_changes_nothing(tmp_path):
    dataset = predicted(tmp_path, PAIR, videos="vw")
    good, files = export(dataset, tmp_path / "out.json"), files_of(dataset)
    with pytest.raises(LabelFileError, match="objects of the video 'w', but no export"):
        correct(dataset, [good, write(tmp_path / "w.txt", "1,1,10,10,20,20,0.9,-1,-1,-1\n")])
    assert files_of(dataset) == files


def test_files_that_correct_nothing_here_are_refused(tmp_path):
    dataset, other = predicted(tmp_path / "a", PAIR), predicted(tmp_path / "b", PAIR)
    path = export(other, tmp_path / "other.json")
    with pytest.raises(LabelFileError, match="no recorded export"):
        correct(dataset, path)
    export(dataset, tmp_path / "own.json")
    with pytest.raises(LabelFileError, match="of which this dataset has no record"):
        correct(dataset, path)
    with pytest.raises(ConfigError, match="leave out replace"):
        correct(dataset, path, replace=True)


def test_a_plain_import_of_an_export_points_to_corrects(tmp_path):
    dataset = predicted(tmp_path, PAIR)
    with pytest.warns(vd.VidlabelWarning) as warned:
        vd.import_labels(dataset, export(dataset, tmp_path / "out.json"), dry_run=True)
    assert any("--corrects" in str(x.message) for x in warned)


@pytest.mark.h5py
@pytest.mark.parametrize("track", [0, None])
def test_in_sleap_a_user_instance_takes_the_place_of_its_prediction(tmp_path, track):
    import sleap_io as sio

    dataset = predicted(tmp_path, [Thing(n, "cat", track, LEFT, POSE) for n in range(3)])
    # As the first release stored SLEAP's points, and with one that SLEAP cannot call occluded.
    old = {"tool": "sleap", "extra": {"vidlabel_data": {"source": "old.slp#0"}}}
    (row,) = Thing(3, "cat", track, LEFT).row(**old, keypoints=[(15, 15, 1), (30, 35, 2)])
    dataset.add_annotations([row], video_id="v")
    project = sio.load_slp(str(export(dataset, tmp_path / "out.slp")), open_videos=False)
    for frame, shift in zip(project.labeled_frames, (0, 3), strict=False):
        (guess,) = frame.instances
        points = guess.numpy() + np.array([[0, 0], [shift, 0]])
        frame.instances.append(sio.Instance.from_numpy(points, guess.skeleton, track=guess.track, from_predicted=guess))
    sio.save_slp(project, str(path := tmp_path / "back.slp"), embed=False)
    assert correct(dataset, path) == {"approved": 3, "replaced": 1}
    assert live(dataset, "origin", "track_id", "keypoints")[1] == ("human", track, [[15, 15, 2], [33, 35, 2]])


@pytest.mark.h5py
def test_animals_that_swap_their_names_throughout_are_changed(tmp_path):
    import sleap_io as sio

    dataset = predicted(tmp_path, [Thing(7, "cat", None, BELOW, ((60, 80), (70, 90)))])
    for x in PAIR:
        named = {"vidlabel_data": {"name": ["resident", "intruder"][x.track]}}
        dataset.add_annotations(x._replace(points=(x.box[:2], x.box[2:])).row(extra=named), video_id="v")
    project = sio.load_slp(str(export(dataset, tmp_path / "out.slp")), open_videos=False)
    project.tracks[0].name, project.tracks[1].name = "intruder", "resident"
    sio.save_slp(project, str(path := tmp_path / "back.slp"), embed=False)
    assert correct(dataset, path) == {"approved": 1, "replaced": 8}
    assert live(dataset, "track_id", "name", "x0")[:2] == [(0, "resident", 100), (1, "intruder", 10)]


def test_a_bout_is_known_by_its_id_wherever_it_moves(tmp_path):
    dataset = predicted(tmp_path, [Bout(0, 1, "groom", 0), Bout(2, 3, "sing", None)], videos="vw")
    dataset.add_annotations(Bout(0, 1, "sing", None).row(), video_id="w")
    header, first, second, _ = export(dataset, tmp_path / "out.csv").read_text().splitlines()
    path = write(tmp_path / "back.csv", "\n".join([header, first.replace(",0,1,0.000000,0.080000", ",6,7,,"), second]))
    summary = vd.import_labels(dataset, path, corrects=True)
    assert +summary.corrections == {"approved": 1, "replaced": 1} and "nothing of the videos 'w'" in str(summary)
    assert live(dataset, "video_id", "start_frame", "status") == [
        ("v", 2, "approved"),
        ("v", 6, "approved"),
        ("w", 0, "unreviewed"),
    ]
