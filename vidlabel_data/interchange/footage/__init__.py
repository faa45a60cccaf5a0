"""The videos and pictures that a label file is about."""
