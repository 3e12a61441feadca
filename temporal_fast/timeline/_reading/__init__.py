"""What a sentence says of its events: which there are, when, and whether they happen."""
