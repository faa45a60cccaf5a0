"""Does the keyframe-aware order hurt learning? Trains the model of `examples/train.py` under each order.

vidlabel-data demo
python examples/benchmarks/learning.py [CONFIG] [--seeds 10]
"""

import argparse
import itertools
import statistics
import sys
from pathlib import Path

import vidlabel_data as vd

sys.path.insert(0, str(Path(__file__).parents[1]))
from train import evaluate, train

ORDERS = {
    "keyframe-aware": {"shuffle": True},
    # The demo fits in the default budget many times over. This one holds a seventh of it.
    "keyframe-aware, 4 MiB budget": {"shuffle": True, "memory": "4MiB"},
    "uniform": {"shuffle": "uniform"},
    "none": {"shuffle": False},
}
STEPS = (6, 12, 24, 36)  # of the first epoch, by the end of which every order has solved the demo


class FirstSteps:
    """A loader whose epoch ends early."""

    def __init__(self, loader, steps):
        self.loader, self.steps = loader, steps

    def __iter__(self):
        return itertools.islice(self.loader, self.steps)

    def __len__(self):
        return self.steps

    def __getattr__(self, name):
        return getattr(self.loader, name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", nargs="?", default="vidlabel-demo/demo.yaml")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    config = vd.load_config(arguments.config)
    clips, val = config.dataset("train"), config.loader("val", num_workers=0)

    print("| Order | Runs in a batch of 8 |", " | ".join(f"{steps} steps" for steps in STEPS), "|")
    print("|---|--:|" + "--:|" * len(STEPS))
    for name, options in ORDERS.items():
        loaders = [vd.make_loader(clips, batch_size=8, seed=seed, **options) for seed in range(arguments.seeds)]
        cells = [name, f"{loaders[0].report()['planned']['mixing']:.1f}"]
        for steps in STEPS:
            models = [train(FirstSteps(loader, steps), 1, log=lambda _: None) for loader in loaders]
            scores = [evaluate(model, val)[0] for model in models]
            cells.append(f"{statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f}")
        print(f"| {' | '.join(cells)} |", flush=True)
