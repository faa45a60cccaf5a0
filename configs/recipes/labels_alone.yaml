# A model on keypoints or boxes alone. Nothing is decoded, and the video files need not be there.
dataset: ../../vidlabel-demo/dataset
release: latest

pixels: none                        # samples have `image_size` in place of `video`
# keypoints: true                   # the demo has only boxes and masks
clip: {length: 16}
output_size: [128, 128]             # the canvas that coordinates are given in
augment:                            # these move the labels as they would with pixels
  - RandomHorizontalFlip
  - RandomRotation: {degrees: 20}

loader: {batch_size: 32, shuffle: true, seed: 0}
