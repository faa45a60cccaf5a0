"""After a review, `reviewed` serves exactly what the person saw, whatever stayed behind or came later."""

import json

import pytest

import vidlabel_data as vd
from tests.interchange.corrections import editors
from tests.interchange.corrections.editors import Bout, Thing, predicted
from tests.interchange.corrections.test_corrections import BELOW, LEFT, RIGHT, correct, export
from tests.interchange.helpers import pick, rows_of
from tests.negatives.helpers import frames_of

SURE = [Thing(n, "cat", 0, LEFT) for n in range(4)]


def served(dataset, build=None, **options):
    """The left edges in each annotated frame."""
    dataset.build(**build or {})
    samples = frames_of(dataset, labels=["cat", "dog"], **{"reviewed": True} | options)
    return {int(x["frame_index"]): sorted(x["boxes"][:, 0].tolist()) for x in samples if x["annotated"]}


def with_unsure(tmp_path, frames=range(6)):
    dataset = predicted(tmp_path, SURE)
    rows = [row for n in frames for row in Thing(n, "cat", None, RIGHT).row(confidence=0.1)]
    dataset.add_annotations(rows, video_id="v")
    return dataset


def test_unsure_rows_that_stayed_behind_keep_no_frame_out(tmp_path):
    dataset = with_unsure(tmp_path)
    export(dataset, tmp_path / "out.json", min_confidence=0.5, frames="0-2")
    path = editors.coco([SURE[0], SURE[2], Thing(2, "cat", None, RIGHT)], tmp_path / "back", range(3))
    summary = vd.import_labels(dataset, path, corrects=True)
    assert +summary.corrections == {"approved": 2, "rejected": 1, "added": 1} and "did not go out: 3" in str(summary)
    assert correct(dataset, path) == {} and len(rows_of(dataset, status="unreviewed")) == 7
    dataset.rename_label("groom", "preen")
    seen = {0: [10], 1: [], 2: [10, 100]}
    assert served(dataset, frames="all") == served(dataset, views=["*.labelled"]) == seen
    assert served(dataset, frames="all", reviewed=False, statuses=["approved"]) == seen
    assert served(dataset, {"statuses": ["approved"]}, frames="all") == seen
    coco = json.loads(export(dataset, tmp_path / "train.json", statuses="approved").read_text())
    assert [(x["frame_num"], "is_labeled" in x) for x in coco["images"]] == [(0, False), (1, False), (2, False)]


def test_the_next_model_takes_no_reviewed_frame_away_but_a_new_label_does(tmp_path):
    dataset = predicted(tmp_path, SURE)
    correct(dataset, export(dataset, tmp_path / "out.json", frames="0-2"))
    dataset.add_labels(["fox"])
    later = [*(Thing(n, "dog", None, BELOW) for n in range(8)), Thing(2, "fox", None, RIGHT)]
    dataset.add_annotations([row for x in later for row in x.row()], video_id="v")
    dataset.mark_labelled("v", [5])  # which judges no prediction
    assert served(dataset, frames="all") == {0: [10], 1: [10], 2: [10]}
    with pytest.warns(vd.VidlabelWarning, match="not searched for 'fox'"):
        samples = frames_of(dataset, reviewed=True, labels=["cat", "dog", "fox"])
    assert [int(x["frame_index"]) for x in samples] == [0, 1]


def test_a_gap_that_a_person_fills_in_a_video_editor_is_reviewed(tmp_path):
    dataset = with_unsure(tmp_path, range(8))
    export(dataset, tmp_path / "out.xml", min_confidence=0.5, frames="0-5")
    path = editors.cvat_video([*SURE, Thing(4, "cat", 0, LEFT), Thing(6, "cat", 0, LEFT)], tmp_path / "back")
    assert correct(dataset, path) == {"approved": 4, "added": 2}
    assert list(served(dataset, frames="all")) == [0, 1, 2, 3, 4]


def test_an_unsure_bout_counts_only_outside_the_reviewed_frames(tmp_path):
    dataset = predicted(tmp_path, [Bout(0, 1, "groom", None)])
    dataset.add_annotations(Bout(1, 5, "sing", None).row(confidence=0.1), video_id="v")
    correct(dataset, export(dataset, tmp_path / "out.csv", min_confidence=0.5, frames="0-3"))
    dataset.add_annotations(Bout(5, 6, "groom", None).row(origin="human"), video_id="v")
    samples = frames_of(dataset, dataset.build().release_id, reviewed=True, frames="all", labels=["groom", "sing"])
    labels = {int(x["frame_index"]): x["frame_labels"].tolist() for x in samples if x["annotated"]}
    assert labels == {0: [1, 0], 1: [1, 0], 2: [0, 0], 3: [0, 0], 6: [1, 0]}


def test_approving_a_second_guess_at_a_reviewed_object_warns(tmp_path):
    dataset = predicted(tmp_path, SURE[:1], status="approved")
    dataset.add_annotations(Thing(0, "cat", None, (11, 10, 40, 40)).row(), video_id="v")
    with pytest.warns(vd.VidlabelWarning, match="may double them"):
        correct(dataset, export(dataset, tmp_path / "out.json", statuses="unreviewed"))
    assert pick(rows_of(dataset), "status") == [("approved",)] * 2


def test_a_behaviour_that_the_model_never_found_was_looked_for_too(tmp_path):
    dataset = predicted(tmp_path, [Bout(0, 1, "groom", 0)])
    dataset.add_annotations([row for n in range(4) for row in Thing(n, "cat", 0, LEFT).row()], video_id="v")
    correct(dataset, export(dataset, tmp_path / "out.csv"))
    options = {"follow": {"size": 40}, "output_size": (8, 8), "labels": ["groom", "sing"], "reviewed": True}
    with pytest.raises(vd.ConfigError, match="approve the tracks"):
        frames_of(dataset, dataset.build().release_id, **options)
    dataset.set_status("approved", kind="box")
    samples = frames_of(dataset, dataset.build().release_id, **options)
    assert [x["frame_labels"].tolist() for x in samples if x["annotated"]] == [[1, 0], [1, 0], [0, 0], [0, 0]]
