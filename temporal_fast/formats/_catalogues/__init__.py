"""Files with one document a row."""
