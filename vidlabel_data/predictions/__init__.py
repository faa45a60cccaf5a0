"""A model's output, back in the video's pixels and as rows."""
