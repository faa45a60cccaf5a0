"""Torch datasets, the loader and its position."""
