"""All that reads through PyAV: the demuxer, the bitstream, the decoders and their pictures."""

from av import FFmpegError, library_versions

__all__ = ["FFmpegError", "library_versions"]
