"""Store a model's poses for the frames of one split of predict.yaml, as unreviewed rows of the dataset.

python predict.py MODEL.pt SPLIT
"""

import sys

import torch
from pose_net import PoseNet

import vidlabel_data as vd

path, split = sys.argv[1:]
model = PoseNet().eval()
model.load_state_dict(torch.load(path, weights_only=True))

config = vd.load_config("predict.yaml")
loader, results = config.loader(split), []
for batch in loader:
    results += vd.to_source(batch, [model.predict(image) for image in batch["image"]])
rows = vd.to_rows(results, loader.dataset, tool="pose-net", tool_version=f"{path} on {split}")

with vd.Dataset.open(config.dataset_location).transaction() as change:
    change.delete_annotations(tool_version=f"{path} on {split}", status="unreviewed")  # if this has run before
    change.add_annotations(rows)
print(f"stored {len(rows)} predictions for {len(results)} frames")
