"""Does the keyframe-aware order hurt learning? Trains the model of `examples/train.py` under each order.

vidlabel-data demo
python examples/benchmarks/learning.py [CONFIG] [--seeds 10]
"""

import argparse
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

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", nargs="?", default="vidlabel-demo/demo.yaml")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    config = vd.load_config(arguments.config)
    clips, val = config.dataset("train"), config.loader("val", num_workers=0)

    print("| Order | Runs in a batch of 8 | After 1 epoch | After 3 epochs |\n|---|--:|--:|--:|")
    for name, options in ORDERS.items():
        loaders = [vd.make_loader(clips, batch_size=8, seed=seed, **options) for seed in range(arguments.seeds)]
        cells = [name, f"{loaders[0].report()['planned']['mixing']:.1f}"]
        for epochs in (1, 3):
            scores = [evaluate(train(loader, epochs, log=lambda _: None), val)[0] for loader in loaders]
            cells.append(f"{statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f}")
        print(f"| {' | '.join(cells)} |", flush=True)
