"""The CSV of bouts, as its writer and its reader both know it.

Frames count from 0 and include both ends. Seconds run from the start of the first frame to the end of the last.
"""

COLUMNS = (
    *("video", "subject", "track", "behaviour"),
    *("start_frame", "end_frame", "start_s", "end_s"),
    *("confidence", "origin", "status", "vidlabel_id", "vidlabel_export"),
)
