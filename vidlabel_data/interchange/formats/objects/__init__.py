"""The formats of benchmarks for detection, tracking and segmentation."""

from vidlabel_data.interchange.formats.objects import coco, davis, mot, youtube_vis

FORMATS = (coco.COCO, mot.MOT, youtube_vis.YOUTUBE_VIS, davis.DAVIS)
