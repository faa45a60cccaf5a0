# Video and text: a clip for each captioned marker. It runs on the demo's dataset.
# Such a row is {"label": "hop", "start_s": 1.0, "end_s": 2.3, "extra": {"caption": "..."}, "origin": "human"}.
dataset: ../../vidlabel-demo/dataset
release: latest

anchor: marker                      # `marker_id` tells which clips share a caption
classes: markers
clip: {length: 8, spread: true}     # over the whole marker, however long it is
jitter: true
extra: [marker.caption]             # a list of texts in each batch; a caption for the whole video is video.caption
short_side: 64

loader: {batch_size: 16, shuffle: true, seed: 0}
