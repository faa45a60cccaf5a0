"""SLEAP projects and predictions (`.slp`). sleap-io reads their skeletons, videos and shapes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from vidlabel_data.errors import require
from vidlabel_data.interchange.format import Format
from vidlabel_data.interchange.formats.poses.crops import set_crop
from vidlabel_data.interchange.formats.poses.sleap_shapes import (
    Drawn,
    count_corrected,
    encoded,
    read_shapes,
    unread_shapes,
)
from vidlabel_data.interchange.formats.poses.sleap_tables import Poses, PoseTables, read_rows
from vidlabel_data.interchange.formats.poses.sleap_videos import Target, find_targets
from vidlabel_data.interchange.geometry.inset import Inset
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.hdf5 import check_data_sets, open_hdf5
from vidlabel_data.interchange.reading import DEFAULT_LABEL, Reading
from vidlabel_data.interchange.rows import NO_TRACK, Objects, Shape, mask_row, members
from vidlabel_data.intervals import Ints
from vidlabel_data.spec.keypoints import Skeleton
from vidlabel_data.spec.masks import read_mask_header
from vidlabel_data.store.validation.rows import group_positions

_TABLES = Fields(
    "tables",
    read="metadata|provenance_json|videos_json|video_crops|tracks_json|frames|instances|points|pred_points|"
    "negative_frames|bboxes|centroids|masks|mask_rle|mask_categories|mask_names|video",
    harmless="suggestions_json|sessions_json|session_data|identity|categories|embeddings|events|"
    "event_types|mask_sources|mask_score_map_index|mask_score_maps|rois|roi_wkb|roi_categories|roi_names|"
    "roi_sources|label_images|label_image_objects|label_image_data|label_image_sources|label_image_obj_categories|"
    "label_image_obj_names|label_image_score_map_index|label_image_score_maps",
)
_NEXT_FORMAT = 3


def read(reading: Reading) -> None:
    require("sleap_io", "import")
    slp = import_module("sleap_io.io.slp")  # the package loads its modules only when they are asked for
    with open_hdf5(reading.path) as file:
        check_data_sets(file, reading.path)
        if (version := file["metadata"].attrs["format_id"]) >= _NEXT_FORMAT:
            raise reading.error(f"it is in version {version:g} of SLEAP's format. Save it with an older sleap-io.")
        filled = (name for name, table in file.items() if getattr(table, "size", 1))
        reading.check_fields(_TABLES, (re.sub(r"^video\d+$", "video", name) for name in filled))
        _Project(reading, file, slp).add()


class _Project:
    def __init__(self, reading: Reading, file: Any, slp: Any) -> None:
        path = str(reading.path.absolute())
        self.reading, self.file = reading, file
        videos, skeletons = slp.read_videos(path, open_backend=False), slp.read_skeletons(path)
        if "video_crops" in file and not hasattr(slp, "read_video_crops"):
            raise reading.error("it labels crops of its videos, which this version of sleap-io ignores. Upgrade that.")
        self.track_names = [track.name for track in slp.read_tracks(path)]
        self.tables = PoseTables(file, [len(skeleton.nodes) for skeleton in skeletons])
        reading.check_rows(int(self.tables.counts.sum()))
        self.labels = _labels(reading, skeletons, self.tables.used_skeletons)
        self.videos = _video_positions(videos, self.tables.videos)  # of each row of the table of frames
        if ((self.videos < 0) | (self.videos >= len(videos))).any():
            raise reading.error("its frames refer to videos that it does not list.")
        self.shapes = read_shapes(reading, file, slp, videos)
        self.linked: dict[int, list[Drawn]] = defaultdict(list)  # by the row of their pose
        frames = {at: [self.tables.numbers[x]] for at, x in enumerate(group_positions(self.videos)) if len(x)}
        for drawn in self.shapes:
            frames.setdefault(drawn.video, []).append(np.array([drawn.frame]))
            self.linked[-1 if drawn.instance is None else drawn.instance].append(drawn)
        self.targets = find_targets(reading, videos, {at: np.unique(np.concatenate(x)) for at, x in frames.items()})
        self.masks: list[tuple[Drawn, Shape]] = []
        provenance = slp.read_provenance(path, slp.read_metadata(path)) if "provenance_json" in file else None
        if export := (provenance or slp.read_metadata(path).get("provenance") or {}).get("vidlabel_export"):
            reading.export_ids.add(str(export))
        self.is_export = bool(export)

    def add(self) -> None:
        for poses in self.tables.pieces():
            count_corrected(self.reading, poses.is_corrected.sum())
            objects, videos = self._objects(poses), self.videos[poses.frames]
            for rows in np.split(np.arange(len(videos)), np.flatnonzero(np.diff(videos)) + 1):
                self._add_objects(int(videos[rows[0]]), objects, rows[~poses.is_corrected[rows]])
        self._add_lone_shapes()
        for drawn, shape in self.masks:
            self._add_mask(drawn, shape)
        for kind, video, frame in unread_shapes(self.file):
            if video in self.targets and frame >= 0 and (place := self.targets[video].place(frame)):
                self.reading.lose(place[0], [place[1]], f"one of its {kind}")
            else:
                self.reading.leave_out(f"one of its {kind}")
        if "events" in self.file:
            self.reading.leave_out("one of its events", len(self.file["events/video"]))
        self._mark_frames()

    def _objects(self, poses: Poses) -> Objects:
        """With the file's frame numbers. A box that is tied to a pose is that pose's own."""
        labels, tracks = [self.labels[at] for at in poses.skeletons.tolist()], poses.tracks.clip(NO_TRACK)
        details = {track: members(self._details(track)) for track in set(tracks.tolist())}
        named = [details[track] for track in tracks.tolist()]
        origins = ["model" if is_predicted else "human" for is_predicted in poses.is_predicted.tolist()]
        boxes = np.full((len(tracks), 4), np.nan)
        for row in np.flatnonzero(np.isin(poses.ids, list(self.linked))):
            for drawn in self.linked.pop(pose := int(poses.ids[row])):
                if poses.is_corrected[row]:
                    continue
                if drawn.kind == "bboxes":
                    boxes[row] = drawn.shape.bounds
                elif drawn.kind == "masks":
                    tracks[row] = tracks[row] if tracks[row] >= 0 else len(self.track_names) + pose
                    shape = Shape(drawn.frame, labels[row], int(tracks[row]), origin=origins[row])
                    self.masks.append((drawn, shape))
                else:
                    self.reading.leave_out("centroid of a pose")
        frames = self.tables.numbers[poses.frames]
        return Objects(
            frames,
            labels,
            tracks,
            boxes,
            keypoints=poses.keypoints,
            scores=poses.scores,
            confidence=poses.confidence,
            origins=origins,
            details=named,
        )

    def _details(self, track: int) -> dict[str, str]:
        return {"name": self.track_names[track]} if track >= 0 else {}

    def _add_objects(self, video: int, objects: Objects, rows: Ints) -> None:
        target = self.targets[video]
        if target.video_id:
            by_video = {target.video_id: (rows, objects.frames[rows])}
        else:
            found = defaultdict(list)
            for row in rows.tolist():
                if place := target.place(int(objects.frames[row])):
                    found[place[0]].append((row, place[1]))
            by_video = {video_id: tuple(np.array(pairs).T) for video_id, pairs in found.items()}
            self.reading.leave_out(target.reason, len(rows) - sum(map(len, found.values())))
        for video_id, (chosen, frames) in by_video.items():
            self._enter(video_id, target)
            self.reading.add_objects(video_id, replace(objects.part(chosen), frames=frames), from_pixel_centre=True)

    def _enter(self, video_id: str, target: Target) -> None:
        """Several of the file's videos may be crops of one."""
        if crop := target.backend.get("crop"):
            set_crop(self.reading, video_id, crop[:2])
        else:
            self.reading.set_inset(video_id, Inset())

    def _add_lone_shapes(self) -> None:
        by_video: dict[int, list[tuple[Shape, Sequence[float]]]] = defaultdict(list)
        first_free = len(self.track_names) + len(self.file["instances"])
        for at, drawn in enumerate(drawn for listed in self.linked.values() for drawn in listed):
            track, score = NO_TRACK if drawn.track is None else drawn.track, drawn.score
            label = self.reading.label(drawn.category or self.reading.options.label or DEFAULT_LABEL)
            origin = "human" if score is None else "model"
            shape = Shape(drawn.frame, label, track, confidence=score, origin=origin, details=self._details(track))
            if drawn.kind == "masks":
                self.masks.append((drawn, replace(shape, track=track if track >= 0 else first_free + at)))
            elif drawn.kind == "bboxes":
                by_video[drawn.video].append((replace(shape, box=drawn.shape.bounds), (np.nan, np.nan)))
            else:
                by_video[drawn.video].append((shape, (drawn.shape.x, drawn.shape.y)))
        for video, found in by_video.items():
            objects = replace(Objects.of([x for x, _ in found]), centres=np.array([x for _, x in found], np.float64))
            self._add_objects(video, objects, np.arange(len(found)))

    def _add_mask(self, drawn: Drawn, shape: Shape) -> None:
        if (place := (target := self.targets[drawn.video]).place(drawn.frame)) is None:
            self.reading.leave_out(target.reason)
            return
        self._enter(place[0], target)
        mask = encoded(drawn.shape, self.reading.picture_size(place[0]))
        x0, _, x1, _ = read_mask_header(mask).box
        if x1 <= x0:
            self.reading.lose(place[0], [place[1]], "empty mask")
        else:
            row = mask_row(replace(shape, frame=place[1]), mask)
            self.reading.add_rows(place[0], [row | {"confidence": drawn.score and min(max(drawn.score, 0), 1)}])

    def _mark_frames(self) -> None:
        """Only a project that marks negative frames says that its other frames are complete."""
        table = read_rows(self.file["negative_frames"]) if "negative_frames" in self.file else {}
        negatives = set(zip(table["video_id"].tolist(), table["frame_idx"].tolist(), strict=True)) if table else set()
        if not (negatives or self.is_export or self.reading.options.corrects):
            return
        for row, (video, frame) in enumerate(zip(self.videos.tolist(), self.tables.numbers.tolist(), strict=True)):
            if place := (target := self.targets[video]).place(frame):
                self.reading.listed.setdefault(place[0], set()).add(place[1])
                is_labelled = self.tables.counts[row] or (self.tables.videos[row], frame) in negatives
                if negatives and is_labelled and not target.backend.get("crop"):
                    self.reading.mark_inspected(place[0], [place[1]])


def _video_positions(videos: Sequence[Any], ids: Ints) -> Ints:
    """A package that was cut from a larger one keeps its videos' first numbers, which their data sets' names give."""
    used, at = np.unique(ids, return_inverse=True)
    if np.array_equal(used, np.arange(len(videos))):
        return ids
    names = (re.match(r"video(\d+)/", video.backend_metadata.get("dataset") or "") for video in videos)
    position = {int(name[1]) if name else at: at for at, name in enumerate(names)}
    return np.array([position.get(number, number) for number in used.tolist()], np.int64)[at]


def _labels(reading: Reading, skeletons: Sequence[Any], used: set[int]) -> dict[int, str]:
    """A skeleton's own name, unless SLEAP made that up. Loading a skeleton into a project leaves two equal ones."""
    labels: dict[int, str] = {}
    name_of: dict[tuple[str | None, tuple[str, ...]], str] = {}
    for at in sorted(range(len(skeletons)), key=lambda at: at not in used):
        skeleton = skeletons[at]
        own = skeleton.name if skeleton.name and not re.match(r"Skeleton-|.*\.(json|mat)$", skeleton.name) else None
        name = reading.options.label or own or DEFAULT_LABEL
        if name_of and (reading.options.label or not own):
            name = f"{name}_{at + 1}"
        name = name_of.setdefault((own, tuple(skeleton.node_names)), name)
        symmetries = sorted(sorted(pair) for pair in skeleton.symmetry_inds)
        labels[at] = reading.label(name, Skeleton.named(skeleton.node_names, skeleton.edge_inds, symmetries or None))
    return labels


SLEAP_SLP = Format("sleap_slp", "sleap", lambda file: file.has_suffix(".slp"), read, ("label", "root", "fps"))
