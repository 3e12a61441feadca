"""The dates that events take from their context."""
