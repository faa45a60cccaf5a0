"""Frame numbers to pixels: probe, timeline, seek, decode, check, crop and resize."""
