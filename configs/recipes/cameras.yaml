# Synchronised cameras, each with its last few frames, and an action vector. It runs on the demo's dataset.
# An action is a marker on its frames: {"label": "hop", "start_frame": 7, "extra": {"action": [0, 2]}, ...}.
dataset: ../../vidlabel-demo/dataset
release: latest

views: ["left-*", "right-*"]        # these stand for two cameras. With a video for each camera, leave this out
together: {by: camera, pattern: '-(\d+)$'}   # left-0 with right-0; for episode7_wrist and the like, '^(episode\d+)_'
anchor: frame
clip: {length: 3, at: -1}           # the present frame is the last
classes: markers
extra: [frame.action]               # the one to predict is `batch["frame.action"][batch["member"] == 0, -1]`
output_size: [48, 48]

loader: {batch_size: 16, shuffle: true, seed: 0}
