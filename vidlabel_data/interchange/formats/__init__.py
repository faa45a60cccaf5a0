"""One module per format. Each defines its `Format`s, which `registry.py` lists."""
