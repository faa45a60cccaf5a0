"""Temporal localisation on untrimmed video: when does the ball hop, and when does it roll?

python examples/localise_actions.py [CONFIG]
"""

import sys
from itertools import groupby
from pathlib import Path

import synthetic
import torch
from torch import nn

import vidlabel_data as vd

Segment = tuple[float, float, int]  # start and end in seconds, class


class Localiser(nn.Module):
    """Scores for each frame: first that nothing happens, then each class."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        layers = []
        for before, after in ((2, 12), (12, 24)):
            layers += [nn.Conv2d(before, after, 5, 2), nn.BatchNorm2d(after), nn.ReLU()]
        self.in_space = nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1))
        self.in_time = nn.Sequential(nn.Conv1d(24, 32, 5, padding=2), nn.ReLU(), nn.Conv1d(32, 1 + classes, 1))

    def forward(self, video: torch.Tensor) -> torch.Tensor:
        grey = video.float().mean(2) / 64
        features = self.in_space(torch.stack([grey, grey.diff(dim=1, prepend=grey[:, :1])], dim=2).flatten(0, 1))
        return self.in_time(features.view(*video.shape[:2], -1).transpose(1, 2))


def frame_targets(batch: vd.Batch) -> torch.Tensor:
    times = (batch["time_s"] - batch["time_s"][:, :1]).float()
    targets = torch.zeros(times.shape, dtype=torch.long)
    for (start, end), label, sample in zip(
        batch["segments"], batch["segment_labels"], batch["segment_sample_index"], strict=True
    ):
        targets[sample, (start <= times[sample]) & (times[sample] < end)] = 1 + label
    return targets


def found_segments(scores: torch.Tensor, times: torch.Tensor) -> list[Segment]:
    """Each stretch of at least three frames with one best class."""
    found, best = [], scores.argmax(0).tolist()
    for label, group in groupby(range(len(best) - 1), best.__getitem__):
        if label and len(frames := list(group)) >= 3:
            found.append((float(times[frames[0]] - times[0]), float(times[frames[-1] + 1] - times[0]), label - 1))
    return found


def f1(found: list[list[Segment]], truth: list[list[Segment]]) -> float:
    """A true segment is found by one of its class with a temporal IoU above a half."""
    hits = sum(
        any(c == label and min(b, end) - max(a, start) > (max(b, end) - min(a, start)) / 2 for a, b, c in guesses)
        for guesses, segments in zip(found, truth, strict=True)
        for start, end, label in segments
    )
    return 2 * hits / sum(map(len, found + truth))


def train_and_validate(config: vd.Config, epochs: int) -> None:
    train, val = config.loader("train"), config.dataset("val")
    print(train.dataset, train.dataset.class_names)
    torch.manual_seed(0)
    model = Localiser(len(train.dataset.class_names))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=epochs * len(train))
    for epoch in range(epochs):
        for batch in train:
            loss = nn.functional.cross_entropy(model(batch["video"]), frame_targets(batch))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

    model.eval()
    found, truth = [], []
    with torch.no_grad():
        for sample in val:
            found.append(found_segments(model(sample["video"][None])[0], sample["time_s"]))
            truth.append(list(zip(*sample["segments"].T.tolist(), sample["segment_labels"].tolist(), strict=True)))
    # Chance: the same guesses, held against each of the other videos.
    chance = sum(f1(found[shift:] + found[:shift], truth) for shift in range(1, len(found))) / (len(found) - 1)
    print(f"validation F1 {f1(found, truth):.2f} (chance {chance:.2f}) on {sum(map(len, truth))} actions")


if __name__ == "__main__":
    config = vd.load_config(sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "../configs/localise_actions.yaml")
    synthetic.playground(config.dataset_location)
    train_and_validate(config, epochs=6)
