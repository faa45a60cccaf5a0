"""Formats that give a whole video its class. They register their videos."""

from vidlabel_data.interchange.formats.classes import class_folders, class_list, kinetics, something_something, ucf101

FORMATS = (
    class_list.CLASS_LIST,
    class_folders.CLASS_FOLDERS,
    kinetics.KINETICS,
    something_something.SOMETHING_SOMETHING,
    ucf101.UCF101,
)
