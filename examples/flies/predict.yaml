# What predict.py loads: every fifth frame, labelled or not, at the scale of flies.yaml. These frames are trained on
# once they are corrected, so as splits of that file, `check` would call them a leak.
dataset: flies
release: latest

frames: all
step: 5
keypoints: true
pixels: gray
output_size: [256, 256]
augment:
  - ToDtype: {dtype: float32, scale: true}
loader: {batch_size: 8}

splits:
  walk-1: {views: [walk-1]}
  walk-2: {views: [walk-2]}
