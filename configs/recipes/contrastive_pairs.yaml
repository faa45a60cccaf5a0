# Contrastive pairs: two clips near in time, each with its own augmentation. It runs on the demo's dataset.
# `batch["video"].unflatten(0, (-1, 2))` gives the pairs.
dataset: ../../vidlabel-demo/dataset
release: latest

frames: all
clip: {length: 4, stride: 2}
jitter: true
together: {by: time, count: 2, within: 10}   # without `within`: one clip in each half of the video
augment:
  - RandomResizedCrop: {size: 64, scale: [0.4, 1]}
  - RandomHorizontalFlip
  - ColorJitter: {brightness: 0.4, contrast: 0.4}

loader: {batch_size: 16, shuffle: true, seed: 0}
