# A tracker's frames: short clips, each at a stride of its own, so that the model sees slow and fast motion.
# `track_ids` joins an object's boxes, and `clip_position` says which frame each is in.
dataset: ../../vidlabel-demo/dataset
release: latest

clip:
  length: 3
  stride: [1, 10]                   # drawn anew for each clip in each epoch
step: 2                             # clips may overlap
jitter: true
classes: objects
short_side: 64

loader: {batch_size: 8, shuffle: true, seed: 0}
