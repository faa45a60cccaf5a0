"""Renaming labels, removing videos and comparing releases, none of which changes what a release loads."""
