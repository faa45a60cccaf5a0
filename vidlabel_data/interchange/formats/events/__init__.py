"""Formats that place actions in seconds."""

from vidlabel_data.interchange.formats.events import boris, bouts

FORMATS = (boris.BORIS_AGGREGATED_CSV, boris.BORIS_PANDAS_PICKLE, bouts.BOUTS_CSV)
