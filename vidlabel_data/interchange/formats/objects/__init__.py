"""The formats of benchmarks for detection, tracking and segmentation."""

from vidlabel_data.interchange.formats.objects import coco, mot

FORMATS = (coco.COCO, mot.MOT)
