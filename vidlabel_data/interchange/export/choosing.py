"""From rows to what goes out: the objects, their frames, and a count of all that stays behind."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vidlabel_data.interchange.export.filters import COPY, UNSURE, RowChoice
from vidlabel_data.interchange.export.items import Item, VideoItems, items_of
from vidlabel_data.interchange.export.searched import Searched
from vidlabel_data.interchange.export.tracks import set_tracks
from vidlabel_data.interchange.export.writer import Export, Writer
from vidlabel_data.intervals import Bools
from vidlabel_data.spec.objects import awaits_review, settled
from vidlabel_data.spec.overruled import Reviews

SPOILT = "in a frame that lost an object"


@dataclass
class _Behind:
    """The frames of one video with an object that is not rejected and stays behind."""

    any: set[int]
    filtered: set[int]  # where the rest cannot be taken for all that is there
    refused: set[int]  # where the format cannot hold an object of one of its classes


def choose(export: Export, writer: Writer, video_ids: list[str], choice: RowChoice, incomplete: bool) -> None:
    """Fill in the export's videos and labels. With `incomplete`, every chosen frame goes out."""
    chosen = [x for tables in export.source.in_groups(video_ids) for x in _videos(export, writer, tables, choice)]
    labels = export.source.labels_of(writer.sort)
    export.labels = [x for x in labels if not writer.needs_skeleton or x.name in export.source.skeletons]
    if writer.sort == "markers":
        export.videos = [video for video, _ in chosen]
        return
    used = {item.label for video, _ in chosen for item in video.items}
    searched, dropped = Searched(export.source, used), 0
    for video, behind in chosen:
        negatives, lost_on_import = searched.frames(video)
        with_items = {item.frame for item in video.items}
        known = with_items | choice.frames.among(negatives - behind.any)
        spoilt = (behind.refused | lost_on_import) & with_items
        # Trainers ignore the mark of an incomplete frame, so only one that shows itself to be no ground truth gets it.
        spoilt |= (behind.filtered & with_items) - {item.frame for item in video.items if item.awaits_review}
        frames = known | choice.frames.listed(video.metadata.frame_count) if incomplete else known
        if writer.lists_frames and not incomplete:
            frames, dropped = frames - spoilt, dropped + len(spoilt)
            export.left_out[SPOILT] += sum(item.row_count for item in video.items if item.frame in spoilt)
            video.items = [item for item in video.items if item.frame in frames]
        video.frames = sorted(frames)
        video.incomplete = frames & (spoilt | behind.filtered) | (frames - known)
        export.videos += [video] if frames else []
    export.note(
        dropped,
        "Frames left out because they lost an object, to a filter, to the format or on import: {}. See --incomplete.",
    )
    export.note(
        sum(len(video.incomplete) for video in export.videos),
        "Frames that went out but may lack an object, so are not fit to train on: {}.",
    )
    export.note(
        sum(item.view_id is not None for item in export.items),
        "Objects that were labelled in a view, and went out in the whole frame's pixels: {}.",
    )


def _videos(
    export: Export, writer: Writer, tables: dict[str, pa.Table], choice: RowChoice
) -> Iterator[tuple[VideoItems, _Behind]]:
    all_rows = pa.concat_tables(tables.values())
    is_of_sort = np.asarray(pc.equal(all_rows["kind"], "marker")) == (writer.sort == "markers")
    export.left_out["marker" if writer.sort == "objects" else "box or mask"] += int((~is_of_sort).sum())
    rows = settled(all_rows.filter(is_of_sort))
    reasons = choice.reasons(rows)
    export.left_out.update({reason: int(applies.sum()) for reason, applies in reasons.items()})
    stays = np.any(list(reasons.values()), axis=0)
    items, refused = defaultdict[str, list[Item]](list), defaultdict[str, list[Item]](list)
    for item in items_of(rows.filter(~stays), export.source.skeletons):
        if reason := writer.refuses(item):
            export.left_out[reason] += item.row_count
        (refused if reason else items)[item.video_id].append(item)

    is_real, is_guess = (
        stays & ~reasons[COPY] & np.asarray(pc.not_equal(rows["status"], "rejected")),
        awaits_review(rows),
    )
    reviews = Reviews(map(export.source.labelled_view, _frames(rows, is_real & is_guess)))
    is_real &= np.isin(np.arange(len(rows)), reviews.standing(rows)[0])
    is_filtered = is_real & ~reasons[UNSURE]
    real, facts, guesses = (_frames(rows, x) for x in (is_real, is_filtered & ~is_guess, is_filtered & is_guess))
    for video_id, own_rows in tables.items():
        set_tracks(items[video_id], own_rows)
        # Where a person has labelled a frame, a model's guesses in it are no further objects.
        by_hand = {item.frame for item in items[video_id] if not item.is_predicted}
        of_a_class = (x for x in refused[video_id] if not writer.needs_skeleton or x.label in export.source.skeletons)
        behind = _Behind(
            any=real[video_id] | {item.frame for item in refused[video_id]},
            filtered=facts[video_id] | (guesses[video_id] - by_hand),
            refused={item.frame for item in of_a_class},
        )
        yield VideoItems(export.source.metadata(video_id), items[video_id]), behind


def _frames(rows: pa.Table, chosen: Bools) -> defaultdict[str, set[int]]:
    """By video."""
    places = rows.select(["video_id", "start_frame"]).filter(chosen)
    distinct = places.group_by("video_id", use_threads=False).aggregate([("start_frame", "distinct")]).to_pydict()
    return defaultdict(set, zip(distinct["video_id"], map(set, distinct["start_frame_distinct"]), strict=True))
