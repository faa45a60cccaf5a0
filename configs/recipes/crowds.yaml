# Detection with crowds: areas in which a detection is neither right nor wrong.
# They come from COCO's `iscrowd`, MOT's flag 0, or a row's `ignore`. The demo's dataset has none.
dataset: ../../vidlabel-demo/dataset
release: latest

ignored: true                       # `is_ignored` (N,); vd.to_detection gives those objects as `ignored_boxes`
classes: objects
step: 4
augment:                            # ignored objects move and leave like any other
  - RandomResizedCrop: {size: [64, 64], scale: [0.5, 1]}
  - RandomHorizontalFlip

loader: {batch_size: 16, shuffle: true, seed: 0}
