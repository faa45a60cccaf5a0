"""Boxes, points and masks, from a file's pixels to the video's."""
