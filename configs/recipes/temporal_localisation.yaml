# Temporal localisation on untrimmed video: sliding windows, each with the actions that it touches.
# It runs on the demo's dataset. examples/localise_actions.py trains a model in this way.
dataset: ../../vidlabel-demo/dataset
release: latest

segments: true                      # `segments` (M, 2) in seconds from the window's first frame, and `segment_labels`
classes: markers
frames: all                         # also the windows in which nothing happens
clip: {length: 16, stride: 4}
step: 32                            # windows overlap by half
short_side: 64

loader: {batch_size: 8, shuffle: true, seed: 0}   # `segment_sample_index` says which window a segment is from
