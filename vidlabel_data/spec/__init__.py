"""The vidlabel format as types: documents, the table schema, the mask codec, view geometry."""
