"""From documents to the tensors and graphs that a network reads."""
