"""The networks that read hashed words, and so need no annotator."""
