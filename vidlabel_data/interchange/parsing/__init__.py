"""From bytes and folders to values, for any format."""
