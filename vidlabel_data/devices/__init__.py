"""Batches on their way to a GPU, on streams beside the training step."""
