"""How a video's metadata says that it is a folder of numbered pictures."""

from vidlabel_data.spec.documents import VideoMetadata
from vidlabel_data.spec.table import EXTRA_KEY

PICTURE_FOLDER = "picture_folder"


def is_picture_folder(metadata: VideoMetadata) -> bool:
    notes = metadata.extra.get(EXTRA_KEY)
    return isinstance(notes, dict) and notes.get(PICTURE_FOLDER) is True
