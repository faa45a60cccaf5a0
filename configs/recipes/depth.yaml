# Infrared, depth or microscopy: one channel of uint16, with the values that the file stores.
# It runs on the demo's dataset, whose 8-bit footage gives values below 256.
dataset: ../../vidlabel-demo/dataset
release: latest

pixels: gray16                      # or gray: one channel of uint8, from black at 0 to white at 255
classes: objects
step: 4
augment:
  - RandomCrop: {size: 96}          # crops and flips keep every value; a resize blends neighbours
  - RandomHorizontalFlip
  - ToDtype: {dtype: float32}       # without `scale`, which would divide by 65,535 whatever the file's depth
  - Normalize: {mean: [128], std: [64]}

loader: {batch_size: 16, shuffle: true, seed: 0}
