"""Which rows belong to one animal."""
