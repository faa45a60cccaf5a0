"""One writer for each format. `registry.py` lists them."""
