"""Pictures of samples: labels drawn on frames, and frames laid out as a contact sheet."""
