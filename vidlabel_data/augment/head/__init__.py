"""The leading resizes, crops and flips of a list, drawn from sizes alone and folded into one resampling."""
