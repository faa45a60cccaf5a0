"""Other tools' label files to rows and back, one module per format."""
