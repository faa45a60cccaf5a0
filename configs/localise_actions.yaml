# When a ball hops or rolls in untrimmed video. `python examples/localise_actions.py` makes the data and trains.
dataset: ../data/localise_actions/dataset
release: latest

segments: true                      # the actions that touch a clip, in seconds from its first frame
frames: all                         # every video was watched to its end, so a clip without an action counts too
short_side: 24

splits:
  train:
    videos: ["play-0*"]
    clip: {length: 16, stride: 2}
    jitter: true                    # actions begin at other places of the clip in each epoch
    augment: [RandomHorizontalFlip, RandomVerticalFlip]
    loader: {batch_size: 8, shuffle: true, seed: 0}
  val:
    videos: ["play-1*"]
    anchor: video                   # one long clip for each video
    clip: {length: 120, stride: 2}
