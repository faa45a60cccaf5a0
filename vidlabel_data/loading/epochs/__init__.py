"""What each epoch draws under a loader's options, whatever the layout: of one dataset, or of a mixture."""
