"""The pixels of a plan: from held frames, the cache or the videos. It does not import torch."""
