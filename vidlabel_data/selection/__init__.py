"""Options, YAML and lock, resolved to sources (video, crop, windows) and label arrays."""
