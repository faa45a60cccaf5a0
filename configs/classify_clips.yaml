# One class for each video, from a folder per class. `python examples/classify_clips.py` makes the data and trains.
dataset: ../data/classify_clips/dataset
release: latest

anchor: video                       # `count` clips from each video, however long it is
count: 3
clip: {length: 8, stride: 2}
short_side: 36

loader: {batch_size: 16, seed: 0}

splits:
  train:
    fraction: 0.75                  # by a hash, so a video stays in its split when others are added
    jitter: true                    # other frames in each epoch
    augment:                        # no vertical flip: it would turn a rise into a fall
      - RandomResizedCrop: {size: [32, 32], scale: [0.7, 1]}
      - RandomHorizontalFlip
      - ToDtype: {dtype: float32, scale: true}
    loader: {shuffle: true}
  val:
    fraction: 0.25
    augment:
      - CenterCrop: {size: [32, 32]}
      - ToDtype: {dtype: float32, scale: true}
