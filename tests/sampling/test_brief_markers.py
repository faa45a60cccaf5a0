"""No stride loses a marker, and options that surprise say so."""

import re
import warnings

import pytest

import vidlabel_data as vd
from tests.datasets import box, make_dataset, marker

FRAMES = 40
SPACINGS = [{"stride": 4}, {"stride": 3}, {"fps": 7}, {"stride": [2, 5]}]


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    """Each frame has a point event with a class of its own."""
    names = [f"at{frame}" for frame in range(FRAMES)]
    rows = {"a": [marker(frame, frame, name) for frame, name in enumerate(names)]}
    view = {"view_id": "tight", "video_id": "a", "frame_range": (0, 13)}
    return make_dataset(tmp_path_factory.mktemp("points"), rows, labels=names, frames=FRAMES, views=[view])


def clips(folder, **options):
    return vd.ClipDataset(folder, release="latest", **{"length": 4, "pixels": "none"} | options)


def drawn(dataset, epochs=1):
    loader = vd.make_loader(dataset, batch_size=64)
    batches = [batch for _ in range(epochs) for batch in loader]
    return [pair for x in batches for pair in zip(x["label"].tolist(), x["frame_index"].tolist(), strict=True)]


@pytest.mark.parametrize("spacing", SPACINGS)
def test_the_grid_has_a_clip_of_a_lone_event_wherever_that_lies(tmp_path_factory, spacing):
    rows = {f"v{frame:02}": [marker(frame, frame)] for frame in range(FRAMES)}
    folder = tmp_path_factory.getbasetemp() / "lone"
    if not folder.exists():
        make_dataset(folder, rows, frames=FRAMES)
    for jitter in (False, True):
        (batch,) = vd.make_loader(clips(folder / "dataset", jitter=jitter, **spacing), batch_size=200)
        assert set(batch["video_id"]) == set(rows) and (batch["label"] == 2).all()


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("options", [{}, {"jitter": True, "count": 2}, {"views": "tight", "jitter": True}])
def test_a_clip_at_a_point_event_shows_it(points, spacing, options):
    found = drawn(clips(points, anchor="marker", **spacing, **options), 6)
    assert all(label in frames for label, frames in found)
    assert len({label for label, _ in found}) == (14 if "views" in options else FRAMES)


def test_clips_from_end_to_end_show_it_too_and_jitter_reaches_every_position(points):
    found = drawn(clips(points, anchor="marker", stride=4, ends=True, count=3))
    assert all(label in frames for label, frames in found)
    found = drawn(clips(points, anchor="marker", stride=4, jitter=True, labels="at20"), 40)
    assert {frames.index(20) for _, frames in found} == {0, 1, 2, 3}


@pytest.mark.parametrize("spacing", [*SPACINGS, {}, {"spread": True}, {"stride": 30}])
@pytest.mark.parametrize("length", [3, 4, 6])
def test_the_centre_is_the_middle_one_of_the_frames_that_are_no_padding(points, spacing, length):
    dataset = clips(points, anchor="video", count=3, label_rule="centre", length=length, **spacing)
    for clip in dataset:
        frames = clip["frame_index"][clip["valid"]]
        assert clip["label"] == frames[len(frames) // 2]


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    rows = {"start": [marker(0, 19)], "whole": [marker(0, 58)], "boxed": [box(30)], "other": [marker(5, 9, "rest")]}
    return make_dataset(tmp_path_factory.mktemp("uneven"), rows)


def test_a_box_that_is_no_class_leaves_the_clips_of_markers(uneven):
    def starts(videos):
        found = clips(uneven, labels="jump", videos=videos, length=10)
        return [(x["video_id"], int(x["frame_index"][0])) for x in found if x["label"] == 0]

    assert starts(["start", "boxed"]) == starts(["start"]) == [("start", 0), ("start", 10)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"videos": ["start", "whole"], "anchor": "video"}, "much of 'start'. To divide whole videos, set frames: all"),
        ({"videos": "start", "anchor": "video", "frames": "annotated"}, None),
        ({"videos": "start", "anchor": "video", "frames": "all"}, None),
        ({"videos": "start", "anchor": "video", "ends": True}, None),
        ({"videos": "start", "anchor": "video", "spread": True}, None),
        ({"videos": "start", "anchor": "video", "length": 50}, None),
        ({"videos": ["start", "boxed"]}, "no sample: 'start'. .*frames: all, or set classes: markers"),
        ({"labels": "jump", "anchor": "marker"}, "no sample: 'boxed', 'other'. A sample needs a marker"),
        ({"frames": "all"}, None),
        ({}, "no sample: .other., .start., .whole."),
        ({"videos": "whole", "short_side": 32, "fit": "crop"}, "fit 'crop' has no effect with short_side"),
        ({"videos": "whole", "short_side": 32}, None),
    ],
)
def test_a_surprise_gets_one_warning_where_it_bites(uneven, options, words):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        drawn(clips(uneven, **options))
    found = [str(x.message) for x in caught if x.category is vd.VidlabelWarning]
    assert len(found) == bool(words) and (not words or re.search(words, found[0])), found
