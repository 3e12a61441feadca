"""The models that label events."""
