"""Demo, check, preview and bench: whole jobs on a config, without argument parsing."""
