"""Decoding on an NVIDIA GPU. This is the only package below `batches` that imports torch."""
