"""Contrastive learning without labels: two frames of one video should have like features, whatever the ground.

python examples/contrastive.py [CONFIG]
"""

import sys
from pathlib import Path

import synthetic
import torch
from torch import nn

import vidlabel_data as vd


def make_encoder() -> nn.Module:
    layers = []
    for before, after, size, stride in ((3, 24, 3, 2), (24, 48, 3, 2), (48, 96, 1, 1)):
        layers += [nn.Conv2d(before, after, size, stride), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(96, 32))


def similarities(encoder: nn.Module, batch: vd.Batch) -> torch.Tensor:
    """Of each group's first member to each group's second. The members lie side by side in the batch."""
    features = nn.functional.normalize(encoder(batch["image"].float() / 128 - 1))
    first, second = features.unflatten(0, (-1, 2)).unbind(1)
    return first @ second.T


@torch.no_grad()
def retrieval(encoder: nn.Module, batches: list[vd.Batch]) -> float:
    """How often a frame is nearest to the other frame of its own video."""
    encoder.eval()
    nearest = torch.stack([similarities(encoder, batch).argmax(1) for batch in batches])
    return float((nearest == torch.arange(nearest.shape[1])).float().mean())


def train_and_validate(config: vd.Config, epochs: int) -> None:
    train, val = config.loader("train"), config.loader("val")
    held_out = [batch for _ in range(3) for batch in val]
    print(train.dataset)
    torch.manual_seed(0)
    encoder = make_encoder()
    untrained = retrieval(encoder, held_out)

    optimizer = torch.optim.AdamW(encoder.train().parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=epochs * len(train))
    for epoch in range(epochs):
        for batch in train:
            # Two pairs from one video are no negatives of each other.
            videos = batch["video_id"][::2]
            is_alike = torch.tensor([[one == other for other in videos] for one in videos]).float()
            loss = nn.functional.cross_entropy(similarities(encoder, batch) / 0.1, is_alike / is_alike.sum(1, True))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

    score, videos = retrieval(encoder, held_out), len(val.dataset)
    print(f"validation retrieval {score:.2f} (chance {1 / videos:.2f}), untrained {untrained:.2f}, in {videos} videos")


if __name__ == "__main__":
    config = vd.load_config(sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "../configs/contrastive.yaml")
    synthetic.badges(config.dataset_location)
    train_and_validate(config, epochs=5)
