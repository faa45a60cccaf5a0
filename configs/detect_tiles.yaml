# Small objects in a large frame, seen through tiles. `python examples/detect_tiles.py` makes the data and trains.
dataset: ../data/detect_tiles/dataset
release: latest

views: ["*-r*c*"]                   # the tiles; they inherit the whole frame's boxes, cut to their regions
min_visibility: 0.3                 # a tile that shows less of an object has no box for it
origins: [other]                    # the labels that came with the data, never the model's own rows

loader: {batch_size: 8, seed: 0}

splits:
  train:
    videos: ["hedge-[0-3]"]
    augment:
      - RandomHorizontalFlip
      - RandomVerticalFlip
    loader: {shuffle: true}
  val:
    videos: [hedge-4]
