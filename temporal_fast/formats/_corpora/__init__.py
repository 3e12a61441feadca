"""The formats of research corpora."""
