dataset: dataset
release: rc0d0aeef9b7b  # pinning replaces this
output_size: [16, 12]
clip: {length: 4, stride: 2}
loader: {batch_size: 4, seed: 5}
group_by: "^[a-z]+"
splits:
  train: {fraction: 0.6, exclude: ["long_*"], jitter: true, augment: [RandomHorizontalFlip], loader: {shuffle: true}}
  val: {fraction: 0.4, exclude: ["long_*"], clip: {fps: 10}}
  views: {views: ["*"], labels: [car, fly], class_map: {car: vehicle}, masks: true, keypoints: true, clip: null}
  tracks: {videos: ["ann_*"], follow: {scale: 2, max_gap: 2}, anchor: marker, count: 2, classes: markers}
