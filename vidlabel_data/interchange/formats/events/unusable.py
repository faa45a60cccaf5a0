"""Left out is not empty: an event whose bounds make no sense still says that something happened there."""

from vidlabel_data.interchange.reading import Reading


def set_aside(reading: Reading, reason: str) -> None:
    """Count an event whose marker is stored with `ignore=True`, so that no sample has it."""
    reading.leave_out(reason)
    reading.summary.note('Events without a usable start and end are marked "ignore": their frames are no background.')
