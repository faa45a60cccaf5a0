"""An export's id, and its record in the dataset."""

import hashlib
from datetime import UTC, datetime

import pyarrow as pa

from vidlabel_data.errors import StorageError
from vidlabel_data.interchange.export.filters import FrameChoice
from vidlabel_data.interchange.export.items import VideoItems
from vidlabel_data.interchange.export.record import SENT_SCHEMA, ExportRecord, SentVideo, save_record
from vidlabel_data.interchange.export.writer import Export, Writer, Written
from vidlabel_data.spec.labelled import Ranges, as_ranges


def id_of(export: Export, writer: Writer, chosen: FrameChoice) -> str:
    """The same for the same rows and frames under the same name."""
    about = writer.name, export.target.name, export.cm_per_pixel, export.labels
    digest = hashlib.blake2b(repr(about).encode(), digest_size=5)
    for video in export.videos:
        items = [(x.id, x.mask_id, x.frame, x.label, x.file_track, x.box) for x in video.items]
        digest.update(repr((video.id, _frames(video, writer, chosen), items)).encode())
    return digest.hexdigest()


def _frames(video: VideoItems, writer: Writer, chosen: FrameChoice) -> Ranges:
    if writer.sort == "markers":
        return chosen.ranges(video.metadata.frame_count)
    return as_ranges((frame, frame) for frame in video.frames)


def keep_record(export: Export, writer: Writer, written: Written, chosen: FrameChoice) -> bool:
    """False, with a note, if the dataset cannot be written to."""
    shows_all = writer.sort == "objects" and not writer.lists_frames and chosen.every == 1
    videos = {
        video.id: SentVideo(
            frames=_frames(video, writer, chosen),
            shown=chosen.ranges(video.metadata.frame_count) if shows_all else [],
            file=written.files.get(video.id),
        )
        for video in export.videos
    }
    record = ExportRecord(
        export_id=export.id,
        format=writer.name,
        file_name=export.target.name,
        created_at=datetime.now(UTC),
        release=export.source.release.release_id if export.source.release else None,
        sort=writer.sort,
        holds=sorted(written.holds),
        rounding_px=writer.rounding_px,
        labels=[label.name for label in export.labels] if written.labels is None else written.labels,
        videos=videos,
    )
    sent = [
        (video.id, x.frame, x.last_frame, x.id, x.mask_id, x.label, x.track_id, x.file_track, x.name, written.lacks(x))
        for video in export.videos
        for x in video.items
    ]
    table = pa.table(list(zip(*sent, strict=True)), SENT_SCHEMA) if sent else SENT_SCHEMA.empty_table()
    try:
        save_record(export.source.folder, record, table)
    except (StorageError, OSError) as error:
        cause = "is remote" if isinstance(error, StorageError) else f"cannot be written to ({error.strerror})"
        export.notes.append(f"Not recorded, since the dataset {cause}. So `import --corrects` cannot take it back.")
        return False
    return True
