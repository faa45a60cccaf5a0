"""`mark_labelled`: which frames become true negatives, and of which labels."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import vidlabel_data as vd
from tests.datasets import box, marker
from tests.negatives.helpers import LEFT, RIGHT, coco, frames_of, labelled, negatives, without_table

CAT = box(2, LEFT, "cat")


@pytest.mark.parametrize(
    "frames", [range(1, 4), [3, 1, 2, 2], [(1, 3)], [1, range(2, 4)], np.arange(1, 4), torch.tensor([[1, 2], [3, 3]])]
)
def test_frames_are_given_in_any_form(tmp_path, frames):
    dataset = labelled(tmp_path)
    dataset.mark_labelled("v", frames)
    assert dataset.views()["v.labelled"].windows == [(1, 3)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("w", [1]), "no video 'w'"),
        (("v", [16]), "frame 16 is not among its frames, 0 to 15"),
        (("v", range(10**12)), "0 to 15"),
        (("v", [-1]), "frame -1"),
        (("v", [(5, 2)]), "rising order"),
        (("v", (2, 5)), "two frames or a range"),
        (("v", [1.5]), "give frame numbers"),
        (("v", np.ones(16, bool)), "give frame numbers"),
        (("v", [1], ["cats"]), "'cat'"),
        (("v", [1], []), "no label"),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(tmp_path, arguments, cause):
    dataset = labelled(tmp_path)
    with pytest.raises(vd.DatasetError, match=cause):
        dataset.mark_labelled(*arguments)
    assert dataset.views() == {}


def test_marks_add_up_in_a_transaction_and_are_an_ordinary_view(tmp_path):
    dataset = labelled(tmp_path, labels=["cat"])
    with dataset.transaction(dry_run=True) as change:
        change.mark_labelled("v", [9])
    with dataset.transaction() as change:
        change.add_labels(["dog"])
        change.add_annotations([CAT, box(7, RIGHT, "dog")], video_id="v")
        change.mark_labelled("v", range(4), "cat")
        change.mark_labelled("v", range(1, 6), ["dog"])
        change.mark_labelled("v", [12])
    stored = json.loads(Path(dataset.root, "views/v.labelled.json").read_text())
    assert stored.keys() == {"view_id", "video_id", "frame_ranges", "extra"} and dataset.validate() == []
    dataset.build()
    for views in (None, ["*.labelled"]):
        with pytest.warns(vd.VidlabelWarning, match="not searched for 'cat', 'dog'"):
            assert negatives(dataset, views=views) == [1, 3, 12]
    with pytest.warns(vd.VidlabelWarning, match="not searched for 'dog'"):
        assert negatives(dataset, labels=["dog"]) == [1, 2, 3, 4, 5, 12]


@pytest.mark.parametrize("by", ["mark", "import"])
def test_a_label_added_later_has_no_negatives(tmp_path, by):
    dataset = labelled(tmp_path, [CAT] * (by == "mark"), labels=["cat"])
    if by == "mark":
        dataset.mark_labelled("v", [2, 3])
    else:
        vd.import_labels(dataset, coco(tmp_path / "a.json", [2], [3]))
    dataset.add_labels(["dog", "groom"])
    dataset.add_annotations([box(9, RIGHT, "dog"), marker(12, 13, "groom")], video_id="v")
    if by == "import":
        vd.import_labels(dataset, tmp_path / "a.json")
    dataset.build()
    assert negatives(dataset, views="*.labelled", labels=["cat", "groom"]) == [3]
    for labels in (None, ["dog"]):
        with pytest.warns(vd.VidlabelWarning, match="not searched for 'dog', so"):
            assert negatives(dataset, views="*.labelled", labels=labels) == []


def test_the_gaps_between_bouts_are_negatives_of_markers_alone(tmp_path):
    dataset = labelled(tmp_path, [marker(2, 4, "groom"), box(15, LEFT, "cat")], labels=["cat", "groom"])
    vd.import_labels(dataset, coco(tmp_path / "a.json", [], [12]))
    dataset.mark_labelled("v", range(8), ["groom"])
    dataset.build()
    for views in (None, "*.labelled"):
        assert negatives(dataset, classes="markers", views=views) == [0, 1, 5, 6, 7]
    assert negatives(dataset, classes="objects", views="*.labelled") == [12]
    clips = vd.ClipDataset(dataset, release="latest", pixels="none", classes="markers", length=4)
    assert [x["frame_labels"][:, 0].tolist() for x in clips] == [[0, 0, 1, 1], [1, 0, 0, 0]]
    background = frames_of(dataset, classes="markers", anchor="marker", background=0.8)
    assert {int(x["frame_index"]) for x in background if x["label"] < 0} <= {0, 1, 5, 6, 7} and len(background) == 5


def test_marks_reach_tiles_and_followed_tracks(tmp_path):
    dataset = labelled(tmp_path, [marker(2, 3, "groom"), *(box(n, LEFT, "cat", track_id=0) for n in range(2, 10))])
    dataset.add_view(vd.View(view_id="left", video_id="v", region=vd.Region(x=0, y=0, width=64, height=64)))
    dataset.mark_labelled("v", range(6))
    dataset.build()
    assert negatives(dataset, views="left") == [0, 1]
    followed = frames_of(dataset, classes="markers", follow=True, output_size=(8, 8))
    assert [int(x["frame_index"]) for x in followed] == [2, 3, 4, 5]


@pytest.mark.parametrize("has_table", [True, False])
def test_marks_alone_make_a_new_release_and_leave_the_old(tmp_path, has_table):
    dataset = labelled(tmp_path, [CAT])
    first = dataset.build().release_id if has_table else without_table(dataset.build())
    dataset.mark_labelled("v", [5])
    assert dataset.build().release_id != first
    assert (negatives(dataset, first), negatives(dataset)) == ([], [5])


def test_replacing_an_import_keeps_the_marks(tmp_path):
    dataset = labelled(tmp_path)
    dataset.mark_labelled("v", [9])
    vd.import_labels(dataset, coco(tmp_path / "a.json", [0], [1]))
    vd.import_labels(dataset, coco(tmp_path / "a.json", [0], [2]), replace=True)
    dataset.build()
    assert negatives(dataset, views="*.labelled") == [2, 9]
