# A part of mix.yaml. In the mix, `block` is class 1: classes are united by name, as they appear.
dataset: ../../vidlabel-demo/dataset
release: latest
videos: ["scene-[2-3]"]
labels: [block, ball]
output_size: [96, 48]
augment: [RandomHorizontalFlip]
