# Clips by view, with a frame cache. It runs on the dataset that `vidlabel-data demo` leaves in the checkout.
dataset: ../vidlabel-demo/dataset
release: latest

views: ["left-*", "right-*"]        # each view is a source of clips; quote a glob
clip: {length: 8, stride: 2}        # covers 15 frames; `fps: 10` may stand in place of the stride
short_side: 48
class_map: {ball: thing, block: thing}

cache: ../vidlabel-demo/cache       # filled on a miss, or ahead by `vidlabel-data cache`
cache_size: 1GiB

loader: {batch_size: 8, num_workers: 2, seed: 0}

splits:
  train:
    videos: ["scene-[0-5]"]
    jitter: true                    # another offset in each epoch
    loader: {shuffle: uniform}      # the cache makes the plain shuffle fast
  val:
    videos: ["scene-[67]"]
