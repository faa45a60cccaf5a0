"""Batches on their way to a GPU, or made on one: streams beside the training step, and threads in place of workers."""
