"""The views that list labelled frames: marking frames, and what a release keeps of them."""
