"""Two scenes from two cameras each, and what any sample of them must hold.

A frame's number is the grey of its background, so every crop shows it. Objects are white.
"""

from functools import cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np

import vidlabel_data as vd
from tests.sounds import FPS, cut, hear_all, write_with_sound
from tests.videos import write_video

WIDTH, HEIGHT, FRAMES = 96, 64, 30
RATES = {"one_a": FPS, "one_b": 4, "two_a": FPS, "two_b": FPS}  # the second is mute
REGION, WINDOWS = (16, 8, 88, 56), [(1, 19), (24, 25)]
POINTS = ["left", "right"]


class Thing(NamedTuple):
    video: str
    frame: int
    track: int
    label: str
    box: tuple


class Bout(NamedTuple):
    video: str
    first: int
    last: int
    track: int | None
    label: str


def things_in(video, frame):
    if 12 <= frame < 15:  # nobody has labelled these
        return []
    car = Thing(video, frame, 0, "car", (20 + frame, 10, 44 + frame, 30))
    person = Thing(video, frame, 1, "person", (70 - 2 * frame, 36, 90 - 2 * frame, 54))
    return [car, person, *[Thing(video, frame, 2, "car", (0, 0, 14, 20))] * (frame % 2)]  # the last is a crowd


_ids = count(1)
THINGS = {next(_ids): x for video in RATES for frame in range(FRAMES) for x in things_in(video, frame)}
BOUTS = {
    next(_ids): Bout(video, *bout)
    for video in RATES
    for bout in [(2, 8, 0, "jump"), (6, 6, 1, "rest"), (19, 27, None, "rest")]
}
_hear_all = cache(hear_all)


def grey(video, frame):
    """Frames whose greys are neighbours lie 11 apart."""
    return 30 + 6 * ((11 * frame + 7 * list(RATES).index(video)) % FRAMES)


def draw(video, frame, size):
    image = np.full((size[1], size[0], 3), grey(video, frame), np.uint8)
    for left, top, right, bottom in (x.box for x in things_in(video, frame)):
        image[top:bottom, left:right] = 255
    return image


def points_of(thing):
    left, top, right, bottom = thing.box
    return np.array([(left + 3, top + 5, 2), (right - 3, bottom - 5, 2)], float)


def make_scenes(folder):
    dataset = vd.Dataset.create(folder / "dataset")
    dataset.add_labels([*(vd.Skeleton.named(POINTS).on(x) for x in ("car", "person")), "jump", "rest"])
    for video, rate in RATES.items():
        path, picture = folder / f"{video}.mov", {"size": (WIDTH, HEIGHT), "draw": partial(draw, video)}
        if rate == FPS:
            write_with_sound(path, "pcm_s16le", FRAMES / FPS, rate=8000, layout="mono", **picture)
        else:
            write_video(path, FRAMES, rate=rate, gop=7, **picture)
        dataset.add_video(path, video_id=video)
        dataset.set_video_extra(video, {"name": video})
        region = vd.Region(x=REGION[0], y=REGION[1], width=REGION[2] - REGION[0], height=REGION[3] - REGION[1])
        dataset.add_view(vd.View(view_id=f"{video}.part", video_id=video, region=region, frame_ranges=WINDOWS))
        rows = [_row(number, x) for number, x in (THINGS | BOUTS).items() if x.video == video]
        unsure = {"label": "car", "start_frame": 13, "track_id": 0, "box": (30, 10, 60, 30), "confidence": 0.1}
        dataset.add_annotations([*rows, unsure | {"origin": "model"}], video_id=video)
    dataset.build()
    return dataset


def _row(number, x):
    row = {"annotation_id": number, "label": x.label, "track_id": x.track, "origin": "human"}
    row |= {"origin": "model", "status": "approved"} if number % 2 else {}
    row["extra"] = {"number": number, "name": f"row {number}"}
    if isinstance(x, Bout):
        return row | {"start_frame": x.first, "end_frame": x.last}
    row |= {"start_frame": x.frame, "ignore": x.track == 2, "keypoints": points_of(x).tolist()}
    if x.label == "car":
        return row | {"box": x.box}
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[x.box[1] : x.box[3], x.box[0] : x.box[2]] = True
    return row | {"mask": mask}


def judge(sample, options, folder):
    """Whichever frames the sample says that it has, all else must be theirs."""
    sample = {key: x.numpy() if hasattr(x, "numpy") else x for key, x in sample.items()}
    frames, length = sample["frame_index"].reshape(-1).tolist(), options.get("length", 1)
    assert len(frames) == length and frames == sorted(frames)
    np.testing.assert_allclose(sample["time_s"].reshape(-1), np.divide(frames, RATES[sample["video_id"]]), atol=1e-6)
    if sample["view_id"]:
        assert any(first <= frames[0] and frames[-1] <= last for first, last in WINDOWS)
    pixels = sample.get("video", sample.get("image"))
    assert (pixels is None) == (options["pixels"] == "none")
    size = sample["image_size"] if pixels is None else pixels.shape[:-3:-1]
    key_frame = options.get("at", length // 2) % length if options.get("anchor") == "frame" else None
    for at, frame in enumerate(frames):
        view = _Shown(sample["source_matrix"].reshape(-1, 3, 3)[at], size, sample["view_id"])
        if pixels is not None:
            _judge_image(pixels.reshape(length, *pixels.shape[-3:])[at], sample["video_id"], frame, view, options)
        own = np.flatnonzero(sample.get("clip_position", np.zeros(len(sample["boxes"]))) == at)
        is_known = key_frame in (None, at) and bool(things_in(sample["video_id"], frame))
        if options.get("together", {}).get("by") == "crop" and "ignored" not in options:
            is_known &= all(x.track != 2 for x in things_in(sample["video_id"], frame)) or bool(sample["view_id"])
        # An image without objects may still show the crowd, and a followed crowd has gaps.
        assert sample["annotated"].reshape(-1)[at] in (is_known, is_known and bool(len(own)))
        if key_frame in (None, at):
            _judge_objects(sample, own, frame, view, options)
        else:
            assert not len(own)
    _judge_markers(sample, frames, options)
    if "audio" in options:
        _judge_sound(sample, frames, folder)


class _Shown:
    """Where in the video's picture an image lies."""

    def __init__(self, matrix, size, view_id):
        self.matrix, self.region = matrix.astype(float), REGION if view_id else (0, 0, WIDTH, HEIGHT)
        x, y = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
        self.x, self.y, _ = np.einsum("ij,jhw->ihw", self.matrix, [x, y, np.ones_like(x)])
        self.bounds = _cut(_moved((0, 0, *size), self.matrix), self.region)

    def inside(self, box, margin):
        return (
            (self.x > box[0] + margin)
            & (self.y > box[1] + margin)
            & (self.x < box[2] - margin)
            & (self.y < box[3] - margin)
        )


def _moved(box, matrix):
    corners = np.reshape(box, (2, 2)) @ matrix[:2, :2].T + matrix[:2, 2]
    return np.append(corners.min(axis=0), corners.max(axis=0))


def _cut(box, bounds):
    return np.clip(box, np.tile(bounds[:2], 2), np.tile(bounds[2:], 2))


def _area(box):
    return (box[2] - box[0]) * (box[3] - box[1])


def _judge_image(image, video, frame, view, options):
    assert len(image) == (3 if options["pixels"] == "rgb" else 1)
    levels = image.astype(float).mean(axis=0)
    if options["pixels"] == "gray16":
        levels = (levels - 16) * 255 / 219
    background = view.inside(view.region, 2)
    for thing in things_in(video, frame):
        background &= ~view.inside(thing.box, -2)
        assert (levels[view.inside(_cut(thing.box, view.region), 4)] > 230).all()
    if background.sum() > 20:
        error = abs(np.median(levels[background]) - grey(video, frame))
        assert error < (6 if "cache_format" in options else 4), (video, frame, error)


def _judge_objects(sample, own, frame, view, options):
    there = {
        number: thing
        for number, thing in THINGS.items()
        if (thing.video, thing.frame) == (sample["video_id"], frame)
        and (thing.track != 2 or "ignored" in options)
        and thing.track == sample.get("track_id", thing.track)
    }
    found = sample["annotation_ids"][own].tolist()
    in_sight = {number for number, x in there.items() if _area(_cut(x.box, view.bounds)) > 0.3 * _area(x.box)}
    assert in_sight <= set(found) <= set(there) and len(set(found)) == len(found)
    names = sample["class_names"]
    for at, number in zip(own, found, strict=True):
        thing = there[number]
        np.testing.assert_allclose(_moved(sample["boxes"][at], view.matrix), _cut(thing.box, view.bounds), atol=0.05)
        assert (names[sample["labels"][at]], sample["track_ids"][at]) == (thing.label, thing.track)
        if "ignored" in options:
            assert sample["is_ignored"][at] == (thing.track == 2)
        if "extra" in options:
            assert (sample["object.number"][at], sample["object.name"][at]) == (number, f"row {number}")
        if "track_labels" in options:
            actions = {x.label for x in _bouts(sample, frame, frame).values() if x.track == thing.track}
            assert {names[x] for x in np.flatnonzero(sample["track_labels"][at])} == actions
        if "masks" in options:
            mask, has_mask = sample["masks"][at], thing.label == "person"
            assert sample["has_mask"][at] == has_mask and not mask[~view.inside(thing.box, -3)].any()
            assert (mask[view.inside(_cut(thing.box, view.region), 3)] == has_mask).all()
        if "keypoints" in options:
            points, bounds = points_of(thing)[:, :2], view.bounds
            seen = sample["keypoints"][at][sample["keypoints"][at][:, 2] > 0, :2]
            distance = abs((seen @ view.matrix[:2, :2].T + view.matrix[:2, 2])[:, None] - points).max(axis=2)
            assert (distance.min(axis=1) < 0.05).all()
            assert len(seen) >= ((points > bounds[:2] + 0.1) & (points < bounds[2:] - 0.1)).all(axis=1).sum()


def _bouts(sample, first, last):
    return {
        number: x
        for number, x in BOUTS.items()
        if x.video == sample["video_id"] and x.first <= last and x.last >= first
        if x.track in (None, sample.get("track_id", x.track))
    }


def _judge_markers(sample, frames, options):
    names, rate = sample["class_names"], RATES[sample["video_id"]]
    for at, frame in enumerate(frames):
        bouts, marked = _bouts(sample, frame, frame), sample["frame_labels"].reshape(len(frames), -1)[at]
        assert {names[x] for x in np.flatnonzero(marked)} == {x.label for x in bouts.values()}
        if "extra" in options:
            shortest = min(bouts, key=lambda x: bouts[x].last - bouts[x].first, default=np.nan)
            np.testing.assert_equal(sample["frame.number"].reshape(-1)[at], shortest)
    touching = _bouts(sample, frames[0], frames[-1])
    label = names[sample["label"]] if sample["label"] >= 0 else None
    is_placed_here = options.get("together", {}).get("by") != "camera" or sample["member"] == 0
    if options.get("anchor") != "marker":
        assert label is None or label in {x.label for x in touching.values()}
    elif is_placed_here and (number := int(sample["marker_id"])) < 0:
        assert not touching and label is None
    elif is_placed_here:
        assert label == touching[number].label
        assert any(touching[number].first <= frame <= touching[number].last for frame in frames)
        assert sample.get("marker.name", f"row {number}") == f"row {number}"
    if "extra" in options:
        assert sample["video.name"] == sample["video_id"]
    if "segments" in options:
        assert sample["segment_ids"].tolist() == list(touching)
        assert [names[x] for x in sample["segment_labels"]] == [x.label for x in touching.values()]
        expected = np.reshape([(x.first, x.last + 1) for x in touching.values()], (-1, 2))
        np.testing.assert_allclose(sample["segments"], (expected - frames[0]) / rate, atol=1e-5)
        assert "extra" not in options or sample["segment.name"] == [f"row {number}" for number in touching]


def _judge_sound(sample, frames, folder):
    video = sample["video_id"]
    length = round((frames[-1] + 1 - frames[0]) / RATES[video] * 8000)
    assert sample["has_audio"] == (RATES[video] == FPS)
    expected = np.zeros((1, length))
    if sample["has_audio"]:
        expected = cut(_hear_all(folder / f"{video}.mov", 8000), frames[0] / FPS, length, 8000)
    np.testing.assert_allclose(sample["audio"], expected, atol=1e-6)
