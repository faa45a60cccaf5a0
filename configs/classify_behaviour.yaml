# What each of two mice does. `python examples/classify_behaviour.py` makes the data and trains.
dataset: ../data/classify_behaviour/dataset
release: latest
reviewed: true                      # never learn from stored predictions that nobody has passed

follow: {labels: mouse, size: 44}   # a crop of 44 source pixels around each track, with that track's own markers
output_size: [32, 32]
classes: markers                    # the behaviours; `mouse` is no class
anchor: marker                      # `count` clips inside each bout
count: 2
clip: {length: 8, stride: 2}

loader: {batch_size: 16, seed: 0}

splits:
  train:
    videos: ["cage-[0-3]"]
    jitter: true
    augment:                        # seen from above, a mirrored mouse does the same thing
      - RandomHorizontalFlip
      - RandomVerticalFlip
      - ToDtype: {dtype: float32, scale: true}
    loader: {shuffle: true, balance: true}
  val:
    videos: ["cage-[45]"]
    augment:
      - ToDtype: {dtype: float32, scale: true}
  predict:                          # a clip around every fourth frame, wherever the markers are
    videos: [cage-5]
    anchor: frame
    count: null
    frames: all
    step: 4
    augment:
      - ToDtype: {dtype: float32, scale: true}
