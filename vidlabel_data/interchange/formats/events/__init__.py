"""Formats that place actions in seconds."""

from vidlabel_data.interchange.formats.events import activitynet, ava, ava_lists, boris, bouts

FORMATS = (
    *(boris.BORIS_AGGREGATED_CSV, boris.BORIS_PANDAS_PICKLE, bouts.BOUTS_CSV),
    *(ava.AVA_CSV, ava_lists.AVA_LISTS, activitynet.ACTIVITYNET, activitynet.ACTIVITYNET_CAPTIONS),
)
