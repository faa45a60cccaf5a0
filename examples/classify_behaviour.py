"""A behaviour classifier on crops that follow each of two mice: does this one rest, walk or spin?

python examples/classify_behaviour.py [CONFIG]

The model and the loop are those of the clip classifier. All that differs is in the config.
"""

import sys
from pathlib import Path

import synthetic
from classify_clips import train_and_validate

import vidlabel_data as vd

if __name__ == "__main__":
    default = Path(__file__).parent / "../configs/classify_behaviour.yaml"
    config = vd.load_config(sys.argv[1] if sys.argv[1:] else default)
    synthetic.mice(config.dataset_location)
    train_and_validate(config, epochs=10)
