# Kinetics' test: 5 clips from end to end of each video, each in 3 crops. It runs on the demo's dataset.
# vd.Scores gives the mean of the 15 scores of each video.
dataset: ../../vidlabel-demo/dataset
release: latest

anchor: video
count: 5
ends: true                          # the first clip begins with the video, and the last ends with it
clip: {length: 8, stride: 4}
classes: markers
output_size: [64, 64]
fit: crop
together: {by: crop, count: 3}      # left, middle and right (or top to bottom), from one decode

loader: {batch_size: 5}             # groups: 15 clips
