"""Formats that give a whole video its class."""

from vidlabel_data.interchange.formats.classes import classification

FORMATS = (classification.CLASS_LIST, classification.CLASS_FOLDERS)
