# The config of docs/start/tutorial.md, where `add-view` makes the views.
dataset: flies
release: latest                     # `pin` puts a release's id here

keypoints: true
pixels: gray
output_size: [256, 256]             # a quarter of the video's size
cache: cache                        # a few frames are read many times, so decode them once
augment:
  - ToDtype: {dtype: float32, scale: true}
loader: {batch_size: 8}

splits:
  train:
    views: [rest, "walk-*"]
    reviewed: true                  # learn from no prediction until it has been passed
    follow: {size: 160}             # a crop around each fly,
    output_size: [40, 40]           # at the same quarter
    augment:
      - RandomHorizontalFlip
      - RandomVerticalFlip
      - RandomAffine: {degrees: 15, translate: [0.08, 0.08], interpolation: bilinear}
      - ToDtype: {dtype: float32, scale: true}
    loader: {shuffle: uniform, samples_per_epoch: 2000}    # 250 steps, however many frames are labelled

  test: {views: [held-out], reviewed: true}
