"""A followed clip shows one animal, with that animal's markers, and a box has no mask but its own."""

import numpy as np
import pytest

import vidlabel_data as vd
from tests.datasets import box, marker, mask
from tests.negatives.helpers import LEFT, RIGHT, frames_of, labelled
from tests.negatives.test_filters import pixels_at

pytestmark = pytest.mark.filterwarnings("ignore:.*a track that has several labels")
FOLLOW = {"follow": True, "output_size": (16, 16), "pixels": "none"}
PLACES = {"female": LEFT, "male": RIGHT}


def track(label, corners, frames, number=0, **columns):
    return [box(frame, corners, label, track_id=number, **columns) for frame in frames]


def centres(clip):
    return {round(float(x)) for x in clip["source_matrix"][:, 0].numpy() @ [8, 8, 1]}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (track("cat", LEFT, range(6)) + track("dog", RIGHT, range(9, 16)), [{14}, {110}]),
        (track("cat", LEFT, range(0, 8, 2)) + track("dog", RIGHT, range(1, 8, 2)), [{14}, {110}]),
        (
            track("cat", LEFT, range(8)) + [mask(n, pixels_at(RIGHT), "dog", track_id=0) for n in range(8)],
            [{14}, {110}],
        ),
        (track("cat", LEFT, [0, 1, 2, 4, 5, 7]) + track("dog", LEFT, [3, 6]), [{14}]),
    ],
    ids=["one after the other", "in turns", "at once", "one animal whose label flickers"],
)
def test_two_animals_that_share_a_track_id_have_a_crop_each(tmp_path, rows, expected):
    dataset = labelled(tmp_path, rows)
    dataset.build()
    assert list(map(centres, vd.ClipDataset(dataset, release="latest", length=8, **FOLLOW))) == expected


@pytest.mark.parametrize(
    ("label", "corners", "expected"),
    [
        ("dog", RIGHT, [(0, 0), (1, 400)]),
        ("dog", LEFT, [(0, 0), (1, 400)]),
        ("cat", RIGHT, [(0, 0), (0, 400)]),
        ("cat", LEFT, [(0, 400)]),
    ],
)
def test_a_box_takes_no_mask_of_another_object(tmp_path, label, corners, expected):
    dataset = labelled(tmp_path, [*track("cat", LEFT, [0]), mask(0, pixels_at(corners), label, track_id=0)])
    dataset.build()
    (sample,) = frames_of(dataset, masks=True)
    assert sorted(zip(sample["labels"].tolist(), sample["masks"].sum((1, 2)).tolist(), strict=True)) == expected


def import_events(dataset, folder, subjects, names=("female", "male")):
    rows = [f"one,v.mp4,{name},{act},STATE,0.0,0.28" for name, act in zip(names, ("groom", "sing"), strict=False)]
    header = "Observation id,Media file,Subject,Behavior,Behavior type,Start (s),Stop (s)"
    (folder / "events.csv").write_text("\n".join([header, *rows]))
    vd.import_labels(dataset, folder / "events.csv", subjects=subjects)


def behaviours(dataset, **options):
    """By where the crop is."""
    dataset.build()
    clips = vd.ClipDataset(dataset, release="latest", length=8, classes="markers", **FOLLOW, **options)
    return {min(centres(x)): np.array(clips.class_names)[x["frame_labels"].any(0).numpy()].tolist() for x in clips}


def save_sleap(path, places):
    import sleap_io as sio

    skeleton, video = sio.Skeleton(["head", "tail"]), sio.Video("v.mp4", open_backend=False)
    tracks = [sio.Track(name) for name in places]
    points = [np.reshape(corners, (2, 2)).astype(float) for corners in places.values()]
    frames = [
        sio.LabeledFrame(
            video, n, [sio.Instance.from_numpy(x, skeleton, track=own) for x, own in zip(points, tracks, strict=True)]
        )
        for n in range(8)
    ]
    sio.save_slp(sio.Labels(frames, [video], [skeleton], tracks), str(path), embed=False)
    return path


@pytest.mark.h5py
@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ({"male": RIGHT, "female": LEFT}, {14: ["groom"], 110: ["sing"]}),
        ({"female": RIGHT, "male": LEFT}, {110: ["groom"], 14: ["sing"]}),
        ({"he": RIGHT, "she": LEFT}, {14: ["groom"], 110: ["sing"]}),
        ({"other": (50, 20, 70, 40), "male": RIGHT}, {60: [], 110: ["sing"]}),
    ],
    ids=["another order", "proofread", "renamed", "one is gone"],
)
def test_markers_stay_with_their_animal_when_the_tracks_are_replaced(tmp_path, places, expected, recwarn):
    dataset = labelled(tmp_path)
    vd.import_labels(dataset, save_sleap(tmp_path / "v.slp", PLACES), label="cat", box_policy="tight")
    import_events(dataset, tmp_path, {"female": "female", "male": "male"})
    vd.import_labels(dataset, save_sleap(tmp_path / "v.slp", places), label="cat", box_policy="tight", replace=True)
    assert behaviours(dataset) == expected
    assert any("no longer has the tracks 0" in str(x.message) for x in recwarn) == ("other" in places)


def test_markers_stay_with_an_animal_without_a_name(tmp_path):
    def tracked(left, right):
        lines = [
            f"{n},{number},{x},20,20,20,1,-1,-1,-1" for n in range(1, 9) for number, x in ((left, 4), (right, 100))
        ]
        (tmp_path / "v.txt").write_text("\n".join(lines))
        vd.import_labels(dataset, tmp_path / "v.txt", format="mot", label="cat", replace=True)

    dataset = labelled(tmp_path)
    tracked(1, 2)
    dataset.add_annotations([marker(0, 7, "groom", track_id=1)], video_id="v")
    tracked(2, 1)
    assert behaviours(dataset) == {14: ["groom"], 110: []}


def pair(folder, *names):
    extras = [{"extra": {"vidlabel_data": {"name": name}}} for name in names] or [{}, {}]
    return labelled(
        folder, track("cat", LEFT, range(8), 0, **extras[0]) + track("cat", RIGHT, range(8), 1, **extras[1])
    )


def test_a_subject_that_is_not_tied_goes_to_the_track_of_its_name(tmp_path):
    import_events(dataset := pair(tmp_path, "female", "male"), tmp_path, {"female": "female"})
    assert behaviours(dataset) == {14: ["groom"], 110: ["sing"]}


def test_the_marker_of_an_unknown_subject_is_nobodys_and_makes_no_negative(tmp_path):
    import_events(dataset := pair(tmp_path), tmp_path, {"female": 0})
    with pytest.warns(vd.VidlabelWarning, match="'male' are tied to no track"):
        assert behaviours(dataset) == {14: ["groom"]}


def test_a_lone_animal_is_the_subject(tmp_path):
    import_events(dataset := labelled(tmp_path, track("cat", LEFT, range(8))), tmp_path, {}, names=["tom"])
    assert behaviours(dataset) == {14: ["groom"]}
