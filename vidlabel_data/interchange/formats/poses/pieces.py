"""A long file is read in pieces, so that its numbers are never all in memory."""

from vidlabel_data.intervals import slices

NUMBERS_AT_ONCE = 1 << 19


def rows_at_once(numbers_per_row: int) -> int:
    return max(1, NUMBERS_AT_ONCE // max(numbers_per_row, 16))  # a row costs more than its numbers


def pieces(rows: int, numbers_per_row: int) -> list[slice]:
    """At least one, since a file without rows still declares its labels."""
    return slices(rows, rows_at_once(numbers_per_row)) or [slice(0, 0)]
