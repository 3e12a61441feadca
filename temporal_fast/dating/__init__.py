"""Document dating."""
