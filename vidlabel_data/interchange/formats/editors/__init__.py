"""What tools for labelling by hand export."""

from vidlabel_data.interchange.formats.editors.cvat import CVAT_IMAGES, CVAT_VIDEO

FORMATS = (CVAT_VIDEO, CVAT_IMAGES)
