"""A release's table of its videos and views, which spares a reader the documents of each."""
