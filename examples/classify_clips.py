"""A clip classifier from a folder of videos for each class: does the ball rise, fall or roll?

python examples/classify_clips.py [CONFIG]

For your own folders: `vidlabel-data init DIR`, `import DIR FOLDER` and `build DIR`, and name DIR in the config.
"""

import sys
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


def train_and_validate(config: vd.Config, epochs: int) -> None:
    train, val = config.loader("train"), config.loader("val")
    print(train.dataset, train.dataset.class_names)
    torch.manual_seed(0)
    model = small_video_net(len(train.dataset.class_names))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=epochs * len(train))
    for epoch in range(epochs):
        for batch in train:
            scores = model(batch["video"].transpose(1, 2))  # Conv3d wants (B, 3, T, H, W)
            loss = nn.functional.cross_entropy(scores, batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

    model.eval()
    with torch.no_grad():
        pairs = [(model(batch["video"].transpose(1, 2)).argmax(1), batch["label"]) for batch in val]
    predicted, labels = map(torch.cat, zip(*pairs, strict=True))
    accuracy, chance = (predicted == labels).float().mean(), labels.bincount().max() / len(labels)
    print(f"validation accuracy {accuracy:.2f} (chance {chance:.2f}) on {len(labels)} clips")


if __name__ == "__main__":
    config = vd.load_config(sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "../configs/classify_clips.yaml")
    synthetic.balls(config.dataset_location)
    train_and_validate(config, epochs=6)
