"""The format's checks: rules on one video's rows, and checks on the folder as a whole."""
