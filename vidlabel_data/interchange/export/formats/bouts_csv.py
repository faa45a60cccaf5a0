"""Bouts as a table for a spreadsheet."""

import csv
import io

from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.interchange.export.writer import Export, Writer, Written, refuse_existing, refuse_ignored
from vidlabel_data.interchange.footage.frame_times import frame_edges_s
from vidlabel_data.interchange.formats.events.bout_columns import COLUMNS
from vidlabel_data.interchange.formats.events.spreadsheet_text import escaped


def write(export: Export) -> Written:
    refuse_existing(export.target)
    table = csv.DictWriter(text := io.StringIO(), COLUMNS)
    table.writeheader()
    for video in export.videos:
        about = {"video": escaped(video.id), "vidlabel_export": escaped(export.id)}
        if not video.items:
            # Only where a person is to fill it in: it would be no bout to whoever counts the rows.
            table.writerows([about] if export.is_for_review else [])
            continue
        edges = frame_edges_s(export.source.folder, video.metadata, export.locator)
        for item in video.items:
            # Where each arena is a view, nothing else tells a person whose bout it is.
            item.name = item.name or item.ours.get("subject") or (item.view_id if item.track_id is None else None)
            row = {
                "subject": escaped(str(item.name or "")),
                "track": item.file_track,
                "behaviour": escaped(item.label),
                "start_frame": item.frame,
                "end_frame": item.last_frame,
                "start_s": f"{edges.take(item.frame, mode='clip'):.6f}",
                "end_s": f"{edges.take(item.last_frame + 1, mode='clip'):.6f}",
                "confidence": item.confidence,
                "origin": escaped(item.origin),
                "status": item.status,
                "vidlabel_id": escaped(str(item.id)),
            }
            table.writerow(about | row)
    write_atomically(export.target, text.getvalue().encode("utf-8-sig"))  # without the mark, Excel guesses wrong
    return Written(export.target, {"label", "track", "name", "confidence"})


BOUTS_CSV = Writer("bouts_csv", write, (".csv",), sort="markers", refuses=refuse_ignored)
