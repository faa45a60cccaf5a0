# Repeated augmentation: each clip is decoded once and augmented three times. It runs on the demo's dataset.
dataset: ../../vidlabel-demo/dataset
release: latest

anchor: marker
classes: markers
clip: {length: 4, stride: 2}
jitter: true
together: {by: repeat, count: 3}    # each member has its `label`, so the training loop need not know of groups
augment:
  - RandomResizedCrop: {size: 64, scale: [0.4, 1]}
  - RandomHorizontalFlip

loader: {batch_size: 8, shuffle: true, seed: 0}   # 24 clips
