# Features from unlabelled video. `python examples/contrastive.py` makes the data and trains.
dataset: ../data/contrastive/dataset
release: latest

frames: all                         # nothing is labelled

splits:
  train:
    exclude: ["badge-1[2-4]?"]
    together: {by: time, count: 2, within: 6}   # a frame and one that soon follows, drawn anew in each epoch
    loader: {batch_size: 32, shuffle: true, seed: 0}
  val:
    videos: ["badge-1[2-4]?"]
    anchor: video
    together: {by: time, count: 2}  # one frame from each half of a video
    loader: {batch_size: 30}
