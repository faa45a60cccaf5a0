# A behaviour for every frame: each frame is a sample, with a clip around it for context.
# Frames between bouts teach "other" only once they are known to have been searched:
#   dataset.mark_labelled("scene-0", range(first, last + 1)), and build again.
dataset: ../../vidlabel-demo/dataset
release: latest

anchor: frame                       # `label` is that frame's, and `frame_labels` covers the clip
clip: {length: 9, stride: 2}        # `at: -1` would look only at the past
classes: markers
background_label: other
short_side: 64

loader: {batch_size: 32, seed: 0}

splits:
  train:                            # the frames of bouts, and those marked as labelled
    videos: ["scene-[0-5]"]
    loader: {shuffle: true, balance: true}
  new:                              # footage without labels. Neighbouring clips share their decoded frames
    videos: ["scene-[67]"]
    frames: all                     # the first and the last frame too: past the edge, `valid` is false
