"""Made-up footage with exact labels for the task examples, so that they need no download.

Each function makes a dataset at `location`, with its videos beside it, unless one is there already.
"""

import shutil
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

import vidlabel_data as vd


def made_once(fill: Callable[[vd.Dataset, Path, np.random.Generator], None]) -> Callable[[str], vd.Dataset]:
    @wraps(fill)
    def make(location: str) -> vd.Dataset:
        if not Path(location).exists():
            print(f"Making {location}")
            dataset = vd.Dataset.create(location)
            try:
                fill(dataset, Path(location).parent / "videos", np.random.default_rng(0))
                dataset.build()
            except BaseException:
                shutil.rmtree(location)  # half a dataset would pass for a whole one next time
                raise
        return vd.Dataset.open(location)

    return make


@made_once
def balls(dataset: vd.Dataset, videos: Path, rng: np.random.Generator) -> None:
    """A folder of short videos for each class. No single frame tells how the ball moves."""
    for name, direction in {"rise": (0, -1), "fall": (0, 1), "roll": (1, 0)}.items():
        for number in range(30):
            ground, colour = texture(rng, (64, 48), rng.integers(50, 110, 3)), tuple(rng.integers(150, 256, 3))
            step = np.array(direction) * rng.uniform(0.7, 1.2) * (rng.choice([-1, 1]) if name == "roll" else 1)
            middle, radius, frames = rng.uniform((24, 18), (40, 30)), rng.uniform(4, 7), []
            for frame in range(24):
                frames.append(ground.copy())
                ImageDraw.Draw(frames[-1]).circle(tuple(middle + step * (frame - 12)), radius, colour)
            write_video(videos / name / f"{name}-{number:02}.mp4", frames)
    vd.import_labels(dataset, videos)


@made_once
def orchard(dataset: vd.Dataset, videos: Path, rng: np.random.Generator) -> None:
    """Pans along a hedge with small fruit. Boxes are on the whole frame, and views cut it into tiles."""
    width, height, length, speed = 480, 272, 8, 60
    colours = {"apple": (205, 60, 50), "lemon": (225, 205, 70)}
    dataset.add_labels(colours)
    for video_id in (f"hedge-{number}" for number in range(5)):
        hedge, fruit = texture(rng, (width + length * speed, height), (70, 110, 60)), []
        for centre in rng.uniform(14, np.array(hedge.size) - 14, (150, 2)):
            if all(np.abs(centre - (box[:2] + box[2:]) / 2).max() > 36 for _, box in fruit):
                label, radii = str(rng.choice(list(colours))), rng.uniform(8, 12) * rng.uniform(0.85, 1.15, 2)
                fruit.append((label, box := np.rint([*centre - radii, *centre + radii])))
                colour = tuple(colours[label] + rng.integers(-30, 30, 3))
                ImageDraw.Draw(hedge).ellipse((*box[:2], *box[2:] - 1), colour)

        frames, rows = [], []
        for frame, left in enumerate(range(0, length * speed, speed)):
            frames.append(hedge.crop((left, 0, left + width, height)))
            for label, box in fruit:
                seen = np.clip(box - (left, 0, left, 0), 0, (width, height, width, height))
                if seen[2] > seen[0]:
                    rows.append({"label": label, "start_frame": frame, "box": seen, "origin": "other"})
        with dataset.transaction() as change:
            change.add_video(write_video(videos / f"{video_id}.mp4", frames), video_id)
            change.add_annotations(rows, video_id)
            whole = vd.View(view_id=video_id, video_id=video_id, region=vd.Region(x=0, y=0, width=width, height=height))
            for tile in vd.tile_views(whole, (96, 96), overlap=0.25):
                change.add_view(tile)


@made_once
def mice(dataset: vd.Dataset, videos: Path, rng: np.random.Generator) -> None:
    """Two mice that look alike and behave independently. Each marker names the track that it is about."""
    size, bout, bouts = (240, 160), 24, 9
    motions = {"rest": (0, 0), "walk": (1.5, 0.06), "spin": (0, 0.35)}  # pixels and radians a frame
    dataset.add_labels(["mouse", *motions])
    for video_id in (f"cage-{number}" for number in range(6)):
        floor, rows = texture(rng, size, (170, 150, 120)), []
        frames = [floor.copy() for _ in range(bout * bouts)]
        for track in (0, 1):
            place, heading = rng.uniform(50, np.array(size) - 50), rng.uniform(0, 2 * np.pi)
            own = {"track_id": track, "origin": "other"}
            for number, name in enumerate(rng.permutation(list(motions) * (bouts // 3)).tolist()):
                (speed, turn), side, first = motions[name], rng.choice([-1, 1]), number * bout
                rows.append({"label": name, "start_frame": first, "end_frame": first + bout - 1} | own)
                for frame in range(first, first + bout):
                    heading += side * turn
                    ahead = np.array([np.cos(heading), np.sin(heading)])
                    if speed and not ((place + ahead * 20 > 0) & (place + ahead * 20 < size)).all():
                        heading, ahead = heading + np.pi, -ahead
                    place = np.clip(place + speed * ahead, 15, np.array(size) - 15)
                    box = draw_mouse(frames[frame], place, ahead)
                    rows.append({"label": "mouse", "start_frame": frame, "box": box} | own)
        dataset.add_video(write_video(videos / f"{video_id}.mp4", frames), video_id)
        dataset.add_annotations(rows, video_id)


@made_once
def playground(dataset: vd.Dataset, videos: Path, rng: np.random.Generator) -> None:
    """Untrimmed videos of a ball that mostly lies still. Its actions are labelled in seconds."""
    size, length, motions = np.array([48, 48]), 240, {"hop": (0, 1.5), "roll": (1.5, 0)}
    dataset.add_labels(motions)
    for video_id in (f"play-{number:02}" for number in range(16)):
        steps, rows, first = np.zeros((length, 2)), [], rng.integers(5, 40)
        while (end := first + rng.integers(14, 36)) < length - 4:
            label = str(rng.choice(list(motions)))
            steps[first:end] = motions[label]
            rows.append({"label": label, "start_s": first / 25, "end_s": end / 25, "origin": "other"})
            first = end + rng.integers(10, 50)
        ground, room = texture(rng, (48, 48), rng.integers(50, 110, 3)), size - 20
        colour, frames = tuple(rng.integers(170, 256, 3)), [ground.copy() for _ in range(length)]
        places = 10 + np.abs((rng.uniform(0, 2 * room) + steps.cumsum(axis=0)) % (2 * room) - room)  # it bounces
        for frame, place in zip(frames, places, strict=True):
            ImageDraw.Draw(frame).circle(tuple(place), 6, colour)
        dataset.add_video(write_video(videos / f"{video_id}.mp4", frames), video_id)
        dataset.add_annotations(rows, video_id)


@made_once
def badges(dataset: vd.Dataset, videos: Path, rng: np.random.Generator) -> None:
    """Videos without labels. In each, one badge in two colours drifts over a ground that keeps changing."""
    with dataset.transaction() as change:
        for video_id in (f"badge-{number:03}" for number in range(150)):
            (rim, core), frames = rng.integers(0, 256, (2, 3)), []
            for place in np.linspace(*rng.uniform(9, 23, (2, 2)), 12):
                frames.append(texture(rng, (32, 32), rng.integers(30, 226, 3)))
                ImageDraw.Draw(frames[-1]).circle(tuple(place), 7, tuple(core), tuple(rim), width=3)
            change.add_video(write_video(videos / f"{video_id}.mp4", frames), video_id)


def draw_mouse(picture: Image.Image, place: np.ndarray, ahead: np.ndarray) -> tuple[float, ...]:
    """Returns the box of its body."""
    centres, radii = place + np.outer([-5, 0, 6, 10], ahead), np.array([[7], [6.5], [4.5], [2.5]])
    for centre, radius in zip(centres, radii[:, 0], strict=True):
        ImageDraw.Draw(picture).circle(tuple(centre), radius, (45, 40, 40))
    return (*(centres - radii).min(axis=0), *(centres + radii).max(axis=0))


def texture(rng: np.random.Generator, size: tuple[int, int], colour: Iterable[int]) -> Image.Image:
    blotches = np.array(colour) + rng.normal(0, 18, (size[1] // 6, size[0] // 6, 1))
    return Image.fromarray(blotches.clip(0, 255).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def write_video(path: Path, frames: list[Image.Image]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"g": "24", "preset": "veryfast", "threads": "1"})
        stream.width, stream.height = frames[0].size
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return path
