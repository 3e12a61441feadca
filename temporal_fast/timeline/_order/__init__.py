"""The order in which events start."""
