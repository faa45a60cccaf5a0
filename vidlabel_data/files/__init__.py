"""Local and remote bytes: reading, atomic writes, locks, hashes, the user's cache folder."""
