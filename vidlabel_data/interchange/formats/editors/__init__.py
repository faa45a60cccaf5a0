"""What tools for labelling by hand export."""

from vidlabel_data.interchange.formats.editors.cvat import CVAT_IMAGES, CVAT_VIDEO
from vidlabel_data.interchange.formats.editors.label_studio import LABEL_STUDIO

FORMATS = (CVAT_VIDEO, CVAT_IMAGES, LABEL_STUDIO)
