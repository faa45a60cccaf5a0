"""What tools for labelling by hand export."""

from vidlabel_data.interchange.formats.editors import cvat

FORMATS = (cvat.CVAT_VIDEO,)
