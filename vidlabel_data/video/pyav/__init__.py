"""All that reads through PyAV: the demuxer, the bitstream, the decoders and their pictures."""

import gc
import os

from av import FFmpegError, library_versions

__all__ = ["FFmpegError", "library_versions"]

# PyAV's decoders and resamplers have threads by default. A fork lacks those, and waits for them for ever if it collects
# one that the user's own code has dropped.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=gc.freeze)
