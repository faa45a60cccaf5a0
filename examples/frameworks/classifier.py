"""What the four examples share: a tiny model that names the event in a clip, and the command line."""

import argparse
from pathlib import Path

import torch
from torch import nn


class Classifier(nn.Module):
    """Its arguments have the names of a batch's keys. Score 0 stands for the `label` -1: no event."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv3d(3, 16, (1, 4, 4), stride=(1, 4, 4)),
            nn.ReLU(),
            nn.Conv3d(16, 32, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.AdaptiveMaxPool3d(1),
            nn.Flatten(),
            nn.Linear(32, classes + 1),
        )

    def forward(self, video: torch.Tensor, label: torch.Tensor, is_padding: torch.Tensor) -> dict[str, torch.Tensor]:
        motion = (video.float() - video[:, :1]).abs() / 64
        scores = self.layers(motion.transpose(1, 2))
        # Padding repeats a sample so that all ranks take equal steps. It carries no weight.
        losses = nn.functional.cross_entropy(scores, label + 1, reduction="none") * ~is_padding
        return {"loss": losses.sum() / (~is_padding).sum().clamp(min=1), "predicted": scores.argmax(1) - 1}


def run(model: nn.Module, batch: dict) -> dict[str, torch.Tensor]:
    return model(batch["video"], batch["label"], batch["is_padding"])


def parse_arguments(description: str, output: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", nargs="?", default="vidlabel-demo/demo.yaml", help="clips, in splits train and val")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--output", type=Path, default=Path(output), help="the folder for checkpoints")
    parser.add_argument("--save-every", type=int, default=10, help="optimizer steps between checkpoints")
    parser.add_argument("--resume", action="store_true", help="go on from the last checkpoint in --output")
    return parser.parse_args()
