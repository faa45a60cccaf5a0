# A part of mix.yaml.
dataset: ../../vidlabel-demo/dataset
release: latest
videos: ["scene-[0-1]"]
labels: [ball]
output_size: [96, 48]               # all parts must give one size
