"""A regular package, so that no stray `tests` in site-packages hides the shared helpers."""
