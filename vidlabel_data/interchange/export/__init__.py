"""Rows to other tools' files. `interchange/exporting.py` is the way in."""
