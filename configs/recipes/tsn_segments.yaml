# TSN's segments: each video is cut into 8 equal parts, and a clip has one frame of each.
dataset: ../../vidlabel-demo/dataset
release: latest

anchor: video                       # one clip for each video
clip:
  length: 8
  spread: true                      # the parts
  short: stretch                    # a video of under 8 frames repeats them evenly
classes: markers
output_size: [64, 64]
fit: crop

loader: {batch_size: 4, seed: 0}

splits:
  train:
    videos: ["scene-[0-5]"]
    jitter: each                    # any frame of each part, drawn on its own
    loader: {shuffle: true}
  val:                              # the middle of each part
    videos: ["scene-[67]"]
