"""The parts of `speed.py`. Each is a function from a `Setup` to the `Table`s that it measures."""
