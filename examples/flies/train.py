"""Train a new model on the reviewed frames, score it on the held-out ones, and save it.

python train.py MODEL.pt [SEED]
"""

import sys

import torch
from pose_net import PoseNet

import vidlabel_data as vd


def train(loader: vd.Loader) -> PoseNet:
    model = PoseNet()
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=len(loader))
    for batch in loader:
        points, is_labelled = batch["keypoints"][..., :2], batch["keypoints"][..., 2] > 0
        loss = (model(batch["image"])[batch["sample_index"]] - points).norm(dim=-1)[is_labelled].mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return model.eval()


def mean_error(model: PoseNet, loader: vd.Loader) -> float:
    """How far each labelled animal's keypoints are from those of the nearest prediction, in the video's pixels."""
    errors = []
    for batch in loader:
        predictions = vd.to_source(batch, [model.predict(image) for image in batch["image"]])
        targets = vd.to_source(batch, vd.to_detection(batch)[1])
        for predicted, target in zip(predictions, targets, strict=True):
            for pose in target["keypoints"]:
                distances = (predicted["keypoints"] - pose[:, :2]).norm(dim=-1)
                errors.append(distances[:, pose[:, 2] > 0].mean(dim=1).min())
    return torch.stack(errors).mean().item()


if __name__ == "__main__":
    path, seed = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 0
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # on a busy machine, threads that wait for each other slow so small a model
    config = vd.load_config("flies.yaml")
    loader = config.loader("train", seed=seed)
    model = train(loader)
    torch.save(model.state_dict(), path)
    error = mean_error(model, config.loader("test"))
    print(f"{path}: {len(loader)} steps on {len(loader.dataset)} flies; held-out error {error:.1f} pixels")
