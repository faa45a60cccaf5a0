"""The rules for one video's rows. Each is named after its code, and flags the rows that break it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from vidlabel_data.errors import suggest
from vidlabel_data.intervals import slices
from vidlabel_data.spec.masks import HEADER, MASK_CODEC
from vidlabel_data.spec.table import ANNOTATION_SCHEMA, BOX_COLUMNS, KINDS, ORIGIN_PATTERN, ROW_GROUP_SIZE, STATUSES
from vidlabel_data.store.issues import Issue, Level
from vidlabel_data.store.validation.rows import Flags, Rows, flags, repeated
from vidlabel_data.store.validation.wording import describe_rows

Check = Callable[[Rows], Flags]


class Rule(NamedTuple):
    code: str
    level: Level
    problem: str  # completes "3 rows with ..."; {width}, {height} and {last_frame} describe the video
    shown: tuple[str, ...]  # the columns whose values explain the breach
    check: Check
    deep: bool = False


RULES: list[Rule] = []


def rule(problem: str, *shown: str, level: Level = "error", deep: bool = False) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        RULES.append(Rule(check.__name__, level, problem, shown, check, deep))
        return check

    return register


def check_rows(rows: Rows, rules: Iterable[Rule], *, new: bool = False) -> Iterator[Issue]:
    """One issue for each broken rule. `new` rows have no ids that the user knows, so none are shown."""
    if not len(rows.table):
        return
    width, height = rows.metadata.display_size
    for code, level, problem, shown, check, _ in rules:
        if (broken := check(rows)).any():
            words = problem.format(width=width, height=height, last_frame=rows.metadata.frame_count - 1)
            message = describe_rows(rows.metadata.video_id, rows.table, broken, words, shown, ids=not new)
            if code == "unknown_label" and (name := rows.table["label"][int(broken.argmax())].as_py()):
                message += f" {suggest(name, rows.labels or ())} To add a label, use add_labels."
            yield Issue(level, code, message)


def rules_for(*, deep: bool) -> list[Rule]:
    return [each for each in RULES if deep or not each.deep]


def _null_required(column: str) -> Rule:
    problem = f"no {column}, which is required"
    return Rule("null_required", "error", problem, (), lambda rows: ~rows.has(column))


RULES.extend(_null_required(field.name) for field in ANNOTATION_SCHEMA if not field.nullable)


@rule("a kind other than marker, box or mask", "kind")
def bad_kind(rows: Rows) -> Flags:
    return ~rows.among("kind", KINDS)


@rule("an origin other than human, model, imported, other or x-<name>", "origin")
def bad_origin(rows: Rows) -> Flags:
    return rows.where_text("origin", lambda origin: not re.match(ORIGIN_PATTERN, origin))


@rule("a status other than unreviewed, approved or rejected", "status")
def bad_status(rows: Rows) -> Flags:
    return ~rows.among("status", STATUSES)


@rule("an annotation_id that another row has too", "annotation_id")
def duplicate_id(rows: Rows) -> Flags:
    return repeated(rows.integers("annotation_id"))


@rule("a start_frame below 0")
def negative_frame(rows: Rows) -> Flags:
    return rows.start < 0


@rule("an end_frame before the start_frame", "end_frame")
def frame_order(rows: Rows) -> Flags:
    return rows.end < rows.start


@rule("an end_frame past the video's last frame, {last_frame} (frames count from 0)", "end_frame")
def frame_out_of_range(rows: Rows) -> Flags:
    return np.asarray((rows.end >= rows.frame_count) & (rows.frame_count != 0))


@rule("a label that is not in the vocabulary", "label")
def unknown_label(rows: Rows) -> Flags:
    return rows.none() if rows.labels is None else ~rows.among("label", rows.labels)


@rule("the kind box or mask, but not all of x0, y0, x1 and y1", *BOX_COLUMNS)
def missing_box(rows: Rows) -> Flags:
    return rows.is_shape & ~rows.has_box


@rule("a box that is not finite or has no area (it needs x0 < x1 and y0 < y1)", *BOX_COLUMNS)
def bad_box(rows: Rows) -> Flags:
    x0, y0, x1, y1 = rows.box
    sound: Flags = np.isfinite(rows.box).all(axis=0) & (x1 > x0) & (y1 > y0)
    return rows.is_shape & rows.has_box & ~sound


@rule("a box that reaches outside the {width}x{height} frame", *BOX_COLUMNS, level="warning")
def box_outside_frame(rows: Rows) -> Flags:
    (x0, y0, x1, y1), (width, height) = rows.box, rows.display_size
    outside: Flags = (x0 < 0) | (y0 < 0) | (x1 > width) | (y1 > height)
    return rows.is_shape & rows.has_box & outside


@rule("the kind marker, but a box or a mask")
def marker_has_geometry(rows: Rows) -> Flags:
    return rows.among("kind", ["marker"]) & (rows.has("mask") | rows.has_box)


@rule("the kind box, but a mask")
def box_has_mask(rows: Rows) -> Flags:
    return rows.is_box & rows.has("mask")


@rule("a box or mask that spans several frames (give one row for each frame)", "end_frame")
def geometry_span(rows: Rows) -> Flags:
    return rows.is_shape & np.not_equal(rows.start, rows.end)


@rule("the kind mask, but no mask")
def missing_mask(rows: Rows) -> Flags:
    return rows.is_mask & ~rows.has("mask")


@rule("a mask, but no mask_codec")
def missing_codec(rows: Rows) -> Flags:
    return rows.has("mask") & ~rows.has("mask_codec")


@rule(f"a mask_codec other than {MASK_CODEC}", "mask_codec")
def unknown_codec(rows: Rows) -> Flags:
    return rows.has("mask_codec") & ~rows.among("mask_codec", [MASK_CODEC])


@rule("a mask made for another size than the {width}x{height} frame")
def mask_frame_size(rows: Rows) -> Flags:
    if not (rows.is_mask & rows.has("mask")).any():
        return rows.none()
    masks, (width, height) = rows.table["mask"], rows.metadata.display_size
    # A header opens with the version and the frame's size, so comparing nine bytes checks it.
    opening = HEADER.pack(1, height, width, 0, 0, 0, 0)[:9]
    readable = flags(pc.greater_equal(pc.binary_length(masks), HEADER.size))
    readable &= flags(pc.starts_with(masks, b"\x01"))
    fits = flags(pc.starts_with(masks, opening))
    return rows.is_mask & rows.among("mask_codec", [MASK_CODEC]) & readable & ~fits


@rule("a confidence outside 0 to 1", "confidence")
def bad_confidence(rows: Rows) -> Flags:
    confidence = rows.floats("confidence")
    return rows.has("confidence") & ~((confidence >= 0) & (confidence <= 1))


@rule("a track_id below 0 (leave it out for an untracked object)", "track_id")
def bad_track_id(rows: Rows) -> Flags:
    return rows.integers("track_id") < 0


@rule("a track that has several labels", "track_id", "label", level="warning")
def track_label_conflict(rows: Rows) -> Flags:
    (tracked, tracks), broken = rows.tracked, rows.none()
    labels = rows.codes("label")[0][tracked]
    one_label = np.zeros(len(tracks), np.int64)
    one_label[tracks] = labels
    broken[tracked] = np.isin(tracks, tracks[one_label[tracks] != labels])
    return broken


@rule("the same track, view, frame and kind as another row", "track_id", "kind")
def duplicate_track_in_frame(rows: Rows) -> Flags:
    (tracked, tracks), broken = rows.tracked, rows.none()
    broken[tracked] = repeated(((2 * tracks + rows.is_mask[tracked]) << 32) + rows.start[tracked])
    return broken


@rule("a view_id that no view has", "view_id")
def unknown_view(rows: Rows) -> Flags:
    return rows.where_text("view_id", lambda view_id: view_id not in rows.views)


@rule("a view that belongs to another video", "view_id")
def view_wrong_video(rows: Rows) -> Flags:
    return rows.where_text("view_id", lambda x: x in rows.views and rows.views[x].video_id != rows.metadata.video_id)


@rule(
    "a box outside its view's region (for boxes in the view's pixels, pass coords='view')",
    "view_id",
    *BOX_COLUMNS,
)
def box_outside_view(rows: Rows) -> Flags:
    broken = rows.none()
    for view, at in rows.by_view:
        if (region := view.region) is not None:
            x0, y0, x1, y1 = rows.box[:, at]
            right, bottom = region.x + region.width, region.y + region.height
            broken[at] = np.max([region.x - x0, region.y - y0, x1 - right, y1 - bottom], axis=0) > 0.5
    return broken & rows.is_shape


@rule("frames that no single time window of its view holds", "end_frame", "view_id")
def frame_outside_view(rows: Rows) -> Flags:
    broken = rows.none()
    for view, at in rows.by_view:
        if view.windows:
            firsts, lasts = np.array(view.windows).T
            window = np.searchsorted(firsts, rows.start[at], side="right") - 1
            broken[at] = (window < 0) | (rows.end[at] > lasts[window])
    return broken


@rule("a label that its view does not allow", "label", "view_id")
def label_not_allowed_in_view(rows: Rows) -> Flags:
    broken = rows.none()
    for view, at in rows.by_view:
        if view.allowed_labels is not None:
            broken[at] = ~rows.among("label", view.allowed_labels)[at]
    return broken


@rule("an extra that is not a JSON object", "extra")
def bad_extra(rows: Rows) -> Flags:
    def is_broken(text: str) -> bool:
        try:
            return not isinstance(json.loads(text), dict)
        except (ValueError, RecursionError):
            return True

    # In parts: with keypoints, these texts are most of a table's memory, and all differ.
    texts, broken = rows.table["extra"], rows.none()
    for part in slices(len(texts), ROW_GROUP_SIZE):
        encoded = texts[part].combine_chunks().dictionary_encode(null_encoding="encode")
        found = [text is not None and is_broken(text) for text in encoded.dictionary.to_pylist()]
        broken[part] = np.array(found, bool)[encoded.indices.to_numpy()]
    return broken


@rule("a mask that does not decode to a {width}x{height} frame", deep=True)
def mask_undecodable(rows: Rows) -> Flags:
    return rows.mask_boxes[0]


@rule("a mask that is empty, or whose bounds are not the row's box", *BOX_COLUMNS, deep=True)
def mask_box_mismatch(rows: Rows) -> Flags:
    bounds = rows.mask_boxes[1]
    fits = np.isclose(bounds, rows.box).all(axis=0) & (bounds[2:] > bounds[:2]).all(axis=0)
    return np.asarray(~np.isnan(bounds[0]) & ~fits)
