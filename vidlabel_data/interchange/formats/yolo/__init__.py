"""YOLO: datasets for training, and what Ultralytics predicts on a video."""

from vidlabel_data.interchange.formats.yolo import dataset, predictions

FORMATS = (dataset.YOLO, predictions.ULTRALYTICS_LABELS)
