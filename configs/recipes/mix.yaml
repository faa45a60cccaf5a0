# Two datasets at 3 to 1. Each part is a config of its own, with its own lock, augmentation and cache.
# Here both come from the dataset of `vidlabel-data demo`.
mix:
  - {config: mix_balls.yaml, weight: 3}     # three quarters of every epoch
  - {config: mix_blocks.yaml, weight: 1}    # `dataset_index` is 1 for these

loader: {batch_size: 16, shuffle: true, seed: 0}
