"""A SLEAP project (`.slp`) that points at the dataset's videos, written by sleap-io."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from vidlabel_data.errors import VideoError, require, some
from vidlabel_data.files.urls import shown
from vidlabel_data.interchange.export.items import Item, VideoItems
from vidlabel_data.interchange.export.new_files import staged
from vidlabel_data.interchange.export.pictures import is_still, own_pictures, picture_name, save_pictures
from vidlabel_data.interchange.export.record import Part
from vidlabel_data.interchange.export.writer import Export, Writer, Written, refuse_existing, refuse_ignored
from vidlabel_data.interchange.geometry.pixel_centres import HALF_PIXEL
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.picture_folders import is_picture_folder


def refuses(item: Item) -> str | None:
    return refuse_ignored(item) if item.points else "without keypoints"


def write(export: Export) -> Written:
    refuse_existing(export.target)
    sio = require("sleap_io", "import")
    # SLEAP is made for one skeleton a project, so those that the file does not use are left out.
    used = {item.label for item in export.items}
    export.labels = [label for label in export.labels if label.name in used] or export.labels
    export.check_keypoint_names()
    skeletons = {x.name: _skeleton(sio, x.name, export.source.skeletons[x.name]) for x in export.labels}
    tracks = [sio.Track(name) for name in _name_tracks(export.videos)]
    videos, frames, suggestions = [], [], []
    for video, file in zip(export.videos, _files(export), strict=True):
        videos.append(movie := _video(sio, video, file))
        for number, items in video.by_frame().items():
            is_complete = number not in video.incomplete
            if items or is_complete:
                instances = [_instance(sio, item, skeletons[item.label], tracks) for item in items]
                frames.append(sio.LabeledFrame(movie, number, instances, is_negative=not items))
            if export.is_for_review or not is_complete:
                suggestions.append(sio.SuggestionFrame(movie, number))
    project = sio.Labels(
        labeled_frames=frames,
        videos=videos,
        skeletons=list(skeletons.values()),
        tracks=tracks,
        suggestions=suggestions,
        provenance={"vidlabel_export": export.id},
    )
    with staged(export.target) as path:
        sio.save_slp(project, str(path), embed=False)
    holds: set[Part] = {"keypoints", "label", "track", "name", "confidence", "scores"}
    return Written(export.target, holds, drops=lambda item: set() if item.is_predicted else {"confidence", "scores"})


def _skeleton(sio: Any, name: str, skeleton: Skeleton) -> Any:
    made = sio.Skeleton(list(skeleton.names), name=name)
    for a, b in skeleton.edges:
        made.add_edge(skeleton.names[a], skeleton.names[b])
    for a, b in skeleton.symmetries:
        made.add_symmetry(skeleton.names[a], skeleton.names[b])
    return made


def _name_tracks(videos: list[VideoItems]) -> list[str]:
    """The project's tracks, which all videos share by name. Each object is given its place among them."""
    places: dict[str, int] = {}
    for video in videos:
        own = {item.file_track: item.name for item in video.items if item.file_track is not None}
        wanted = {number: own[number] or f"track_{number}" for number in sorted(own)}
        uses = Counter(wanted.values())
        names = {number: name if uses[name] == 1 else f"{name}_{number}" for number, name in wanted.items()}
        for name in names.values():
            places.setdefault(name, len(places))
        for item in video.items:
            if item.file_track is not None:
                item.name = names[item.file_track]
                item.file_track = places[item.name]
    return list(places)


def _instance(sio: Any, item: Item, skeleton: Any, tracks: list[Any]) -> Any:
    points = np.array([point[:2] if point else (np.nan, np.nan) for point in item.points])
    points -= 0 if item.is_unshifted else HALF_PIXEL
    track = None if item.file_track is None else tracks[item.file_track]
    if not item.is_predicted:
        return sio.Instance.from_numpy(points, skeleton, track=track)
    score = np.nan if item.confidence is None else item.confidence
    scores = np.array(item.scores or [np.nan] * len(points))
    return sio.PredictedInstance.from_numpy(points, skeleton, point_scores=scores, score=score, track=track)


def _files(export: Export) -> list[str | list[str]]:
    """What SLEAP is to open for each video: a film, or a list of pictures."""
    files: list[str | list[str]] = []
    missing, turned, to_save = [], [], []
    for video in export.videos:
        metadata = video.metadata
        try:
            location, pictures = export.locator.locate(metadata), list(own_pictures(metadata, export.locator))
        except VideoError:
            location, pictures = metadata.sources[0].uri if metadata.sources else f"{video.id}.mp4", []
            missing.append(video.id)
        else:
            if not pictures and (is_still(metadata) or is_picture_folder(metadata)):
                # SLEAP numbers frames by their place in the list, so all of them are saved.
                to_save.append(replace(video, frames=list(range(metadata.frame_count))))
                pictures = [str(export.target.parent / picture_name(metadata, n)) for n in to_save[-1].frames]
        turned += [video.id] if metadata.rotation and not pictures else []
        files.append(pictures or ([shown(location)] if is_still(metadata) else shown(location)))
    save_pictures(export, to_save, export.target.parent)
    export.note(len(missing), f"Videos that are missing or changed, so find them in SLEAP: {{}} ({some(missing)}).")
    advice = "The points fit the upright picture, which SLEAP shows with its opencv or FFMPEG backend, but not pyav."
    export.note(len(turned), f"Videos stored turned: {{}} ({some(turned)}). {advice}")
    return files


def _video(sio: Any, video: VideoItems, file: str | list[str]) -> Any:
    """Described from the metadata, so that the file is not opened."""
    width, height = video.metadata.display_size
    facts = {"shape": [video.metadata.frame_count, height, width, 3], "grayscale": False}
    if isinstance(file, list):
        facts |= {"type": "ImageVideo", "filename": file[0], "filenames": file, "height_": height, "width_": width}
    else:
        facts |= {"type": "MediaVideo", "filename": file, "bgr": True, "dataset": "", "input_format": ""}
    return sio.Video(file, backend_metadata=facts, open_backend=False)


SLEAP_SLP = Writer("sleap_slp", write, (".slp",), refuses=refuses, needs_skeleton=True, lists_frames=True)
