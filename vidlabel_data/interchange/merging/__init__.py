"""Putting a file's rows beside those that a dataset has."""
