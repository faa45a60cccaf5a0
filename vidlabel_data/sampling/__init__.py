"""Which frames, in which order, on which worker: pure functions on integer arrays."""
