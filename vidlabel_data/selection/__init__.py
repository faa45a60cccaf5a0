"""Options, resolved to tables of videos, crops and labels."""
