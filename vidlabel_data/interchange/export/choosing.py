"""From rows to what goes out: the objects, their frames, and a count of all that stays behind."""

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
    chosen = [_video(export, writer, video_id, choice) for video_id in video_ids]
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


def _video(export: Export, writer: Writer, video_id: str, choice: RowChoice) -> tuple[VideoItems, _Behind]:
    all_rows = export.source.rows(video_id)
    is_of_sort = np.asarray(pc.equal(all_rows["kind"], "marker")) == (writer.sort == "markers")
    export.left_out["marker" if writer.sort == "objects" else "box or mask"] += int((~is_of_sort).sum())
    rows = settled(all_rows.filter(is_of_sort))
    reasons = choice.reasons(rows)
    export.left_out.update({reason: int(applies.sum()) for reason, applies in reasons.items()})
    stays = np.any(list(reasons.values()), axis=0)
    items: list[Item] = []
    refused: list[Item] = []
    for item in items_of(rows.filter(~stays), export.source.skeletons):
        if reason := writer.refuses(item):
            export.left_out[reason] += item.row_count
        (refused if reason else items).append(item)
    set_tracks(items, all_rows)

    is_real = stays & ~reasons[COPY] & np.asarray(pc.not_equal(rows["status"], "rejected"))
    is_guess = awaits_review(rows)
    if (is_real & is_guess).any():
        is_real &= np.isin(np.arange(len(rows)), Reviews([export.source.labelled_view(video_id)]).standing(rows)[0])
    is_filtered = is_real & ~reasons[UNSURE]
    # Where a person has labelled a frame, a model's guesses in it are no further objects.
    by_hand = {item.frame for item in items if not item.is_predicted}
    behind = _Behind(
        any=_frames(rows, is_real) | {item.frame for item in refused},
        filtered=_frames(rows, is_filtered & ~is_guess) | (_frames(rows, is_filtered & is_guess) - by_hand),
        refused={x.frame for x in refused if not writer.needs_skeleton or x.label in export.source.skeletons},
    )
    return VideoItems(export.source.metadata(video_id), items), behind


def _frames(rows: pa.Table, chosen: Bools) -> set[int]:
    return set(np.unique(rows["start_frame"].to_numpy()[chosen]).tolist())
