"""A behaviour classifier on crops that follow each of two mice: does this one rest, walk or spin?

python examples/classify_behaviour.py [CONFIG]

The model and the loop are those of the clip classifier. It then stores each mouse's bouts in one video as rows.
"""

import sys
from pathlib import Path

import synthetic
import torch
from classify_clips import train, validate

import vidlabel_data as vd

TOOL = "small-video-net"


@torch.no_grad()
def find_bouts(model: torch.nn.Module, loader: vd.Loader) -> list[dict]:
    scores = vd.Scores(loader.dataset)
    for batch in loader:
        scores.add(batch, model(batch["video"].transpose(1, 2)).softmax(1))
    return scores.to_rows(tool=TOOL, min_frames=8)


if __name__ == "__main__":
    default = Path(__file__).parent / "../configs/classify_behaviour.yaml"
    config = vd.load_config(sys.argv[1] if sys.argv[1:] else default)
    folder = synthetic.mice(config.dataset_location)
    model = train(config.loader("train"), epochs=10)
    validate(model, config.loader("val"), by="marker")

    bouts = find_bouts(model, config.loader("predict"))
    with folder.transaction() as change:
        change.delete_annotations(tool=TOOL)  # those of an earlier run
        change.add_annotations(bouts)
    print(f"stored {len(bouts)} bouts. For a spreadsheet: vidlabel-data export DIR bouts.csv --origin model")
