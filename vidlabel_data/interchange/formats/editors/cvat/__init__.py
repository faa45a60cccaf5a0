"""CVAT's XML 1.1, of a job, a task or a project: "for video" lists tracks, and "for images" lists frames."""

from vidlabel_data.interchange.format import Format
from vidlabel_data.interchange.formats.editors.cvat.document import documents_in, layout_of
from vidlabel_data.interchange.formats.editors.cvat.reader import read

_OPTIONS = ("root", "split")
CVAT_VIDEO = Format("cvat_video", "cvat", lambda file: layout_of(file) == "video", read, _OPTIONS, files=documents_in)
CVAT_IMAGES = Format(
    "cvat_images", "cvat", lambda file: layout_of(file) == "images", read, _OPTIONS, files=documents_in
)
