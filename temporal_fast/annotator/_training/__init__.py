"""Training an annotator."""
