# Single frames for a detector. It runs on the dataset that `vidlabel-data demo` leaves in the checkout.
# `vidlabel-data pin configs/frames.yaml` turns `latest` into an id and writes frames.lock.
dataset: ../vidlabel-demo/dataset   # relative to this file; ~ and ${VARS} expand, and s3://... works
release: latest

classes: objects                    # leave the marker labels out of the classes
masks: true
step: 4                             # every fourth annotated frame
output_size: [128, 128]             # width, height
fit: letterbox                      # or stretch, or crop

loader: {batch_size: 16, num_workers: 2, seed: 0}

splits:                             # a split may override any option
  train:
    exclude: [scene-7]
    loader: {shuffle: true, drop_last: true}
  val:
    videos: [scene-7]               # ids, globs, or a .txt file that lists them
