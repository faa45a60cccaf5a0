"""The keys of a sample, and the way from a plan to a batch of them."""
