"""Stands in for a person at SLEAP's window, by copying from the labels that are published with the video.

python stand_in.py label FILE.slp      makes a project with the first few labelled frames
python stand_in.py correct FILE.slp    corrects the predictions in an export
"""

import sys

import numpy as np
import sleap_io as sio

FIRST_FRAMES = {0, 300, 600, 900, *range(1300, 1500, 10)}  # four to train on, and twenty to hold out
GOOD_ENOUGH = 6  # pixels; from head to thorax there are about 40


def label(published: sio.Labels) -> sio.Labels:
    return sio.Labels([frame for frame in published if frame.frame_idx in FIRST_FRAMES])


def correct(export: sio.Labels, published: sio.Labels) -> sio.Labels:
    poses = {frame.frame_idx: [fly.numpy() for fly in frame.instances] for frame in published}
    for frame in export:
        unseen = frame.predicted_instances
        for pose in poses[frame.frame_idx]:
            errors = [np.linalg.norm(fly.numpy() - pose, axis=1).max() for fly in unseen]
            nearest = unseen.pop(np.argmin(errors)) if unseen else None
            if min(errors, default=np.inf) > GOOD_ENOUGH:
                # In SLEAP, a double click lays a user instance over the prediction, and its points are then dragged.
                frame.instances.append(sio.Instance.from_numpy(pose, export.skeleton, from_predicted=nearest))
        frame.instances = [fly for fly in frame.instances if fly not in unseen]  # what is left is no fly
    return export


if __name__ == "__main__":
    task, path = sys.argv[1:]
    published = sio.load_slp("clip.2node.slp", open_videos=False)
    edited = label(published) if task == "label" else correct(sio.load_slp(path, open_videos=False), published)
    sio.save_slp(edited, path)
