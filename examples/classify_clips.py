"""A clip classifier from a folder of videos for each class: does the ball rise, fall or roll?

python examples/classify_clips.py [CONFIG]

For your own folders: `vidlabel-data init DIR`, `import DIR FOLDER` and `build DIR`, and name DIR in the config.
"""

import sys
from collections import Counter
from pathlib import Path

import synthetic
import torch
from torch import nn

import vidlabel_data as vd


def small_video_net(classes: int) -> nn.Module:
    layers = []
    for before, after in ((3, 12), (12, 24), (24, 32)):
        layers += [nn.Conv3d(before, after, 3, (1, 2, 2), (0, 1, 1)), nn.BatchNorm3d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveMaxPool3d(1), nn.Flatten(), nn.Linear(32, classes))


def train(loader: vd.Loader, epochs: int) -> nn.Module:
    print(loader.dataset, loader.dataset.class_names)
    torch.manual_seed(0)
    model = small_video_net(len(loader.dataset.class_names))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=epochs * len(loader))
    for epoch in range(epochs):
        for batch in loader:
            logits = model(batch["video"].transpose(1, 2))  # Conv3d wants (B, 3, T, H, W)
            loss = nn.functional.cross_entropy(logits, batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")
    return model.eval()


@torch.no_grad()
def validate(model: nn.Module, loader: vd.Loader, by: str) -> None:
    """One verdict for each video or marker, from the mean score of its clips."""
    scores, truth = vd.Scores(loader.dataset), {}
    for batch in loader:
        scores.add(batch, model(batch["video"].transpose(1, 2)).softmax(1))
        keys = batch["video_id"] if by == "video" else batch["marker_id"].tolist()
        truth.update(zip(keys, batch["label"].tolist(), strict=True))
    right = sum(int(mean.argmax()) == truth[key] for key, mean in scores.mean(by=by).items())
    chance = max(Counter(truth.values()).values())
    print(f"validation accuracy {right / len(truth):.2f} (chance {chance / len(truth):.2f}) on {len(truth)} {by}s")


if __name__ == "__main__":
    config = vd.load_config(sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "../configs/classify_clips.yaml")
    synthetic.balls(config.dataset_location)
    model = train(config.loader("train"), epochs=6)
    validate(model, config.loader("val"), by="video")
