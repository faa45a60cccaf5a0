# AVA: a clip around each key frame, whose people have several actions each.
# A person is a box with a `track_id`, and each action a marker with the same one.
# It runs on the two mice that `python examples/classify_behaviour.py` makes.
dataset: ../../data/classify_behaviour/dataset
release: latest

anchor: frame                       # one clip for each labelled frame, with that frame's boxes alone
clip: {length: 8, stride: 2}        # the key frame is at position 4; `at` moves it
track_labels: true                  # (N, C): each person's actions at the key frame, for a loss with sigmoids
classes: markers                    # C counts the actions. A person is no class, and has -1 in `labels`
short_side: 64

loader: {batch_size: 16, shuffle: true, seed: 0}
