"""The dataset folder: read, write, validate, build, open a release."""
