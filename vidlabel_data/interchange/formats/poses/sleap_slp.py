"""SLEAP projects and predictions (`.slp`), read by sleap-io."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from vidlabel_data.errors import require
from vidlabel_data.interchange.format import Format
from vidlabel_data.interchange.hdf5 import check_data_sets, open_hdf5
from vidlabel_data.interchange.reading import DEFAULT_LABEL, Reading
from vidlabel_data.interchange.rows import NO_TRACK, Objects, Shape
from vidlabel_data.spec.keypoints import Skeleton


def read(reading: Reading) -> None:
    sleap_io = require("sleap_io", "import")
    with open_hdf5(reading.path) as file:
        check_data_sets(file, reading.path)
    project = sleap_io.load_slp(str(reading.path.absolute()), open_videos=False)
    labels = {id(skeleton): _label(reading, skeleton, at) for at, skeleton in enumerate(project.skeletons)}
    tracks = {id(track): number for number, track in enumerate(project.tracks)}
    has_negatives = any(frame.is_negative for frame in project.labeled_frames)
    shapes: dict[str, list[Shape]] = defaultdict(list)
    for frame, place in zip(project.labeled_frames, _places(reading, project.labeled_frames), strict=True):
        if place is None:
            reading.leave_out("of another video", len(frame.instances))
            continue
        video_id, number = place
        # A prediction stays in the file after someone has corrected it.
        predictions = frame.unused_predictions if frame.has_user_instances else frame.predicted_instances
        reading.leave_out("prediction that a person corrected", len(frame.predicted_instances) - len(predictions))
        for instance in frame.user_instances + predictions:
            is_predicted = "score" in instance.points.dtype.names
            shape = Shape(
                number,
                labels[id(instance.skeleton)],
                tracks.get(id(instance.track), NO_TRACK),
                keypoints=np.column_stack([instance.points["xy"], 2 * instance.points["visible"]]),
                scores=instance.points["score"] if is_predicted else None,
                origin="model" if is_predicted else "human",
                details={"name": instance.track.name} if instance.track else {},
            )
            shapes[video_id].append(shape)
        if has_negatives and (frame.is_negative or frame.instances):
            reading.mark_inspected(video_id, [number])
    for video_id, found in shapes.items():
        reading.add_objects(video_id, Objects.of(found), from_pixel_centre=True)


def _label(reading: Reading, skeleton: Any, position: int) -> str:
    """The skeleton's own name, unless SLEAP made that up."""
    is_named = skeleton.name and not re.match(r"Skeleton-|.*\.(json|mat)$", skeleton.name)
    name = reading.options.label or (skeleton.name if is_named else DEFAULT_LABEL)
    if position and (reading.options.label or not is_named):
        name = f"{name}_{position + 1}"
    symmetries = sorted(sorted(pair) for pair in skeleton.symmetry_inds)
    return reading.label(name, Skeleton.named(skeleton.node_names, skeleton.edge_inds, symmetries or None))


def _places(reading: Reading, frames: list[Any]) -> list[tuple[str, int] | None]:
    """The video and frame number of each labelled frame. An image of a list becomes a video of its own."""
    originals = {id(frame.video): _original(frame.video) for frame in frames}
    movies = {key: video for key, video in originals.items() if isinstance(video.filename, str)}
    matches = reading.several_videos([[video.filename] for video in movies.values()])
    video_ids = dict(zip(movies, matches, strict=True))
    for key, video_id in video_ids.items():
        if video_id and (shape := movies[key].backend_metadata.get("shape")):
            reading.cover(video_id, (shape[2], shape[1]))
    stills = [frame for frame in frames if id(frame.video) not in movies]
    names = [originals[id(frame.video)].filename[frame.frame_idx] for frame in stills]
    images = iter(reading.register(names, [reading.path.parent]))
    places: list[tuple[str, int] | None] = []
    for frame in frames:
        if id(frame.video) not in movies:
            places.append((next(images), 0))
        else:
            video_id = video_ids[id(frame.video)]
            places.append((video_id, int(frame.frame_idx)) if video_id else None)
    return places


def _original(video: Any) -> Any:
    """A `.pkg.slp` embeds its pictures, but numbers them as the video that they came from does."""
    return video if video.source_video is None else _original(video.source_video)


SLEAP_SLP = Format("sleap_slp", "sleap", lambda file: file.has_suffix(".slp"), read, ("label", "root"))
