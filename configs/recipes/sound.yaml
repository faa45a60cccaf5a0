# Sound with picture. It runs on the demo's dataset, whose footage is mute: `audio` is zeros and `has_audio` false.
dataset: ../../vidlabel-demo/dataset
release: latest

audio: {rate: 16000, channels: 1}   # `audio` is (1, S), from the clip's first frame to the end of its last
clip: {length: 8, stride: 2}
classes: markers
output_size: [112, 112]
# pixels: none                      # for sound alone

loader: {batch_size: 8, shuffle: true, seed: 0}   # a batch pads to its longest sound, and gives `audio_length`
