"""A folder of numbered pictures as a video: frame n is the n-th picture in natural order."""
