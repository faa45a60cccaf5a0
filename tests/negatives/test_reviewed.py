"""An object is filtered, reviewed and deleted as one, and `reviewed` serves only what a person has passed."""

import numpy as np
import pytest
from typer.testing import CliRunner

import vidlabel_data as vd
from tests.datasets import make_dataset
from tests.interchange.helpers import pick, rows_of
from tests.negatives.helpers import LEFT, RIGHT, frames_of, labelled, negatives
from vidlabel_data.cli import app
from vidlabel_data.errors import ConfigError

MODEL = {"origin": "model"}


def box(frame, where=LEFT, **more):
    return {"label": "cat", "start_frame": frame, "box": where, "origin": "human"} | more


def bout(first, last, **more):
    return {"label": "groom", "start_frame": first, "end_frame": last, "origin": "human"} | more


def segmented(frame, where, track, of_mask=(), **of_box):
    pixels = np.zeros((64, 128), bool)
    pixels[where[1] : where[3], where[0] : where[2]] = True
    shared = {"label": "cat", "start_frame": frame, "track_id": track, "origin": "imported"}
    return [shared | {"box": where} | of_box, shared | {"mask": pixels} | dict(of_mask)]


def served(dataset, build=(), **options):
    """The frame, the left edge and whether it has a mask, of each object."""
    samples = frames_of(dataset, dataset.build(**dict(build)).release_id, masks=True, frames="all", **options)
    return sorted(
        (int(x["frame_index"]), int(edges[0]), bool(has))
        for x in samples
        for edges, has in zip(x["boxes"], x["has_mask"], strict=True)
    )


def annotated(dataset, **options):
    return [int(x["frame_index"]) for x in frames_of(dataset, frames="all", **options) if x["annotated"]]


@pytest.mark.parametrize("group", [1, 3, 100])
def test_a_mask_has_the_confidence_of_its_box_in_any_row_group(tmp_path, group):
    rows = [x for n in range(4) for x in segmented(n, LEFT, 0, confidence=0.9) + segmented(n, RIGHT, 1, confidence=0.1)]
    dataset, sure = labelled(tmp_path, rows), [(n, 4, True) for n in range(4)]
    assert served(dataset, {"row_group_size": group}, min_confidence=0.5) == sure
    assert served(dataset, {"row_group_size": group}, min_confidence=0.5, kinds="mask") == sure
    assert served(dataset, {"kinds": "mask"}, min_confidence=0.5) == sure
    assert served(dataset, reviewed=True) == []


def test_an_old_run_keeps_the_masks_that_it_had(tmp_path):
    dataset = labelled(tmp_path, segmented(0, LEFT, 0, confidence=0.9) + segmented(1, LEFT, 0, confidence=0.1))
    dataset.build()
    samples = frames_of(dataset, min_confidence=0.5)
    assert [len(list(vd.make_loader(samples, order_version=x))) for x in (1, None)] == [2, 1]


@pytest.mark.parametrize("in_build", [True, False])
def test_a_review_stored_on_the_box_alone_holds_for_its_mask(tmp_path, in_build):
    rows = segmented(0, LEFT, 0, status="approved") + segmented(1, LEFT, 0, status="rejected") + segmented(2, LEFT, 0)
    dataset = labelled(tmp_path, rows)
    for statuses, frames in ((["approved"], [0]), (["approved", "unreviewed"], [0, 2])):
        build = {"statuses": statuses if in_build else ["approved", "unreviewed", "rejected"]}
        assert served(dataset, build, statuses=statuses) == [(n, 4, True) for n in frames]
    assert dataset.delete_annotations(status="rejected") == 2


def test_an_id_stands_for_its_object_even_as_a_tensor(tmp_path):
    dataset = labelled(tmp_path, [x for n in range(3) for x in segmented(n, LEFT, 0) + segmented(n, RIGHT, 1)])
    dataset.build()
    ids = [x["annotation_ids"] for x in frames_of(dataset)]
    assert dataset.set_status("approved", annotation_id=ids[0]) == 4
    assert dataset.set_status("rejected", annotation_id=ids[1][0]) == 2
    assert dataset.delete_annotations(annotation_id=list(ids[2])) == 4
    mask = rows_of(dataset, kind="mask", status="unreviewed")[0]["annotation_id"]
    assert dataset.delete_annotations(annotation_id=mask) == 2
    assert sorted(pick(rows_of(dataset), "start_frame", "status")) == [(0, "approved")] * 4 + [(1, "rejected")] * 2


def test_a_filter_on_kind_changes_only_that_kind(tmp_path):
    dataset = labelled(tmp_path, [x for n in range(3) for x in segmented(n, LEFT, 0)])
    assert dataset.set_status("rejected", kind="mask", frames=(0, 0)) == 1
    assert dataset.set_status("rejected", kind="box", frames=(1, 1)) == 1
    assert dataset.set_status("approved", kind="box", frames=(2, 2)) == 1
    assert served(dataset) == [(0, 4, False), (1, 4, True), (2, 4, True)]
    assert served(dataset, statuses="approved") == [(2, 4, False)]


def test_a_persons_box_outlives_a_models_mask_in_it(tmp_path):
    rows = [x for n in range(2) for x in segmented(n, LEFT, 0, MODEL | {"confidence": 0.1}, origin="human")]
    dataset = labelled(tmp_path, rows)
    assert served(dataset, min_confidence=0.5) == served(dataset, origins="human") == [(0, 4, False), (1, 4, False)]
    assert dataset.delete_annotations(annotation_id=rows_of(dataset, kind="mask")[0]["annotation_id"]) == 1
    assert dataset.delete_annotations(origin="model") == 1


def test_reviewed_leaves_out_predictions_and_their_frames(tmp_path):
    rows = [box(0), box(1, origin="imported"), box(2, **MODEL, status="approved"), box(3, **MODEL, status="rejected")]
    rows += [box(4, **MODEL), box(5, origin="imported", confidence=0.9), box(6), box(6, RIGHT, **MODEL, confidence=0.1)]
    dataset = labelled(tmp_path, rows)
    dataset.mark_labelled("v", range(8))
    assert [frame for frame, *_ in served(dataset, reviewed=True)] == [0, 1, 2, 6]
    assert annotated(dataset, reviewed=True) == [0, 1, 2, 3, 7]
    assert negatives(dataset, reviewed=True) == [3, 7]
    assert 6 in annotated(dataset, reviewed=True, min_confidence=0.5)
    assert 6 in annotated(dataset, reviewed=True, labels="dog")
    assert len(list(vd.make_loader(frames_of(dataset, reviewed=True), order_version=1))) == 5


def test_reviewed_knows_of_predictions_that_the_build_left_out(tmp_path):
    dataset = labelled(tmp_path, [box(0), box(1), box(1, RIGHT, **MODEL)])
    dataset.build(origins="human")
    assert (annotated(dataset), annotated(dataset, reviewed=True)) == ([0, 1], [0])


def test_reviewed_holds_for_markers_and_followed_animals(tmp_path):
    rows = [box(n, where, track_id=track) for n in range(8) for track, where in enumerate((LEFT, RIGHT))]
    dataset = labelled(tmp_path, [*rows, bout(0, 3), bout(3, 5, **MODEL, label="sing", track_id=1)])
    dataset.mark_labelled("v", range(8))
    dataset.build()
    options = {"classes": "markers", "reviewed": True}
    assert (annotated(dataset, **options), negatives(dataset, **options)) == ([0, 1, 2, 6, 7], [6, 7])
    followed = frames_of(dataset, follow=True, output_size=(8, 8), **options)
    frames = [[int(x["frame_index"]) for x in followed if x["track_id"] == track] for track in (0, 1)]
    assert frames == [list(range(8)), [0, 1, 2, 6, 7]]


def test_reviewed_is_set_in_yaml_and_locked(tmp_path):
    dataset = make_dataset(tmp_path, {"v": [box(0), box(1, **MODEL)]}, labels=["cat"], frames=2)
    text = f"dataset: {dataset.root}\nrelease: latest\nreviewed: true\n"
    (path := tmp_path / "run.yaml").write_text(text)
    assert CliRunner().invoke(app, ["pin", str(path)]).exit_code == 0
    assert len(vd.load_config(path).dataset()) == 1
    path.write_text(text.replace("true", "false"))
    with pytest.raises(ConfigError, match="reviewed"):
        vd.load_config(path).dataset()
