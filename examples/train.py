"""Train a small model on a pinned config to tell whether the thing in a clip rests, slides or hops.

vidlabel-data demo
python examples/train.py [CONFIG]
"""

import argparse
import time
from collections import Counter

import torch
from torch import nn

import vidlabel_data as vd


class MotionNet(nn.Module):
    """Looks only at what changes from one frame to the next."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 16, 5, stride=2), nn.ReLU(), nn.Conv2d(16, 32, 5, stride=2), nn.ReLU(), nn.AdaptiveMaxPool2d(1)
        )
        self.head = nn.Linear(32, classes)

    def forward(self, video: torch.Tensor) -> torch.Tensor:
        change = (video.float().mean(2) / 64).diff(dim=1).abs()  # (B, T - 1, H, W)
        features = self.features(change.flatten(0, 1)[:, None])
        return self.head(features.view(len(video), -1, 32).mean(1))


def train(loader: vd.Loader, epochs: int, device: str = "cpu", log=print) -> nn.Module:
    torch.manual_seed(loader.options.seed)
    model = MotionNet(len(loader.dataset.class_names)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for epoch in range(epochs):
        loader.set_epoch(epoch)
        start, computing = time.perf_counter(), 0.0
        for batch in loader:
            arrived, batch = time.perf_counter(), batch.to(device)
            loss = nn.functional.cross_entropy(model(batch["video"]), batch["label"], ignore_index=-1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            last_loss = loss.item()
            computing += time.perf_counter() - arrived
        waiting = 1 - computing / (time.perf_counter() - start)
        step_ms = 1000 * computing / len(loader)
        log(f"epoch {epoch}: loss {last_loss:.3f}, {step_ms:.0f} ms a step, {waiting:.0%} of the time waiting")
    return model


@torch.no_grad()
def evaluate(model: nn.Module, loader: vd.Loader, device: str = "cpu") -> tuple[float, float]:
    """The accuracy, and that of always guessing the commonest class."""
    right, labels = 0, Counter()
    for batch in loader:
        real = ~batch["is_padding"]
        predicted = model(batch["video"].to(device)).argmax(1).cpu()
        right += int((predicted == batch["label"])[real].sum())
        labels.update(batch["label"][real].tolist())
    return right / labels.total(), max(labels.values()) / labels.total()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", nargs="?", default="vidlabel-demo/demo.yaml", help="clips, in splits train and val")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    config = vd.load_config(arguments.config)
    loader = config.loader("train")
    print(loader.dataset)
    accuracy, chance = evaluate(
        train(loader, arguments.epochs, arguments.device), config.loader("val"), arguments.device
    )
    print(f"validation accuracy {accuracy:.2f} (chance {chance:.2f})")
