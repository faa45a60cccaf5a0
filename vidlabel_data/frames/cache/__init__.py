"""Decoded frames on disk, shared by workers, ranks and jobs."""
