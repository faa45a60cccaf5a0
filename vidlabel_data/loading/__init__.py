"""Torch datasets, targets, collation, the frame cache and the loader."""
