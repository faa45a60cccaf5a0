"""Which frames without a row are known to be empty."""
