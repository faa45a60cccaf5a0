"""YOLO: datasets for training, and what Ultralytics predicts on a video."""

from vidlabel_data.interchange.format import Format

FORMATS: tuple[Format, ...] = ()
