"""mosaic's own documents and tables, which several formats read or write."""
