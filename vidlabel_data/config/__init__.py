"""Options, YAML configs and their locks. Nothing here opens a dataset."""
